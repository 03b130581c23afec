package conformance

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/typing"
)

// repairIsConditional tries each kind of repair on a key that is as it was found, and on one that has changed since.
func repairIsConditional(t *testing.T, s Subject) {
	inBothModes(t, func(t *testing.T, softDelete bool) {
		m := newMirror(t, s, softDelete).evolve(1, idAndText...)
		m.write(m.note(1, 1, "wrong"), m.note(2, 2, "wrong"), m.note(900, 3, "too high"), m.note(4, 4, "extra"), m.note(5, 5, "extra"),
			m.note(6, 9, "wrong"), m.note(7, 10, "extra"))
		m.query("INSERT INTO " + m.Table(m.name) + " (" + m.Quote(m.table.Columns[0].Name) + ") VALUES (11), (12)")

		found := func(n int) *cdc.Found { return &cdc.Found{Stamp: at(n)} }
		removal := func(n int, id int64) cdc.Change {
			return m.change(cdc.Tombstone, at(n), cells{"id": typing.NewInt(id)})
		}
		repairs := []cdc.Row{
			{Change: m.note(1, 1, "right"), Replaces: found(1)},
			{Change: m.note(2, 2, "right"), Replaces: found(2)},
			{Change: m.note(3, 3, "right"), Replaces: found(900)},
			{Change: removal(14, 4), Replaces: found(4)},
			{Change: removal(15, 5), Replaces: found(5)},
			{Change: m.note(16, 6, "right")},
			{Change: m.note(17, 7, "right")},
			{Change: m.note(18, 8, "right")},
			{Change: m.note(6, 9, "right"), Replaces: found(6)},
			{Change: removal(19, 10), Replaces: found(7)},
			{Change: m.note(20, 11, "right"), Replaces: &cdc.Found{Unwritten: true}},
			{Change: m.note(21, 12, "right"), Replaces: &cdc.Found{Unwritten: true}},
		}
		m.write(m.note(32, 2, "newer"), m.note(35, 5, "newer"), m.note(37, 7, "newer"), m.deletion(38, 8), m.deletion(39, 9),
			m.deletion(40, 10), m.note(41, 12, "newer"))
		if _, err := m.Destination.Write(t.Context(), destinations.Batch{Table: m.table, Rows: repairs, Repair: true}); err != nil {
			t.Fatal(err)
		}

		// The lowered position lets events through again, and no remembered delete was lowered.
		later := []cdc.Change{m.note(50, 3, "next"), m.note(30, 10, "stale")}
		columns := row("id", "note")
		if softDelete {
			columns = append(columns, "_cdc_deleted")
		} else {
			later = append(later, m.note(4, 4, "stale"))
		}
		m.write(later...)

		want := map[string]string{"1": "right", "2": "newer", "3": "next", "5": "newer", "6": "right", "7": "newer", "11": "right", "12": "newer"}
		if softDelete {
			maps.Copy(want, map[string]string{"8": "deleted", "9": "deleted", "10": "deleted"})
		}
		got := map[string]string{}
		for _, r := range m.readWhole(columns...) {
			if softDelete && r[2] == "true" {
				r[1] = "deleted"
			}
			got[r[0]] += r[1] // so that a second row of a key shows
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("notes by key (-want +got):\n%s", diff)
		}
	})
}
