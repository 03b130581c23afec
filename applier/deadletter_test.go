package applier

import (
	"context"
	"errors"
	"slices"
	"testing"

	"tailrace/cdc"
	"tailrace/destinations"
)

func holds(batch destinations.Batch, column, text string) bool {
	return slices.ContainsFunc(batch.Rows, func(row cdc.Row) bool { return row.Values[batch.Table.Index(column)].Raw() == text })
}

// Read again after the crash, the bad event would be stale, and so never be refused a second time.
func TestDeadLetterPrecedesTheWriteThatLeavesItsValueOut(t *testing.T) {
	for reason, bad := range map[string]string{"rejected": `"n":2,"s":"two","doc":"refused"`, "bad-value": `"n":"text","s":"two","doc":"lost"`} {
		t.Run(reason, func(t *testing.T) {
			f := newFeeder(t)
			f.query("CREATE TABLE orders (id BIGINT PRIMARY KEY, n BIGINT, s VARCHAR, doc VARCHAR)")
			f.onWrite(func(_ context.Context, batch destinations.Batch) error {
				switch {
				case holds(batch, "doc", "refused"):
					return destinations.ErrRejected
				case holds(batch, "s", "three"):
					return errors.New("a crash")
				}
				return nil
			})
			f.apply(change("c", 1, 1, `"n":1,"s":"one","doc":"old"`))
			wantError(t, f.try(change("u", 1, 2, bad), change("u", 1, 3, `"n":3,"s":"three","doc":`+unchanged)), "a crash")
			f.expectBad("1 " + reason)
		})
	}
}
