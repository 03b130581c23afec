package verify

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRepairWithoutTheOptionsOfRunRevealsNoHiddenValue(t *testing.T) {
	for name, hiding := range map[string][]string{
		"masked":   {"MASK_COLUMNS=orders=body", "MASK_KEY=0123456789abcdef"},
		"excluded": {"EXCLUDE_COLUMNS=orders=body"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "HISTORY=beside")
			inClear := w.settings
			w.mirror(w.inserts(1, 1)...)
			w.settings = slices.Concat(inClear, hiding)
			w.mirror(w.inserts(2, 2)...)
			w.sql("DELETE FROM orders__history WHERE id = 2")
			mirror := w.rows("orders")
			history := w.rows("orders__history")

			w.settings = inClear
			const left = "left 1 key(s): run has masked or excluded…"
			w.repair("FAIL orders: …", "different id=2: body", left, "FAIL orders__history: …", "missing …", left)
			w.expectRows("orders", mirror)
			w.expectRows("orders__history", history)

			// A later row in clear shows that run no longer hides the column.
			w.mirror(w.inserts(3, 3)...)
			w.repair("ok orders: 3 row(s), 3 matching", "repaired 1 row(s)", "ok orders__history: 3 row(s), 3 matching", "repaired 1 row(s)")
		})
	}
}

func TestRepairWithoutTheEpochsOfRunLowersNoRow(t *testing.T) {
	w := newWorld(t)
	at := func(seconds int, r *kgo.Record) *kgo.Record {
		return withSource(r, fmt.Sprintf(`"ts_ms":%d`, 1_700_000_000_000+seconds*1000))
	}
	withoutEpochs := w.settings
	w.settings = slices.Concat(withoutEpochs, []string{"EPOCHS=*@2023-11-14T22:14:00Z=1"})
	w.mirror(at(0, w.event("c", 1, `"n":1`)), at(600, w.event("c", 2, `"n":2`)))
	written := w.rows("orders")

	w.settings = withoutEpochs
	w.repair("FAIL orders: …", "different id=2: _cdc_position", "left 1 key(s): some rows have an epoch…")
	w.expectRows("orders", written)
}
