package applier

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/destinations"
)

// timedWarehouse takes a fixed time for each write, and calls back as it ends.
type timedWarehouse struct {
	*memoryWarehouse
	writeTime time.Duration
	onWrite   func()
}

func (w *timedWarehouse) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	time.Sleep(w.writeTime)
	w.onWrite()
	return w.memoryWarehouse.Write(ctx, batch)
}

func TestABacklogFillsTheBufferOnlyWhereLargeWritesHelp(t *testing.T) {
	const (
		records = 4000
		limit   = 2 << 20
		quick   = 50 * time.Millisecond
	)
	postgres := []string{"DESTINATION=postgres", "POSTGRES_URL=postgres://127.0.0.1/unused"}
	padding := fmt.Sprintf(`"text":%q`, strings.Repeat("x", 500))
	for name, c := range map[string]struct {
		writeTime time.Duration
		settings  []string
		// The fullest that the buffer gets lies between these shares of it.
		least, most float64
	}{
		"quick writes":      {writeTime: quick, settings: postgres, least: 0.15, most: 0.4},
		"slow writes":       {writeTime: time.Second, settings: postgres, least: 0.66, most: 1},
		"a chosen interval": {writeTime: quick, settings: append(postgres, "FLUSH_INTERVAL=1s"), least: 0.75, most: 1},
		"DuckDB":            {writeTime: quick, least: 0.75, most: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				broker := newPrivateBroker(t, 2, orders)
				client := broker.producer(t)
				var backlog []*kgo.Record
				for id := range records {
					backlog = append(backlog, to(orders, int32(id%2), []*kgo.Record{change("c", id, id+1, padding)})...)
				}
				must(t, client.ProduceSync(t.Context(), backlog...).FirstErr())

				dest := &timedWarehouse{memoryWarehouse: newMemoryWarehouse(), writeTime: c.writeTime}
				cfg := settings(t, append(c.settings, "KAFKA_BROKERS="+broker.ListenAddrs()[0], "KAFKA_TOPICS="+orders, fmt.Sprint("BUFFER_BYTES=", limit))...)
				a := New(cfg, dest, zap.NewNop())
				redirect(a, broker.network.DialContext)
				var mostHeld int64
				dest.onWrite = func() { mostHeld = max(mostHeld, a.Monitor().Status().BufferBytes) }
				defer time.Sleep(time.Minute) // for the clients' last timers
				must(t, a.Run(t.Context(), RunOptions{UntilCaughtUp: true}))

				if committed := committedSum(t, client); committed != records {
					t.Errorf("%d of %d records were committed", committed, records)
				}
				if share := float64(mostHeld) / limit; share < c.least || share > c.most {
					t.Errorf("%.2f of the buffer was used, want %.2f to %.2f", share, c.least, c.most)
				}
			})
		})
	}
}
