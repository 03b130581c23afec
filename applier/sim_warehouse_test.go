package applier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// memoryWarehouse keeps tables that have a key of one column. It has the ordering rule in words of its
// own, for events that come through Kafka, and a journal by which DuckDB can check it.
type memoryWarehouse struct {
	mu     sync.Mutex
	tables map[string]*memoryTable
	// fixed says that values with refusedMark are taken.
	fixed   bool
	journal []landing
}

type memoryTable struct {
	schemaevo.Table
	// rows has deleted keys too.
	rows map[string]memoryRow
}

// memoryRow has a value for each column that the table had when the row was written.
type memoryRow = destinations.StoredRow

// landing is a plan or a batch that took effect.
type landing struct {
	plan    *schemaevo.Plan
	batch   destinations.Batch
	applied int64
}

func newMemoryWarehouse() *memoryWarehouse {
	return &memoryWarehouse{tables: map[string]*memoryTable{}}
}

func (*memoryWarehouse) String() string { return "memory" }
func (*memoryWarehouse) Close() error   { return nil }

func (*memoryWarehouse) Rules() schemaevo.Rules {
	return schemaevo.Rules{Spell: func(name string) string { return name }, Store: func(t typing.Type) typing.Type { return t }}
}

func (*memoryWarehouse) Query(context.Context, string, destinations.RowWriter) error {
	return errors.New("the warehouse in memory has no SQL")
}

// table needs w.mu.
func (w *memoryWarehouse) table(name string) *memoryTable {
	if w.tables[name] == nil {
		w.tables[name] = &memoryTable{schemaevo.Table{Name: name}, map[string]memoryRow{}}
	}
	return w.tables[name]
}

func (w *memoryWarehouse) fix() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fixed = true
}

func (w *memoryWarehouse) Describe(_ context.Context, name string) (schemaevo.Table, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.table(name).Table, nil
}

func (w *memoryWarehouse) Evolve(_ context.Context, plan schemaevo.Plan) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.table(plan.To.Name)
	if !t.Equal(plan.From) {
		return nil
	}
	record, err := plan.To.Metadata()
	if err != nil {
		return err
	}
	if plan.To.ID == "" {
		t.Table = schemaevo.Table{Name: t.Name}.Inherit(record)
	} else if t.Table, err = schemaevo.Restore(t.Name, plan.To.Columns, record); err != nil {
		return err
	}
	for key, row := range t.rows {
		if plan.Truncates() && row.Stamp.Position.Compare(t.Floor.Stamp.Position) < 0 && !row.Deleted {
			if row.Deleted = true; t.SoftDelete {
				t.rows[key] = row
			} else {
				delete(t.rows, key)
			}
		}
	}
	w.journal = append(w.journal, landing{plan: &plan})
	return nil
}

// Write, like a real constraint, refuses only a row that it would have stored.
func (w *memoryWarehouse) Write(_ context.Context, batch destinations.Batch) (destinations.Result, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.table(batch.Table.Name)
	if t.Revision != batch.Table.Revision {
		return destinations.Result{}, destinations.ErrTableChanged
	}
	winners, keyAt := map[string]memoryRow{}, t.KeyIndexes()[0]
	for _, row := range batch.Rows {
		key := string(row.Values[keyAt].AppendKey(nil))
		old, seen := t.rows[key]
		wins := func(s cdc.Stamp) bool { return !seen || !t.Log && outranks(s, old.Stamp, batch.Replay) }
		if !wins(row.Stamp) || row.Op == cdc.Tombstone && old.Deleted {
			continue
		}
		winners[key] = t.merge(old, row, wins)
		if !w.fixed && slices.ContainsFunc(winners[key].Values, func(v typing.Value) bool {
			return v.Kind() == typing.String && strings.HasPrefix(v.Raw(), refusedMark)
		}) {
			return destinations.Result{}, destinations.ErrRejected
		}
	}
	maps.Copy(t.rows, winners)
	w.journal = append(w.journal, landing{batch: batch, applied: int64(len(winners))})
	return destinations.Result{Applied: int64(len(winners))}, nil
}

func outranks(s, stored cdc.Stamp, replay bool) bool {
	order, together := s.Position.Compare(stored.Position), s.Partition == stored.Partition
	if replay && together && s.Offset < stored.Offset {
		return false
	}
	return order > 0 || s.Offset > stored.Offset && (order == 0 || together && (s.Position.None() || stored.Loose))
}

func (t *memoryTable) merge(old memoryRow, row cdc.Row, wins func(cdc.Stamp) bool) memoryRow {
	next := memoryRow{Values: make([]typing.Value, len(t.Columns)), Stamp: row.Stamp, CommitTime: row.CommitTime, WrittenAt: time.Now(), Deleted: row.Op != cdc.Upsert}
	if row.Stamp.Position.Compare(old.Stamp.Position) < 0 {
		next.Stamp.Position, next.Stamp.Loose = old.Stamp.Position, true
	}
	if next.Deleted && !t.SoftDelete {
		return next
	}
	if cut := old.Deleted && (!next.Deleted || row.LastUpsert != nil && wins(*row.LastUpsert)); !cut {
		copy(next.Values, old.Values)
	}
	for i, v := range row.Values {
		if !v.IsUnchanged() && (row.Carried == nil || row.Carried[i] == nil || wins(*row.Carried[i])) {
			next.Values[i] = v
		}
	}
	return next
}

func (w *memoryWarehouse) Read(_ context.Context, table schemaevo.Table, which destinations.Selection, visit func(destinations.StoredRow) error) error {
	w.mu.Lock()
	t := w.table(table.Name)
	var rows []memoryRow
	for key, row := range t.rows {
		chosen := which.Keys == nil || slices.ContainsFunc(which.Keys, func(k []typing.Value) bool { return string(k[0].AppendKey(nil)) == key })
		if chosen && (!row.Deleted || t.SoftDelete) {
			values := make([]typing.Value, len(table.Columns))
			copy(values, row.Values)
			row.Values = values
			rows = append(rows, row)
		}
	}
	w.mu.Unlock()
	for _, row := range rows {
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

func (w *memoryWarehouse) ForgetDeletes(_ context.Context, table schemaevo.Table, before time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.table(table.Name).rows, func(_ string, row memoryRow) bool {
		return table.KeepsDeletes() && row.Deleted && row.WrittenAt.Before(before)
	})
	return nil
}

// each visits a table's rows, with a function that gives a column's value.
func (w *memoryWarehouse) each(name string, visit func(row memoryRow, cell func(source string) typing.Value)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.table(name)
	for _, row := range t.rows {
		visit(row, func(source string) typing.Value {
			if i := t.Index(source); i >= 0 && i < len(row.Values) {
				return row.Values[i]
			}
			return typing.Value{}
		})
	}
}

// expectSameIn lands the journal in a real warehouse, which must agree on each count and every row.
func (w *memoryWarehouse) expectSameIn(t *testing.T, other destinations.Destination) {
	for i, l := range w.journal {
		var err error
		if l.plan != nil {
			l.plan.From, err = other.Describe(t.Context(), l.plan.To.Name)
			must(t, errors.Join(err, other.Evolve(t.Context(), *l.plan)))
		} else if result, err := other.Write(t.Context(), l.batch); err != nil || result.Applied != l.applied {
			t.Fatalf("write %d applied %d rows in memory, and %d in %s (error %v)", i, l.applied, result.Applied, other, err)
		}
	}
	contents := func(dest destinations.Destination, name string) (rows []string) {
		table, err := dest.Describe(t.Context(), name)
		must(t, err)
		must(t, dest.Read(t.Context(), table, destinations.Selection{}, func(row destinations.StoredRow) error {
			text := fmt.Sprintf("%+v, deleted %t:", row.Stamp, row.Deleted)
			for _, v := range row.Values {
				text += fmt.Sprintf(" %q", v.AppendKey(nil))
			}
			rows = append(rows, text)
			return nil
		}))
		return slices.Sorted(slices.Values(rows))
	}
	for name := range w.tables {
		if diff := cmp.Diff(contents(w, name), contents(other, name)); diff != "" {
			t.Errorf("table %s (-memory +%s):\n%s", name, other, diff)
		}
	}
}
