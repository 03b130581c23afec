package applier

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/dlq"
)

func TestRepeatedKeyChangesTakeNothingFromBeforeATruncate(t *testing.T) {
	f := newFeeder(t)
	for range 2 { // the connector sends it all again
		f.apply(slices.Concat(
			[]*kgo.Record{change("c", 2, 10, `"doc":"truncated"`), truncate(20), change("c", 1, 30, `"doc":"right"`)},
			keyChange(1, 2, 40, 0), keyChange(2, 1, 50, 0))...)
		f.expect("SELECT id, doc FROM orders", "1,right")
		f.restart()
	}
}

func TestSoftDeletedRowHasNoValueFromBeforeAnEarlierTruncate(t *testing.T) {
	for _, op := range []string{"c", "u"} {
		t.Run(op, func(t *testing.T) {
			f := newFeeder(t, "DELETE_MODE=soft")
			f.apply(change("c", 1, 10, `"n":1,"doc":"truncated"`), truncate(20), change(op, 1, 30, `"n":2,"doc":`+unchanged), truncate(40))
			f.expect("SELECT n, doc, _cdc_deleted FROM orders", "2,<null>,true")
		})
	}
}

func TestCreateThatIsReadAfterItsTruncateTakesNothingFromAnEarlierRow(t *testing.T) {
	f := newFeeder(t, "DELETE_MODE=soft")
	f.apply(change("c", 1, 10, `"n":1,"doc":"of another row"`), change("d", 1, 20, ""))
	f.apply(on(1, truncate(40)))
	f.apply(change("c", 1, 30, `"n":2,"doc":`+unchanged))
	f.expect("SELECT n, doc, _cdc_deleted FROM orders", "2,<null>,true")
}

func TestCreateHalfThatIsReplayedAfterARestartNeedsASnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		later    []*kgo.Record
		outcomes dlq.Outcomes
		row      string
	}{
		"it is the last event":   {nil, dlq.Outcomes{Applied: 1, NeedSnapshot: 1}, "2,<null>"},
		"an update keeps it":     {[]*kgo.Record{change("u", 2, 30, `"n":3,"doc":`+unchanged)}, dlq.Outcomes{Stale: 1, NeedSnapshot: 1}, "2,<null>"},
		"an update replaces it":  {[]*kgo.Record{change("u", 2, 30, `"n":3,"doc":"new"`)}, dlq.Outcomes{Stale: 1}, "2,new"},
		"an update sets it NULL": {[]*kgo.Record{change("u", 2, 30, `"n":3,"doc":null`)}, dlq.Outcomes{Stale: 1}, "2,<null>"},
		"the row is deleted":     {[]*kgo.Record{change("d", 2, 30, "")}, dlq.Outcomes{Stale: 1}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			halves := keyChange(1, 2, 20, 0)
			halves[2].Value = []byte(strings.Replace(string(halves[2].Value), `"doc"`, `"n":"text","doc"`, 1))
			in := w.incident(slices.Concat([]*kgo.Record{change("c", 1, 10, `"n":1,"doc":"large"`)}, halves, c.later)...)
			must(t, in.stop())

			in = w.serve()
			in.expectReplay(c.outcomes)
			w.expect("SELECT id, doc FROM orders", c.row)
			if c.outcomes.NeedSnapshot > 0 {
				wantError(t, in.expectOpen(fmt.Sprint("3 ", dlq.NeedsSnapshot)), `"doc"`, "snapshot")
			}
		})
	}
}

func TestUnfilledCreateKeepsOnlyItsOwnValues(t *testing.T) {
	for _, mode := range []string{"hard", "soft"} {
		t.Run(mode, func(t *testing.T) {
			f := newFeeder(t, "DELETE_MODE="+mode)
			// The truncate and the old key are in a partition that is behind.
			f.apply(change("c", 2, 10, `"doc":"truncated"`))
			f.apply(keyChange(1, 2, 40, 0)[2])
			f.expect("SELECT doc FROM orders WHERE id = 2", "<null>")
			f.expectWarning("TOAST", 1)

			f.apply(change("c", 3, 50, `"doc":"moved"`))
			f.apply(keyChange(3, 4, 60, 0)...)
			f.restart()
			f.apply(keyChange(3, 4, 60, 0)[2]) // the connector repeats itself
			f.expect("SELECT doc FROM orders WHERE id = 4", "moved")
		})
	}
}
