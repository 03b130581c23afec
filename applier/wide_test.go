package applier

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/destinations"
)

// weighingWarehouse keeps the most values that one write has had.
type weighingWarehouse struct {
	*memoryWarehouse
	mostValues atomic.Int64
}

func (w *weighingWarehouse) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	values := int64(len(batch.Rows) * len(batch.Table.Columns))
	w.mostValues.Store(max(w.mostValues.Load(), values))
	return w.memoryWarehouse.Write(ctx, batch)
}

// Each backlog has small records that become wide rows. It would fit the buffer if they were counted by their size.
func TestSmallRecordsOfAWideTableAreWrittenWithinTheBuffer(t *testing.T) {
	const (
		columns, records = 300, 600
		limit            = 2 << 20
	)
	var members []string
	for i := range columns {
		members = append(members, fmt.Sprintf(`"c%d":1`, i))
	}
	narrow := func(id int) *kgo.Record { return change("c", id, id, members[0]) }
	wide := func(id int) *kgo.Record { return change("c", id, id, strings.Join(members, ",")) }
	sparse := func(id int) *kgo.Record { return change("c", id, id, members[id%columns]) }
	deleted := func(id int) *kgo.Record { return change("d", id, id, "") }
	widening := func(id int) *kgo.Record {
		if id == records/4 {
			return wide(id)
		}
		return narrow(id)
	}
	for name, c := range map[string]struct {
		// first is written by an earlier run, unless it is nil.
		first, backlog func(id int) *kgo.Record
		settings       []string
	}{
		"deletes":                       {first: wide, backlog: deleted},
		"tombstones":                    {first: wide, backlog: tombstone},
		"history":                       {first: wide, backlog: deleted, settings: []string{"HISTORY=beside"}},
		"the table grows wide":          {first: narrow, backlog: widening},
		"a new table of sparse records": {backlog: sparse},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				broker := newPrivateBroker(t, 2, orders)
				client := broker.producer(t)
				dest := &weighingWarehouse{memoryWarehouse: newMemoryWarehouse()}
				cfg := settings(t, append(c.settings, "KAFKA_BROKERS="+broker.ListenAddrs()[0], "KAFKA_TOPICS="+orders, fmt.Sprint("BUFFER_BYTES=", limit))...)
				var sent int64
				catchUp := func(count int, record func(id int) *kgo.Record) (applied int64) {
					var backlog []*kgo.Record
					for range count {
						sent++
						backlog = append(backlog, to(orders, int32(sent%2), []*kgo.Record{record(int(sent))})...)
					}
					must(t, client.ProduceSync(t.Context(), backlog...).FirstErr())
					a := New(cfg, dest, zap.NewNop())
					redirect(a, broker.network.DialContext)
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					defer cancel()
					must(t, a.Run(ctx, RunOptions{UntilCaughtUp: true}))
					status := a.Monitor().Status()
					return status.Table("orders").Events.Applied
				}
				defer time.Sleep(time.Minute) // for the clients' last timers

				if c.first != nil {
					catchUp(1, c.first)
				}
				applied := catchUp(records, c.backlog)
				if committed := committedSum(t, client); applied != records || committed != sent {
					t.Errorf("%d of %d events were applied, and %d of %d committed", applied, records, committed, sent)
				}
				if heaviest := dest.mostValues.Load() * events.ColumnOverhead; heaviest > 2*limit {
					t.Errorf("one write took %d bytes, with a buffer of %d", heaviest, limit)
				}
			})
		})
	}
}

// Each record has a field of its own. Together they would make a wide table, but the options keep none of them.
func TestColumnsThatAreLeftOutDoNotAddUpToAWideTable(t *testing.T) {
	const records = 2000
	w := newWorld(t, 1)
	var backlog []*kgo.Record
	for id := range records {
		backlog = append(backlog, change("c", id, id+1, fmt.Sprintf(`"n":1,"field%d":1`, id)))
	}
	w.produce(backlog...)

	in := w.start(RunOptions{UntilCaughtUp: true}, tableFile(t, "include: [id, n]"), "BUFFER_BYTES=33554432")
	must(t, in.wait())

	w.expect("SELECT count(n) FROM orders", fmt.Sprint(records))
	if fetches := in.logs.FilterMessageSnippet("fetched again").Len(); fetches > 0 {
		t.Errorf("the records of a table with two columns were fetched again %d times", fetches)
	}
}
