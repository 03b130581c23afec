package conformance

import (
	"testing"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/typing"
)

func unchangedValuesWithNothingStoredAreCounted(t *testing.T, s Subject) {
	inBothModes(t, func(t *testing.T, softDelete bool) {
		m := newMirror(t, s, softDelete).evolve(1, field("id", typing.Int), field("note", typing.String), field("body", typing.String))
		text := typing.NewString("text")
		unchanged := typing.Unchanged()
		upsert := func(n int, id int64, note, body typing.Value) cdc.Change {
			return m.change(cdc.Upsert, at(n), cells{"id": typing.NewInt(id), "note": note, "body": body})
		}
		m.write(upsert(10, 1, text, text), upsert(11, 2, text, typing.Value{}), upsert(12, 3, text, text), upsert(13, 4, text, text))
		m.write(m.deletion(14, 3), m.deletion(15, 4))

		for _, step := range []struct {
			name    string
			changes []cdc.Change
			want    int64
		}{
			{"the value is stored", []cdc.Change{upsert(20, 1, text, unchanged)}, 0},
			{"the key has no row", []cdc.Change{upsert(21, 5, text, unchanged), upsert(22, 6, unchanged, unchanged), upsert(23, 7, text, text)}, 2},
			{"the write is repeated", []cdc.Change{upsert(21, 5, text, unchanged)}, 0},
			{"NULL is stored", []cdc.Change{upsert(24, 2, text, unchanged)}, 1},
			{"only another column is NULL", []cdc.Change{upsert(25, 2, unchanged, text), upsert(26, 1, text, unchanged)}, 0},
			{"the row was deleted", []cdc.Change{upsert(27, 3, text, unchanged), m.deletion(28, 8)}, 1},
			{"the update is older than the delete", []cdc.Change{upsert(1, 4, text, unchanged)}, 0},
			{"the batch has the value", []cdc.Change{upsert(29, 9, text, text), upsert(30, 9, text, unchanged)}, 0},
		} {
			fold := cdc.NewFold(m.table.KeyIndexes(), softDelete)
			for _, c := range step.changes {
				fold.Add(c)
			}
			var got int64
			for _, rows := range fold.Rounds() {
				result, err := s.Destination.Write(t.Context(), destinations.Batch{Table: m.table, Rows: rows})
				if err != nil {
					t.Fatal(err)
				}
				got += result.Incomplete
			}
			want := step.want
			if !s.CountsIncomplete {
				want = 0
			}
			if got != want {
				t.Errorf("%s: %d row(s) count as incomplete, want %d", step.name, got, want)
			}
		}
	})
}
