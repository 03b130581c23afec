package conformance

import (
	"testing"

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
		repair := func() {
			if _, err := m.Destination.Write(t.Context(), destinations.Batch{Table: m.table, Rows: repairs, Repair: true}); err != nil {
				t.Fatal(err)
			}
		}
		expectLive := func(want ...[]string) {
			t.Helper()
			if !softDelete {
				m.expect(row("id", "note"), want...)
				return
			}
			for i := range want {
				want[i] = append(want[i], "false")
			}
			want = append(want, row("8", Null, "true"), row("9", "wrong", "true"), row("10", "extra", "true"))
			m.expect(row("id", "note", "_cdc_deleted"), want...)
		}
		repair()
		expectLive(row("1", "right"), row("2", "newer"), row("3", "right"), row("5", "newer"), row("6", "right"), row("7", "newer"),
			row("11", "right"), row("12", "newer"))

		// The lowered position lets events through again, and no remembered delete was lowered.
		m.write(m.note(50, 3, "next"), m.note(30, 10, "stale"))
		repair()
		expectLive(row("1", "right"), row("2", "newer"), row("3", "next"), row("5", "newer"), row("6", "right"), row("7", "newer"),
			row("11", "right"), row("12", "newer"))
		if !softDelete && m.write(m.note(4, 4, "stale")) != 0 {
			t.Error("the row that a repair removed came back with its old event")
		}
	})
}
