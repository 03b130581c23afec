package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/typing"
)

func columnsAreAdded(t *testing.T, s Subject) {
	m := newMirror(t, s, false)
	if table := m.describe(); table.Exists {
		t.Fatalf("a missing table is described as %+v", table)
	}
	creation := m.plan(row("id"), idAndText)
	if err := s.Destination.Evolve(t.Context(), creation); err != nil {
		t.Fatal(err)
	}
	m.table = m.describe()
	m.write(m.note(1, 1, "old"), m.deletion(5, 3))

	wider := append(slices.Clone(idAndText), field("age", typing.Int), field("born", typing.Date))
	addition := m.plan(row("id"), wider)
	m.evolve(1, wider...)
	// Another instance, which planned before this one acted, applies the same plans.
	if err := errors.Join(s.Destination.Evolve(t.Context(), addition), s.Destination.Evolve(t.Context(), creation)); err != nil {
		t.Fatalf("losing a race must be success: %v", err)
	}
	m.evolve(1, wider...)
	if m.table.ID != creation.To.ID || !slices.Equal(m.table.Topics, row("shop.public.t")) || !slices.Equal(m.table.Key, row("id")) || m.table.SoftDelete {
		t.Errorf("the table metadata did not survive: %+v", m.table)
	}
	m.write(m.change(cdc.Upsert, at(2), cells{"id": typing.NewInt(2), "age": typing.NewInt(7), "born": typing.NewDate(1)}), m.note(3, 3, "ghost"))
	m.expect(row("id", "note", "age", "born"), row("1", "old", Null, Null), row("2", Null, "7", "1970-01-02"))
}

func anyNameWorks(t *testing.T, s Subject) {
	names := row("order", "select", "Order Total", "order_total", `say "hi"`, "it's", "back`tick", `back\slash`, "a.b", "x; DROP TABLE t; --",
		"?", "@p", "%s {n}", "名前", "1st", "Name", "name", "NAME", "_cdc_position", "_PARTITIONTIME", "rowid", "s", "t", "v0", "pos", "",
		strings.Repeat("long", 100)+"a", strings.Repeat("long", 100)+"b")
	var fields []typing.Field
	values := cells{}
	for i, name := range names {
		fields = append(fields, field(name, typing.String))
		values[name] = typing.NewString(fmt.Sprint("value ", i))
	}
	m := newMirror(t, s, false)
	m.name += "-Select"
	m.evolve(3, fields[:3]...).evolve(3, fields...)
	m.write(m.change(cdc.Upsert, at(1), values))
	var want []string
	for i, name := range names {
		want = append(want, values[name].Text())
		if i >= 3 {
			values[name] = typing.Unchanged()
		}
	}
	m.write(m.change(cdc.Upsert, at(2), values))
	m.expect(names, want)
	m.write(m.change(cdc.Delete, at(3), values))
	m.expect(names)
}

// createByHand makes a table as a user would, with unquoted names.
func (m *mirror) createByHand(noteConstraint string) {
	m.t.Helper()
	text := m.TypeName(typing.Type{Kind: typing.String})
	m.query(fmt.Sprintf("CREATE TABLE %s (ID %s, note %s%s, price %s, mine %s)", m.Table(m.name),
		m.TypeName(typing.Type{Kind: typing.Int}), text, noteConstraint, m.TypeName(typing.Type{Kind: typing.Decimal, Precision: 6, Scale: 2}), text))
}

func usersTableIsAdopted(t *testing.T, s Subject) {
	inBothModes(t, func(t *testing.T, softDelete bool) {
		m := newMirror(t, s, softDelete)
		m.createByHand("")
		m.query("INSERT INTO " + s.Table(m.name) + " (id, note, mine) VALUES (1, 'user', 'kept'), (2, 'user', 'kept'), (3, 'user', 'kept'), (4, 'user', 'kept')")
		m.evolve(1, append(slices.Clone(idAndText), field("price", typing.Float), field("added", typing.Int))...)
		if got := m.table.Columns[m.table.Index("price")].Type; got != (typing.Type{Kind: typing.Decimal, Precision: 6, Scale: 2}) {
			t.Errorf("the user's decimal(6,2) is described as %s", got)
		}
		unpositioned := cdc.Stamp{Loose: true}
		m.write(
			m.change(cdc.Upsert, unpositioned, cells{"id": typing.NewInt(1), "note": typing.NewString("event"), "price": typing.NewFloat(1.25)}),
			m.change(cdc.Upsert, at(1), cells{"id": typing.NewInt(2), "note": typing.Unchanged(), "added": typing.NewInt(7)}),
			m.deletion(2, 3), m.note(3, 5, "new"),
		)
		columns := row("id", "note", "price", "added", "mine")
		want := [][]string{row("1", "event", "1.25", Null, "kept"), row("2", "user", Null, "7", "kept"), row("4", "user", Null, Null, "kept"), row("5", "new", Null, Null, Null)}
		if softDelete {
			for i := range want {
				want[i] = append(want[i], "false")
			}
			columns = append(columns, "_cdc_deleted")
			want = append(want, row("3", "user", Null, Null, "kept", "true"))
		}
		m.expect(columns, want...)
	})
}

func copyOfAMirrorIsOlderThanAnyEvent(t *testing.T, s Subject) {
	original := newMirror(t, s, false).evolve(1, idAndText...)
	m := newMirror(t, s, false)
	original.write(original.note(900, 1, "copied"), original.note(901, 2, "copied"))
	m.query("CREATE TABLE " + s.Table(m.name) + " AS SELECT * FROM " + s.Table(original.name))
	m.evolve(1, idAndText...)
	m.write(m.note(5, 1, "event"))
	m.expect(row("id", "note"), row("1", "event"), row("2", "copied"))
}

func droppedTableStartsAfresh(t *testing.T, s Subject) {
	m := newMirror(t, s, false).evolve(1, idAndText...)
	m.write(m.deletion(9, 1))
	first := m.table.ID
	m.query("DROP TABLE " + s.Table(m.name))
	if table := m.describe(); table.Exists || table.ID != "" {
		t.Fatalf("a dropped table is described as %+v", table)
	}
	m.createByHand("")
	if table := m.describe(); !table.Exists || table.ID != "" {
		t.Fatalf("a table made anew by hand is described as %+v", table)
	}
	m.evolve(1, idAndText...)
	if m.table.ID == first {
		t.Error("the new table has the ID of the dropped one")
	}
	m.write(m.note(1, 1, "rebuilt"))
	m.expect(row("id", "note"), row("1", "rebuilt"))
}

func rejectedRowIsClassified(t *testing.T, s Subject) {
	m := newMirror(t, s, false)
	m.createByHand(" NOT NULL")
	m.evolve(1, idAndText...)
	_, err := m.tryWrite(m.note(1, 1, "a private value"), m.change(cdc.Upsert, at(2), cells{"id": typing.NewInt(2)}))
	if !errors.Is(err, destinations.ErrRejected) || strings.Contains(err.Error(), "private") {
		t.Fatalf("a NULL for a NOT NULL column gave %v, want ErrRejected without values", err)
	}
	m.expect(row("id"))
	m.write(m.note(1, 1, "fine"))
	m.expect(row("id", "note"), row("1", "fine"))
}

func changedTableIsClassified(t *testing.T, s Subject) {
	m := newMirror(t, s, false).evolve(1, idAndText...)
	m.write(m.note(1, 1, "first"))
	for _, statement := range []string{"ALTER TABLE %s DROP COLUMN note", "DROP TABLE %s"} {
		m.query(fmt.Sprintf(statement, s.Table(m.name)))
		if _, err := m.tryWrite(m.note(2, 1, "second")); !errors.Is(err, destinations.ErrTableChanged) {
			t.Fatalf("after %q a write gave %v, want ErrTableChanged", statement, err)
		}
		m.evolve(1, idAndText...)
		m.write(m.note(2, 1, "second"))
		m.expect(row("id", "note"), row("1", "second"))
	}
}
