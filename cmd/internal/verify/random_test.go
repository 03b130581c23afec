package verify

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/conformance"
)

// route sends each record to its key's partition among so many, and a truncate to any.
func (w *world) route(random *rand.Rand, partitions int, records []*kgo.Record) []*kgo.Record {
	for _, r := range records {
		key := struct{ ID int }{ID: random.IntN(partitions)}
		if r.Key != nil {
			w.must(nil, json.Unmarshal(r.Key, &key))
		}
		r.Partition = int32(key.ID % partitions)
	}
	return records
}

// The streams have key changes, truncates and repeats, and their topic grows from two partitions to four.
func TestNoFalseAlarmOnRandomStreams(t *testing.T) {
	for _, mode := range []string{"hard", "soft"} {
		t.Run(mode, func(t *testing.T) {
			seed := conformance.Seed(t)
			random := rand.New(rand.NewPCG(seed, 1))
			w := newWorld(t, "DELETE_MODE="+mode, "HISTORY=beside", fmt.Sprint("BATCH_ROWS=", 10+random.IntN(60)))
			live := map[int]bool{}
			var sent []*kgo.Record
			for partitions := 2; partitions <= 4; partitions++ {
				if partitions > 2 {
					w.must(w.admin.UpdatePartitions(t.Context(), partitions, topic))
					w.client.PurgeTopicsFromClient(topic)
				}
				from := len(sent)
				if random.IntN(3) == 0 { // the connector restarts
					from = max(from-random.IntN(20), 0)
				}
				for range 50 {
					if random.IntN(40) == 0 {
						clear(live)
						sent = append(sent, w.event("t", 0, ""))
					}
					sent = append(sent, w.churn(random, live)...)
				}
				w.produce(w.route(random, partitions, sent[from:])...)
				if partitions == 3 {
					continue // the last partition is added while the service is behind
				}
				w.mirror()

				text, tables := w.verify()
				mirror, history := tables[0], tables[1]
				if !mirror.OK || mirror.UnverifiableRows > 0 || !history.OK || !history.FullyChecked {
					t.Fatalf("TEST_SEED=%d, %d partitions:\n%s", seed, partitions, text)
				}
			}
		})
	}
}
