//go:build cgo

package duckdb

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/conformance"
	"tailrace/internal/golden"
	"tailrace/schemaevo"
	"tailrace/typing"
)

var warehouse = newWarehouse(config.Routing{})

func qualified(table string) string { return warehouse.Tables(table).Mirror }

func open(t *testing.T) *destination {
	t.Helper()
	dest, err := Open(config.DuckDB{Path: filepath.Join(t.TempDir(), "test.duckdb")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := dest.Close(); err != nil {
			t.Error(err)
		}
	})
	return dest.(*destination)
}

func subject(dest destinations.Destination) conformance.Subject {
	return conformance.Subject{
		Destination: dest, Table: qualified, Quote: quote, Histories: 600, CountsIncomplete: true,
		TypeName: func(t typing.Type) string { return nativeType(schemaevo.Column{Type: t}) },
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, subject(open(t))) }

func TestStreamConformance(t *testing.T) {
	s := subject(open(t))
	s.Histories = 200 // each is read many times over
	conformance.RunStream(t, s)
}

// merging writes with the MERGE statements of the cloud warehouses, so that their logic is tested
// in depth on an engine that needs no emulator.
type merging struct{ *destination }

func (d merging) Write(ctx context.Context, batch destinations.Batch) (result destinations.Result, err error) {
	m := merge{mergesql.NewStaging(batch), warehouse.Tables(batch.Table.Name)}
	statements := mergesql.Merge{
		Staging: m.Staging, Mirror: qualified(m.Table.Name), Deletes: m.names.Deletes, Dialect: dialect,
		Source: typed(m.Columns()),
	}
	err = d.inTransaction(ctx, func(tx transaction) error {
		if err := tx.checkRevision(ctx, batch.Table); err != nil {
			return err
		}
		if err := m.stage(ctx, tx, batch.Rows); err != nil {
			return err
		}
		if m.Table.KeepsDeletes() {
			// Twice, as after a crash between the two statements.
			if err := tx.Exec(ctx, statements.RememberDeletes(), statements.RememberDeletes()); err != nil {
				return err
			}
		}
		if err := tx.QueryRowContext(ctx, statements.Apply()).Scan(&result.Applied); err != nil {
			return err
		}
		return tx.Exec(ctx, "DROP TABLE temp."+staged)
	})
	return result, err
}

func TestConformanceOfTheSharedMerge(t *testing.T) {
	shared := subject(merging{open(t)})
	shared.CountsIncomplete = false // as on the cloud warehouses, where counting would be billed
	conformance.Run(t, shared)
}

func TestStatements(t *testing.T) {
	fields := []typing.Field{
		{Name: "id", Type: typing.Type{Kind: typing.Int}},
		{Name: `Order "Total"`, Type: typing.Type{Kind: typing.Decimal, Precision: 10, Scale: 2}},
		{Name: "placed", Type: typing.Type{Kind: typing.Instant}},
		{Name: "body", Type: typing.Type{Kind: typing.JSON}},
	}
	usersOwn := schemaevo.Table{Name: "orders", Exists: true, Others: []schemaevo.Column{
		{Name: "ID", Type: parseType("INTEGER"), Native: "INTEGER"}, {Name: "mine", Native: "INTERVAL"},
	}}
	for name, c := range map[string]struct {
		table      schemaevo.Table
		softDelete bool
	}{"hard": {table: schemaevo.Table{Name: "orders"}}, "soft": {schemaevo.Table{Name: "orders"}, true}, "adopted": {table: usersOwn}} {
		plan, err := schemaevo.Evolve(c.table, schemaevo.Arrival{NewID: "id", SoftDelete: c.softDelete, Key: []string{"id"}, Fields: fields}, (&destination{}).Rules())
		if err != nil {
			t.Fatal(err)
		}
		row := cdc.Row{Change: cdc.Change{Values: []typing.Value{typing.NewInt(1), {}, {}, typing.Unchanged()}}}
		m := merge{mergesql.NewStaging(destinations.Batch{Table: plan.To, Rows: []cdc.Row{row}}), warehouse.Tables(plan.To.Name)}
		statements := append(append(warehouse.Reshape(plan), createStaged(m.Columns()), m.createWinners()), m.applyWinners(allEffects)...)
		golden.Check(t, name+".sql", strings.Join(statements, ";\n\n")+";\n")
	}
}

func TestOtherStatements(t *testing.T) {
	hard := conformance.Orders(false)
	appendOnly := conformance.Log()
	key := hard.Columns[0]
	readings, err := mergesql.NewReadings(hard, destinations.Selection{Keys: [][]typing.Value{{typing.NewInt(1)}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	appended := merge{mergesql.NewStaging(destinations.Batch{Table: appendOnly}), warehouse.Tables(appendOnly.Name)}
	replayed := merge{mergesql.NewStaging(destinations.Batch{Table: hard, Replay: true}), warehouse.Tables("orders")}
	for name, statements := range map[string][]string{
		"read":   {createSelected(warehouse.Tables(hard.Name), readings[0]), selectPage(readings[0])},
		"view":   append(warehouse.CreateChanges(hard.Name), warehouse.View(conformance.Orders(true), hard.Columns).CreateOrReplace()),
		"fold":   append(takeChanges(warehouse.Tables(hard.Name).Changes), foldScript(warehouse.Fold(appendOnly))...),
		"replay": {replayed.createWinners()},
		"log":    append([]string{appended.createWinners()}, appended.applyWinners(allEffects)...),
		"truncate": {
			warehouse.Truncation(schemaevo.Plan{To: hard}).Unordered(),
			warehouse.Truncation(schemaevo.Plan{To: hard}).Remove(),
			warehouse.Truncation(schemaevo.Plan{To: conformance.Orders(true)}).Remove(),
		},
		"alter": slices.Concat(warehouse.Reshape(schemaevo.Plan{From: hard, To: hard, Drop: hard.Columns[1:]}),
			[]string{backfill(warehouse.Tables(hard.Name).Mirror, hard.Columns[1]), findInexact(warehouse.Tables(hard.Name).Mirror, key)}, (&destination{warehouse: warehouse}).Rules().Repair(hard, 0, hard.Columns[1].Type)),
	} {
		golden.Check(t, name+".sql", strings.Join(statements, ";\n\n")+";\n")
	}
}

func TestWideningKeepsEveryDigitAndEveryConstraint(t *testing.T) {
	dest := open(t)
	const create = "CREATE TABLE t (id BIGINT PRIMARY KEY, small BIGINT NOT NULL, large BIGINT, pinned INTEGER UNIQUE); INSERT INTO t VALUES (1, 9007199254740992, -9007199254740993, 1)"
	if err := dest.Query(t.Context(), create, &conformance.Rows{}); err != nil {
		t.Fatal(err)
	}
	arrival := schemaevo.Arrival{NewID: "id", Key: []string{"id"}}
	for _, name := range []string{"id", "small", "large", "pinned"} {
		arrival.Fields = append(arrival.Fields, typing.Field{Name: name, Type: typing.Type{Kind: typing.Float}})
	}
	arrival.Widen = arrival.Fields
	for range 2 {
		table, describeErr := dest.Describe(t.Context(), "t")
		plan, planErr := schemaevo.Evolve(table, arrival, dest.Rules())
		if err := errors.Join(describeErr, planErr, dest.Evolve(t.Context(), plan)); err != nil {
			t.Fatal(err)
		}
	}
	var rows conformance.Rows
	if err := dest.Query(t.Context(), "SELECT typeof(id), typeof(small), large, typeof(pinned) FROM t", &rows); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([][]string{{"BIGINT", "DOUBLE", "-9007199254740993.000000000000000000", "INTEGER"}}, rows.Cells); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestQueryPrintsValuesExactly(t *testing.T) {
	dest := open(t)
	for statement, want := range map[string][]string{
		`SELECT '{"n":9007199254740993}'::JSON, TIME '24:00:00', 'infinity'::TIMESTAMP, 1.50::DECIMAL(5,2);`: {`{"n":9007199254740993}`, "24:00:00", "infinity", "1.50"},
		`SELECT sum(x), [1, NULL], {'a': 1.5}, 3.14::FLOAT, NULL FROM (VALUES (1), (2)) t(x) -- comment`:     {"3", "[1,null]", `{"a":1.5}`, "3.14", conformance.Null},
		`SELECT TIMESTAMPTZ '2024-01-02 03:04:05.5+02', INTERVAL 1 DAY, 1 AS a, 2 AS a`:                      {"2024-01-02T01:04:05.5Z", "1 day", "1", "2"},
		`CREATE TABLE t (d DATE, u UUID, n DECIMAL(4,1)); INSERT INTO t VALUES ('1969-12-31', '00000000-0000-0000-0000-000000000001', 1.5) RETURNING *`: {
			"1969-12-31", "00000000-0000-0000-0000-000000000001", "1.5",
		},
	} {
		var rows conformance.Rows
		if err := dest.Query(t.Context(), statement, &rows); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
		if diff := cmp.Diff([][]string{want}, rows.Cells); diff != "" {
			t.Errorf("%s (-want +got):\n%s", statement, diff)
		}
	}
}

func TestDataFileIsNotTakenForADatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "orders.csv")
	if err := os.WriteFile(path, []byte("id\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(config.DuckDB{Path: path}); err == nil || !strings.Contains(err.Error(), "TAILRACE_DUCKDB_PATH") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestNewDecimalColumns(t *testing.T) {
	for from, want := range map[typing.Type]string{
		{Kind: typing.Decimal}:                          "DECIMAL(38,18)",
		{Kind: typing.Decimal, Precision: 2, Scale: -3}: "DECIMAL(5,0)",
		{Kind: typing.Decimal, Precision: 3, Scale: 5}:  "DECIMAL(5,5)",
		{Kind: typing.Decimal, Precision: 50, Scale: 5}: "VARCHAR",
	} {
		if got := nativeType(schemaevo.Column{Type: (&destination{}).Rules().Store(from)}); got != want {
			t.Errorf("%+v is stored as %s, want %s", from, got, want)
		}
	}
}

func TestTypesThatWouldRoundAreNotWritten(t *testing.T) {
	for _, native := range []string{"TIMESTAMP_S", "TIMESTAMP_MS", "INTEGER[]", "DECIMAL(5,2)[]", "STRUCT(a INTEGER)", "INTERVAL"} {
		if got := parseType(native); got.Kind != typing.Unknown {
			t.Errorf("%s is taken for %s", native, got)
		}
	}
}

func TestAdoptionRefusesRepeatedKeys(t *testing.T) {
	dest := open(t)
	if err := dest.Query(t.Context(), "CREATE TABLE t AS FROM (VALUES (1), (1)) v(id)", &conformance.Rows{}); err != nil {
		t.Fatal(err)
	}
	before, describeErr := dest.Describe(t.Context(), "t")
	plan, planErr := schemaevo.Evolve(before, schemaevo.Arrival{NewID: "id", Key: []string{"id"}, Fields: []typing.Field{{Name: "id"}}}, dest.Rules())
	if err := errors.Join(describeErr, planErr); err != nil {
		t.Fatal(err)
	}
	if err := dest.Evolve(t.Context(), plan); err == nil || !strings.Contains(err.Error(), "repeated") {
		t.Errorf("got %v, want a refusal", err)
	}
	if after, err := dest.Describe(t.Context(), "t"); err != nil || !after.Equal(before) {
		t.Errorf("the refusal left %+v, %v", after, err)
	}
}
