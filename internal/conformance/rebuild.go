package conformance

import (
	"errors"
	"testing"

	"tailrace/destinations"
	"tailrace/internal/rebuild"
	"tailrace/schemaevo"
)

func rebuildEmptiesTheTableInPlace(t *testing.T, s Subject) {
	m := newMirror(t, s, false).evolve(1, idAndText...)
	m.write(m.note(8, 1, "old"), m.deletion(9, 2))
	if s.streams {
		m.merge()
		m.write(m.note(10, 3, "waiting"))
	}
	before := *m

	plan := rebuild.Plan(m.table, "REBUILT")
	if err := s.Destination.Evolve(t.Context(), plan); err != nil {
		t.Fatal(err)
	}
	m.table = m.describe()
	if m.table.ID != plan.To.ID {
		t.Fatalf("the table's id is %q, want %q", m.table.ID, plan.To.ID)
	}
	if s.streams {
		m.carryOut(m.table.Switch(schemaevo.Streamed))
	}
	m.expect(row("id", "note"))

	// An append may land, but must not count.
	_, err := before.tryWrite(m.note(11, 1, "from an instance that missed the rebuild"))
	if !errors.Is(err, destinations.ErrTableChanged) && (err != nil || !s.streams) {
		t.Errorf("a writer that missed the rebuild got %v, want ErrTableChanged", err)
	}
	m.write(m.note(1, 1, "read again"), m.note(2, 2, "no longer deleted"))
	if err := s.Destination.Evolve(t.Context(), plan); err != nil {
		t.Fatalf("the plan cannot be repeated: %v", err)
	}
	m.expect(row("id", "note"), row("1", "read again"), row("2", "no longer deleted"))
}
