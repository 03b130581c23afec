package conformance

import (
	"errors"
	"slices"
	"testing"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func decimal(name string, precision, scale int) typing.Field {
	return typing.Field{Name: name, Type: typing.Type{Kind: typing.Decimal, Precision: precision, Scale: scale}}
}

// columnsAreWidenedOrRepaired asks for changes of which each warehouse makes some in place.
func columnsAreWidenedOrRepaired(t *testing.T, s Subject) {
	m := newMirror(t, s, false).evolve(1, field("id", typing.Int), field("count", typing.Int), decimal("price", 4, 2))
	values := func(id, count, price string) cells {
		return cells{"id": typing.NewString(id), "count": typing.NewString(count), "price": typing.NewString(price)}
	}
	m.write(m.change(cdc.Upsert, at(1), values("1", "9007199254740993", "99.99")), m.deletion(9, 2))
	needs := []typing.Field{field("id", typing.String), decimal("count", 3, 1), decimal("price", 12, 2)}
	plan := m.arrive(schemaevo.Arrival{Widen: needs})
	if len(plan.Widen) == 0 {
		t.Error("nothing was widened in place")
	}
	for _, need := range needs {
		repair := s.Destination.Rules().Repair(m.table, m.table.Index(need.Name), need.Type)
		if len(repair) > 0 && slices.ContainsFunc(plan.Widen, func(w schemaevo.Widening) bool { return w.To.Source == need.Name }) {
			t.Errorf("column %q was widened, and still needs %q", need.Name, repair)
		}
		for _, statement := range repair {
			m.query(statement)
		}
	}
	if err := s.Destination.Evolve(t.Context(), plan); err != nil {
		t.Fatalf("a repeated plan: %v", err)
	}
	m.table = m.describe()
	m.write(m.change(cdc.Upsert, at(2), values("2", "0", "0")), m.change(cdc.Upsert, at(3), values("x", "1.5", "1234567890.12")))
	stored := map[string][]typing.Value{}
	for _, r := range m.stored(destinations.Selection{}) {
		stored[r.Values[m.table.Index("id")].Text()] = r.Values
	}
	for _, want := range []cells{values("1", "9007199254740993", "99.99"), values("x", "1.5", "1234567890.12")} {
		// Keys are equal when numbers are, whatever their scales.
		same := func(a, b typing.Value) bool { return slices.Equal(a.AppendKey(nil), b.AppendKey(nil)) }
		if got := stored[want["id"].Text()]; len(stored) != 2 || !slices.EqualFunc(got, m.change(cdc.Upsert, at(0), want).Values, same) {
			t.Errorf("of %d rows, one is %v, want %v", len(stored), got, want)
		}
	}
}

// schemaAt is an event whose schema has these fields.
func schemaAt(n int, fields ...typing.Field) schemaevo.Arrival {
	sighting := schemaevo.ColumnSet{Position: at(n).Position, Complete: true}
	for _, f := range fields {
		sighting.Columns = append(sighting.Columns, f.Name)
	}
	return schemaevo.Arrival{Fields: fields, Sightings: []schemaevo.ColumnSet{sighting}}
}

func columnIsBackfilledOnceAndDropped(t *testing.T, s Subject) {
	const hostile = `'); DROP TABLE t; -- ? @p`
	m := newMirror(t, s, false).evolve(1, idAndText...)
	m.write(m.note(1, 1, "old"), m.note(2, 2, "old"))
	addition := schemaAt(10, append(slices.Clone(idAndText), field("status", typing.String), field("due", typing.Date))...)
	addition.Backfill = map[string]typing.Value{"status": typing.NewString(hostile), "due": typing.NewDate(1), "note": typing.NewString("not new")}
	plan := m.arrive(addition)
	m.write(m.note(10, 2, "explicit NULL"))
	if err := s.Destination.Evolve(t.Context(), plan); err != nil {
		t.Fatalf("a repeated plan: %v", err)
	}
	m.expect(row("id", "note", "status", "due"), row("1", "old", hostile, "1970-01-02"), row("2", "explicit NULL", Null, Null))

	start := time.Unix(1_700_000_000, 0)
	unaware := *m
	for i, columns := range []int{4, 3} {
		removal := schemaAt(20+i, addition.Fields[:3]...)
		removal.Dropping = &schemaevo.Dropping{Now: start.Add(time.Duration(i) * time.Hour), Grace: time.Hour}
		m.arrive(removal)
		if len(m.table.Columns) != columns || len(m.table.Others)+len(m.table.Dropped) > 0 || !m.table.AbsentSince("due").Equal(start) {
			t.Fatalf("%d hours after the column left, the table is %+v", i, m.table)
		}
	}
	if again := m.planFor(m.table, addition); !again.Empty() {
		t.Errorf("an old event plans %+v", again)
	}
	if _, err := unaware.tryWrite(unaware.note(11, 1, "late")); !errors.Is(err, destinations.ErrTableChanged) {
		t.Errorf("a writer that does not know of the drop got %v, want ErrTableChanged", err)
	}
}

func appendOnlyTableTakesEachEventOnce(t *testing.T, s Subject) {
	m := newMirror(t, s, false)
	m.appendOnly = true
	m.table = m.describe()
	m.arrive(schemaevo.Arrival{Fields: []typing.Field{field("note", typing.String), field("_cdc_event_id", typing.String)}})
	event := func(n int, id string, note typing.Value) cdc.Change {
		return m.change(cdc.Upsert, at(n), cells{
			schemaevo.EventID: typing.NewString(id), schemaevo.EventOp: typing.NewString("u"), "note": note, "_cdc_event_id": typing.NewString("the source's"),
		})
	}
	first := typing.NewString("first")
	again := typing.NewString("again")
	if applied := m.write(event(5, "a", first), event(6, "a", again), event(7, "b", typing.Unchanged())); applied != 2 {
		t.Errorf("two ids applied %d rows", applied)
	}
	if applied := m.write(event(8, "a", again), event(9, "b", again), event(1, "c", first)); applied != 1 {
		t.Errorf("one new id applied %d rows", applied)
	}
	if err := s.Destination.ForgetDeletes(t.Context(), m.table, time.Now()); err != nil {
		t.Error(err)
	}
	got := m.query("SELECT _cdc_event_id, _cdc_op, note, _cdc_offset FROM " + s.Table(m.name) + " ORDER BY 1")
	if want := [][]string{row("a", "u", "first", "5"), row("b", "u", Null, "7"), row("c", "u", "first", "1")}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("the append-only table has %q, want %q", got, want)
	}
	if s.Destination.Query(t.Context(), "SELECT 1 FROM "+s.Table(m.name+destinations.DeletesSuffix), &Rows{}) == nil {
		t.Error("the append-only table has a table of deletes")
	}
}
