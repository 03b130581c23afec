package applier

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/destinations"
	"tailrace/internal/retry"
	"tailrace/typing"
)

// stalledWarehouse takes no write to orders before a given time.
type stalledWarehouse struct {
	*memoryWarehouse
	until time.Time
	// hangs says that a write waits. Otherwise it fails after a while, and is tried again.
	hangs bool
}

func (w stalledWarehouse) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	if wait := time.Until(w.until); wait > 0 && batch.Table.Name == "orders" {
		if !w.hangs {
			time.Sleep(time.Second)
			return destinations.Result{}, errUnreachable
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return destinations.Result{}, err
		}
	}
	return w.memoryWarehouse.Write(ctx, batch)
}

// The whole of Run, with the real client and broker, on a fake clock.
func TestStallOfFiveMinutesStaysWithinBounds(t *testing.T) {
	for name, c := range map[string]struct {
		hangs  bool
		others []string
	}{
		"a write hangs":        {true, []string{"shop.public.items"}},
		"writes fail":          {false, []string{"shop.public.items"}},
		"the only table hangs": {true, nil},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { stallForFiveMinutes(t, c.hangs, c.others) }) })
	}
}

func stallForFiveMinutes(t *testing.T, hangs bool, others []string) {
	const (
		stall, tick = 5 * time.Minute, 2 * time.Second
		perTick     = 20
		limit       = 128 << 10
		pollRecords = 500 // the most that one poll takes
	)
	topics := append([]string{orders}, others...)
	broker := newPrivateBroker(t, 2, topics...)
	var joins atomic.Int64
	broker.ControlKey(kmsg.JoinGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		joins.Add(1)
		return nil, nil, false
	})
	dest := stalledWarehouse{newMemoryWarehouse(), time.Now().Add(tick + stall), hangs}
	a := New(settings(t, "KAFKA_BROKERS="+broker.ListenAddrs()[0], "KAFKA_TOPICS="+strings.Join(topics, ","), "RETRY_BUDGET=10m", fmt.Sprint("BUFFER_BYTES=", limit)),
		dest, zap.NewNop())
	redirect(a, broker.network.DialContext)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- a.Run(ctx, RunOptions{}) }()
	defer func() {
		stop()
		must(t, <-ended)
		time.Sleep(time.Minute) // for the clients' last timers
	}()
	time.Sleep(tick)
	joined := joins.Load()

	client, padding := broker.producer(t), fmt.Sprintf(`"text":%q`, strings.Repeat("x", 500))
	sent := map[string]int{}
	var offered, largest, mostHeld int64
	for started := time.Now(); time.Since(started) < stall-tick; {
		var records []*kgo.Record
		for _, topic := range append(slices.Repeat([]string{orders}, perTick), others...) {
			sent[topic]++
			record := to(topic, int32(sent[topic]%2), []*kgo.Record{change("c", sent[topic], sent[topic], padding)})[0]
			size := new(events.Batch).Add(record, 2)
			records, offered, largest = append(records, record), offered+size, max(largest, size)
		}
		must(t, client.ProduceSync(t.Context(), records...).FirstErr())
		time.Sleep(tick)
		synctest.Wait()

		status := a.Monitor().Status()
		mostHeld = max(mostHeld, status.BufferBytes)
		if lag, want := status.Table("orders").LagSeconds, time.Since(started).Seconds(); lag < want-1 || lag > want+1 {
			t.Fatalf("after a stall of %.0f s, the table's lag is %.1f s", want, lag)
		}
		for _, topic := range others {
			if other := status.Table(a.env.Config.TableFor(topic).Name); other.LagSeconds > 0 || other.Events.Applied != int64(sent[topic]) {
				t.Fatalf("after %v the other table lags by %.1f s, with %d of %d events applied", time.Since(started), other.LagSeconds, other.Events.Applied, sent[topic])
			}
		}
	}
	t.Logf("of %d bytes offered, at most %d were held, with a budget of %d", offered, mostHeld, limit)
	if most := limit + pollRecords*largest; mostHeld > most || mostHeld < limit/2 || offered < 4*most {
		t.Errorf("%d of %d bytes were held; want a full buffer, within the budget and one poll (%d)", mostHeld, offered, most)
	}

	time.Sleep(time.Minute)
	var total int64
	for topic, want := range sent {
		total += int64(want)
		name, got := a.env.Config.TableFor(topic).Name, 0
		dest.each(name, func(memoryRow, func(string) typing.Value) { got++ })
		status := a.Monitor().Status()
		if lag := status.Table(name).LagSeconds; got != want || lag > 0 || status.BufferBytes > 0 {
			t.Errorf("afterwards %s has %d of %d rows and lags by %.1f s, and %d bytes are held", name, got, want, lag, status.BufferBytes)
		}
	}
	if got := committedSum(t, client); got != total {
		t.Errorf("the group has committed %d records, want %d", got, total)
	}
	if joined == 0 || joins.Load() != joined {
		t.Errorf("the member asked to join %d times at its start, and %d times since", joined, joins.Load()-joined)
	}
}
