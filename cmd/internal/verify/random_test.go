package verify

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier"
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
				// Whether a key change across partitions keeps its TOAST value depends on which half is fetched first.
				historyIsChecked := history.FullyChecked || history.UnverifiableValues > 0 && history.UnverifiableRows+history.Unwritten == 0
				if !mirror.OK || mirror.UnverifiableRows > 0 || !history.OK || !historyIsChecked {
					t.Fatalf("TEST_SEED=%d, %d partitions:\n%s", seed, partitions, text)
				}
			}
			w.damageAndRepair(seed)
		})
	}
}

// damageAndRepair spoils three rows in four. The repair must give each what run had written, or say that it left it.
func (w *world) damageAndRepair(seed uint64) {
	w.sql("CREATE TABLE before AS FROM orders", "DELETE FROM orders WHERE id % 4 = 0", "UPDATE orders SET n = -1, body = 'spoilt' WHERE id % 4 = 1",
		"UPDATE orders SET _cdc_position = "+tooHigh+" WHERE id % 4 = 2", "CREATE TABLE damaged AS FROM orders")
	w.options.Repairer = applier.New(w.config(), w.dest, zap.NewNop())
	text, tables := w.verify()
	mirror := tables[0]
	var left int64
	for _, reason := range mirror.Repair.Left {
		left += reason.Keys
		if reason.Reason != string(valueUnknown) {
			w.t.Errorf("TEST_SEED=%d:\n%s", seed, text)
		}
	}
	if left != mirror.Missing+mirror.Extra+mirror.Different+mirror.Incomplete {
		w.t.Errorf("TEST_SEED=%d, not every wrong row has a reason:\n%s", seed, text)
	}
	// Where run could not fill in a key change's value, a repair may.
	const unlikeBefore = `SELECT r.id FROM (FROM orders EXCEPT FROM damaged) r LEFT JOIN before b USING (id)
		WHERE (r.n, r._cdc_position, r._cdc_offset, r._cdc_loose) IS DISTINCT FROM (b.n, b._cdc_position, b._cdc_offset, b._cdc_loose)
		OR b.body IS NOT NULL AND r.body IS DISTINCT FROM b.body`
	var wrong conformance.Rows
	w.must(nil, w.dest.Query(w.t.Context(), unlikeBefore, &wrong))
	if len(wrong.Cells) > 0 {
		w.t.Errorf("TEST_SEED=%d, the repair wrote other rows for %v:\n%s", seed, wrong.Cells, text)
	}
}
