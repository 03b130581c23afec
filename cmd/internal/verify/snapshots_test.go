package verify

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/schemaevo"
)

func (w *world) snapshot(ids ...int) (reads []*kgo.Record) {
	w.lsn += 10
	for i, id := range ids {
		marker := "true"
		if i == len(ids)-1 {
			marker = "last"
		}
		r := tombstone(id)
		r.Value = fmt.Appendf(nil, `{"after":{"id":%d,"n":1,"body":"read"},"source":{"lsn":%d,"snapshot":%q},"op":"r"}`, id, w.lsn, marker)
		reads = append(reads, r)
	}
	return reads
}

// pruneThrough stores a prune of the rows up to the given LSN, with the time of 1 second past the Unix epoch.
func (w *world) pruneThrough(lsn uint64) {
	table, err := w.dest.Describe(w.t.Context(), "orders")
	w.must(nil, err)
	plan := schemaevo.Plan{From: table, To: table}
	plan.To.Floor = &cdc.Truncate{Stamp: cdc.Stamp{Position: cdc.Position{A: lsn, B: math.MaxUint64}}, CommitTime: 1_000_000}
	plan.To.Revision++
	w.must(nil, w.dest.Evolve(w.t.Context(), plan))
}

func TestRowsThatASnapshotLacksAreNotOKUntilTheyArePruned(t *testing.T) {
	for _, mode := range []string{"hard", "soft"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t, "DELETE_MODE="+mode)
			w.mirror(w.inserts(1, 5)...)
			// This deleted row has a value from before the prune.
			w.mirror(w.event("u", 5, `"n":2,`+toast), w.event("d", 5, ""))
			reads := w.snapshot(1, 2, 6)
			w.mirror(reads[:2]...)
			w.expect("ok orders…")

			w.mirror(reads[2])
			w.expect("WARN orders…", "note 2 row(s) are older than the snapshot of…")

			w.pruneThrough(50)
			if text, tables := w.verify(); !tables[0].OK || len(tables[0].Notes) > 0 {
				t.Fatal(text)
			}

			w.sql("INSERT INTO orders SELECT * REPLACE (9 AS id) FROM orders WHERE id = 1")
			if text, tables := w.verify(); tables[0].Extra != 1 {
				t.Fatal(text)
			}
		})
	}
}

func TestChangeThatAPruneMadeStaleIsAFault(t *testing.T) {
	w := newWorld(t)
	w.mirror(append(w.inserts(1, 3), w.snapshot(1, 2)...)...)
	w.pruneThrough(30)
	late := tombstone(7)
	late.Value = []byte(`{"after":{"id":7,"n":1},"source":{"lsn":25,"ts_ms":20000},"op":"c"}`)
	w.mirror(late)
	w.expect("FAIL orders…", "fault 1 change(s) were committed after the snapshot…")
}
