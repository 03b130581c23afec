package conformance

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/typing"
)

func (m *mirror) stored(which destinations.Selection) (rows []destinations.StoredRow) {
	m.t.Helper()
	err := m.Destination.Read(m.t.Context(), m.table, which, func(row destinations.StoredRow) error {
		rows = append(rows, row)
		return nil
	})
	if err != nil {
		m.t.Fatal(err)
	}
	return rows
}

// shown gives the rows' values as text, and checks that each has its column's kind.
func (m *mirror) shown(rows []destinations.StoredRow) [][]string {
	m.t.Helper()
	var texts Rows
	for _, row := range rows {
		for i, v := range row.Values {
			if column := m.table.Columns[i]; v.IsSet() && v.Kind() != column.Type.Kind {
				m.t.Errorf("column %q of type %s was read as %s", column.Source, column.Type, v.Kind())
			}
		}
		_ = texts.Row(row.Values)
	}
	return texts.Cells
}

func rowsAreRead(t *testing.T, s Subject) {
	m := newMirror(t, s, true).evolve(1, idAndText...)
	stamped := m.note(7, 2, "b")
	stamped.Stamp = cdc.Stamp{Position: cdc.Position{Epoch: 1, AHigh: 2, A: 1 << 63, B: 4}, Partition: 5, Offset: 7, Loose: true}
	stamped.CommitTime = 1_700_000_000_123_456
	m.write(m.note(9, 1, "a"), m.note(2, 3, "c"))
	m.write(stamped, m.deletion(8, 3))

	latest := m.stored(destinations.Selection{Latest: 2})
	if diff := cmp.Diff([][]string{row("3", "c"), row("2", "b")}, m.shown(latest)); diff != "" {
		t.Fatalf("the latest rows (-want +got):\n%s", diff)
	}
	if got := latest[1]; got.Stamp != stamped.Stamp || got.CommitTime != stamped.CommitTime || got.Deleted || time.Since(got.WrittenAt).Abs() > time.Hour {
		t.Errorf("the bookkeeping was read as %+v", got)
	}
	if !latest[0].Deleted {
		t.Error("a soft-deleted row was read as live")
	}

	keys := [][]typing.Value{{typing.NewInt(1)}, {typing.NewInt(9)}, {typing.NewInt(1)}}
	if got := m.shown(m.stored(destinations.Selection{Keys: keys})); len(got) != 1 || !slices.Equal(got[0], row("1", "a")) {
		t.Errorf("a key given twice and a missing one gave %q", got)
	}
	if got := m.stored(destinations.Selection{Keys: keys[:0]}); len(got) != 0 {
		t.Errorf("an empty list of keys gave %d rows", len(got))
	}

	enough := errors.New("enough")
	visits := 0
	err := s.Destination.Read(t.Context(), m.table, destinations.Selection{}, func(destinations.StoredRow) error {
		visits++
		m.write(m.note(10, 1, "written during a read"))
		return enough
	})
	if !errors.Is(err, enough) || visits != 1 {
		t.Errorf("a visit that failed gave %v after %d visits", err, visits)
	}
}
