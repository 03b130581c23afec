//go:build e2e

package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTwoInstancesKeepUnchangedValuesWhenAPartitionIsAdded(t *testing.T) {
	const keys = 30_000
	topic, producer := newTopic(t, "items")
	lsn := 0
	updateAll := func(producer *kgo.Client, state, body string) {
		var records []*kgo.Record
		for id := range keys {
			lsn++
			records = append(records, &kgo.Record{
				Key: fmt.Appendf(nil, `{"id":%d}`, id),
				Value: fmt.Appendf(nil, `{"after":{"id":%d,"state":%q,"body":%q},"op":"u",`+
					`"source":{"connector":"postgresql","sequence":"[\"%[4]d\",\"%[4]d\"]","lsn":%[4]d}}`, id, state, body, lsn),
			})
		}
		produce(t, producer, records...)
	}
	into := newPostgresDestination(t)
	group := uniqueName("group")
	member := func(name string) *tailrace {
		return newTailrace(group, into.destination, "TAILRACE_KAFKA_TOPICS="+topic, "TAILRACE_KAFKA_INSTANCE_ID="+name, "TAILRACE_BATCH_ROWS=2000")
	}
	first := member("first")
	second := member("second")
	updateAll(producer, "old", "old")
	first.catchUp(t)

	newBody := strings.Repeat("new", 100)
	updateAll(producer, "rewritten", newBody)
	grown, err := kafka.Admin.UpdatePartitions(t.Context(), 2, topic)
	must(t, err)
	must(t, grown.Error())
	must(t, kafka.Await(t.Context(), "the new partition", func(ctx context.Context) error {
		ends, err := kafka.Admin.ListEndOffsets(ctx, topic)
		if err == nil && len(ends[topic]) < 2 {
			return fmt.Errorf("the topic has %d partitions", len(ends[topic]))
		}
		if err != nil {
			return err
		}
		return ends.Error()
	}))
	informed, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.DefaultProduceTopic(topic))
	must(t, err)
	defer informed.Close()
	updateAll(informed, "touched", "__debezium_unavailable_value")

	firstRun := first.start(t, "run", "--until-caught-up")
	secondRun := second.start(t, "run", "--until-caught-up")
	wantExit(t, firstRun, 0)
	wantExit(t, secondRun, 0)

	var right, partitions int
	const count = "SELECT count(*), count(DISTINCT _cdc_partition) FROM items WHERE state = 'touched' AND body = $1"
	must(t, into.pool.QueryRow(t.Context(), count, newBody).Scan(&right, &partitions))
	if right != keys || partitions != 2 {
		t.Errorf("%d of %d rows are right, from %d partitions", right, keys, partitions)
	}
}
