package verify

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier"
)

func TestShardsAreVerifiedAndRepairedApart(t *testing.T) {
	const west = "west.public.orders"
	inBothModes(t, func(w *world, _ bool) {
		w.must(w.admin.CreateTopic(w.t.Context(), 2, 1, nil, west))
		w.settings = append(w.settings, "KAFKA_TOPICS="+topic+","+west, "SHARED_TABLES=orders", "SOURCE_COLUMN=shard", "HISTORY=beside")
		inWest := func(records ...*kgo.Record) []*kgo.Record {
			for _, r := range records {
				r.Topic = west
			}
			return records
		}
		// All of west's positions lie before the other shard's truncate.
		w.produce(inWest(w.inserts(1, 4)...)...)
		w.produce(inWest(w.event("u", 1, `"n":2,`+toast))...)
		w.produce(inWest(w.keyChange(2, 6)...)...)
		w.produce(w.inserts(1, 4)...)
		w.produce(w.event("t", 0, ""))
		w.mirror(w.inserts(1, 2)...)
		if text, tables := w.verify(); !tables[0].OK || !tables[0].FullyChecked || !tables[1].OK {
			w.t.Fatalf("right tables gave:\n%s", text)
		}

		mirror, history := w.rows("orders"), w.rows("orders__history")
		w.sql("DELETE FROM orders WHERE id = 3 AND shard = '"+west+"'", "UPDATE orders SET body = 'spoilt' WHERE id = 1",
			"DELETE FROM orders__history WHERE _cdc_op = 't'")
		if text, tables := w.verify(); tables[0].Missing != 1 || tables[0].Different != 2 || tables[1].Missing != 1 {
			w.t.Fatalf("damaged tables gave:\n%s", text)
		}
		w.options.Repairer = applier.New(w.config(), w.dest, zap.NewNop())
		w.verify()
		w.expectRows("orders", mirror)
		w.expectRows("orders__history", history)
	})
}
