package conformance

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/cases"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// mirror is one table under test.
type mirror struct {
	Subject
	t          *testing.T
	name       string
	softDelete bool
	table      schemaevo.Table
	appendOnly bool
	// replay marks the writes as those of dead letters.
	replay bool
}

func field(name string, kind typing.Kind) typing.Field {
	return typing.Field{Name: name, Type: typing.Type{Kind: kind}}
}

var idAndText = []typing.Field{field("id", typing.Int), field("note", typing.String)}

func newMirror(t *testing.T, s Subject, softDelete bool) *mirror {
	m := &mirror{Subject: s, t: t, name: "conformance_" + strings.ToLower(rand.Text()[:10]), softDelete: softDelete}
	t.Cleanup(func() {
		var drops []string
		if s.streams {
			drops = row("DROP VIEW IF EXISTS "+s.Table(m.name+destinations.LiveSuffix), "DROP TABLE IF EXISTS "+s.Table(m.name+destinations.ChangesSuffix))
		}
		for _, suffix := range []string{"", destinations.DeletesSuffix, destinations.MetadataSuffix} {
			drops = append(drops, "DROP TABLE IF EXISTS "+s.Table(m.name+suffix))
		}
		for _, drop := range drops {
			if err := s.Destination.Query(context.Background(), drop, &Rows{}); err != nil {
				t.Error(err)
			}
		}
	})
	return m
}

func (m *mirror) describe() schemaevo.Table {
	m.t.Helper()
	table, err := m.Destination.Describe(m.t.Context(), m.name)
	if err != nil {
		m.t.Fatal(err)
	}
	return table
}

func (m *mirror) plan(key []string, fields []typing.Field) schemaevo.Plan {
	m.t.Helper()
	return m.planFor(m.describe(), schemaevo.Arrival{Key: key, Fields: fields})
}

func (m *mirror) planFor(table schemaevo.Table, arrival schemaevo.Arrival) schemaevo.Plan {
	m.t.Helper()
	arrival.NewID = rand.Text()
	arrival.Topics = row("shop.public.t")
	arrival.SoftDelete = m.softDelete
	arrival.Log = m.appendOnly
	arrival.Stream = m.streams
	plan, err := schemaevo.Evolve(table, arrival, m.Destination.Rules())
	if err != nil {
		m.t.Fatal(err)
	}
	return plan
}

// evolve makes the table take the fields, of which the first keyLength are the key.
func (m *mirror) evolve(keyLength int, fields ...typing.Field) *mirror {
	m.t.Helper()
	var key []string
	for _, f := range fields[:keyLength] {
		key = append(key, f.Name)
	}
	m.table = m.describe()
	m.arrive(schemaevo.Arrival{Key: key, Fields: fields})
	return m
}

// arrive makes the table, as it was last described, take the arrival, and returns the plan that did it.
func (m *mirror) arrive(arrival schemaevo.Arrival) schemaevo.Plan {
	m.t.Helper()
	plan := m.planFor(m.table, arrival)
	m.carryOut(plan)
	if again := m.planFor(m.table, arrival); !again.Empty() {
		m.t.Fatalf("after Evolve the table still needs %+v", again)
	}
	return plan
}

// carryOut takes the steps that the applier takes for a plan.
func (m *mirror) carryOut(plan schemaevo.Plan) {
	m.t.Helper()
	if stream.MustMergeFirst(plan) {
		m.merge()
	}
	if err := m.Destination.Evolve(m.t.Context(), plan); err != nil {
		m.t.Fatal(err)
	}
	m.table = m.describe()
	if m.table.Streaming != schemaevo.NeverStreamed {
		m.refreshView()
	}
}

// cells are a change's values by source column. In an upsert the others are NULL.
type cells map[string]typing.Value

func (m *mirror) change(op cdc.Op, stamp cdc.Stamp, values cells) cdc.Change {
	m.t.Helper()
	c := cdc.Change{Op: op, Stamp: stamp, Values: make([]typing.Value, len(m.table.Columns))}
	for i, column := range m.table.Columns {
		v, given := values[column.Source]
		if !given && op != cdc.Upsert {
			v = typing.Unchanged()
		}
		var err error
		if c.Values[i], err = typing.Cast(v, column.Type); err != nil {
			m.t.Fatalf("column %q: %v", column.Source, err)
		}
	}
	return c
}

// at is the stamp of a streamed event whose position and offset are both n.
func at(n int) cdc.Stamp {
	return cdc.Stamp{Position: cdc.Position{A: uint64(n), B: uint64(n)}, Offset: int64(n)}
}

func (m *mirror) note(n int, id int64, note string) cdc.Change {
	return m.change(cdc.Upsert, at(n), cells{"id": typing.NewInt(id), "note": typing.NewString(note)})
}

func (m *mirror) deletion(n int, id int64) cdc.Change {
	return m.change(cdc.Delete, at(n), cells{"id": typing.NewInt(id)})
}

func (m *mirror) tryWrite(changes ...cdc.Change) (applied int64, err error) {
	if m.table.Streaming == schemaevo.Streamed {
		return m.tryAppendOrWrite(changes)
	}
	return m.tryWriteDirectly(changes)
}

func (m *mirror) tryWriteDirectly(changes []cdc.Change) (applied int64, err error) {
	fold := cdc.NewFold(m.table.KeyIndexes(), m.softDelete)
	check := m.Destination.Rules().Check
	for _, c := range changes {
		if check != nil {
			if err := check(m.table.Columns, c.Values); err != nil {
				return 0, err
			}
		}
		var topic string
		if m.table.SourceColumn != "" {
			topic = c.Values[m.table.Index(m.table.SourceColumn)].Text()
		}
		keep, err := m.table.TruncateOf(topic).Screen(&c, m.softDelete)
		switch {
		case err != nil:
			return 0, err
		case !keep:
		case m.appendOnly:
			fold.AddFirst(c)
		case m.replay:
			fold.AddApart(c)
		default:
			fold.Add(c)
		}
	}
	for _, rows := range fold.Rounds() {
		result, err := m.Destination.Write(m.t.Context(), destinations.Batch{Table: m.table, Rows: rows, Replay: m.replay})
		if err != nil {
			return 0, err
		}
		applied += result.Applied
	}
	return applied, nil
}

func (m *mirror) write(changes ...cdc.Change) (applied int64) {
	m.t.Helper()
	applied, err := m.tryWrite(changes...)
	if err != nil {
		m.t.Fatal(err)
	}
	return applied
}

// Null is how Rows shows SQL's NULL.
const Null = cases.Null

// Rows collects a query's result as canonical text.
type Rows struct {
	Names []string
	Cells [][]string
}

// Columns implements destinations.RowWriter.
func (r *Rows) Columns(names []string) error {
	r.Names = slices.Clone(names)
	return nil
}

// Row implements destinations.RowWriter.
func (r *Rows) Row(values []typing.Value) error {
	row := make([]string, len(values))
	for i, v := range values {
		row[i] = strings.Clone(v.Text())
		if !v.IsSet() {
			row[i] = Null
		}
	}
	r.Cells = append(r.Cells, row)
	return nil
}

func (m *mirror) query(statement string) [][]string {
	m.t.Helper()
	var rows Rows
	if err := m.Destination.Query(m.t.Context(), statement, &rows); err != nil {
		m.t.Fatalf("%s: %v", statement, err)
	}
	return rows.Cells
}

// read selects source columns, and any other names unquoted, in no particular order of rows.
func (m *mirror) read(suffix string, columns ...string) [][]string {
	m.t.Helper()
	names := slices.Clone(columns)
	for i, source := range columns {
		if at := m.table.Index(source); at >= 0 {
			names[i] = m.Quote(m.table.Columns[at].Name)
		}
	}
	return m.query("SELECT " + strings.Join(names, ", ") + " FROM " + m.Table(m.name+suffix))
}

func (m *mirror) expect(columns []string, want ...[]string) {
	m.t.Helper()
	got := m.readWhole(columns...)
	slices.SortFunc(got, slices.Compare)
	slices.SortFunc(want, slices.Compare)
	if diff := cmp.Diff(want, got); diff != "" {
		m.t.Fatalf("columns %q (-want +got):\n%s", columns, diff)
	}
}

func row(cells ...string) []string { return cells }
