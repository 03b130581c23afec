package consumer

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"tailrace/internal/kafkaconn"
)

func TestOnlyALongTransactionIsLoggedAndOnlyOnce(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	c := idleConsumer(t)
	c.opts.Log = zap.New(core)
	p := &partition{TopicPartition: kafkaconn.TopicPartition{Topic: "orders"}}
	c.partitions[p.TopicPartition] = p
	listed := func(offset int64) kadm.ListedOffsets {
		return kadm.ListedOffsets{"orders": {0: {Topic: "orders", Offset: offset}}}
	}
	now := time.Now()
	// look has all that can be read written, just before the ends are listed.
	look := func(stableEnd, end int64) {
		now = now.Add(10 * time.Second)
		p.next.Offset = stableEnd
		p.behindSince = time.Time{}
		c.noteEnds(listed(end), listed(stableEnd), now)
	}

	for offset := range int64(20) {
		look(offset, offset+1)
	}
	if logs.Len() > 0 || p.lag(nil, now) > 0 {
		t.Fatalf("short transactions gave a lag of %s, and the log %v", p.lag(nil, now), logs.All())
	}

	for range 7 {
		look(50, 80)
		c.noteEnds(nil, nil, now) // a listing that failed
	}
	warnings := logs.FilterMessageSnippet("transaction.timeout.ms").Len()
	if warnings != 1 || p.lag(nil, now) != time.Minute {
		t.Fatalf("a long transaction gave a lag of %s, and the log %v", p.lag(nil, now), logs.All())
	}

	look(81, 81)
	if logs.FilterMessageSnippet("has ended").Len() != 1 || p.lag(nil, now) > 0 {
		t.Errorf("its end left a lag of %s, and the log %v", p.lag(nil, now), logs.All())
	}
}
