//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// create makes a mirror whose key is the first field.
func create(t *testing.T, d *destination, name string, fields ...typing.Field) schemaevo.Table {
	t.Helper()
	before, describeErr := d.Describe(t.Context(), name)
	plan, planErr := schemaevo.Evolve(before, schemaevo.Arrival{NewID: "id", Key: []string{fields[0].Name}, Fields: fields}, d.Rules())
	if err := errors.Join(describeErr, planErr, d.Evolve(t.Context(), plan)); err != nil {
		t.Fatal(err)
	}
	table, err := d.Describe(t.Context(), name)
	if err != nil || !table.Exists {
		t.Fatalf("table %q was not made: %v", name, err)
	}
	return table
}

func field(name string, kind typing.Kind) typing.Field {
	return typing.Field{Name: name, Type: typing.Type{Kind: kind}}
}

const logQueries = "CALL enable_logging('QueryLog', storage = 'memory')"

func TestNewTablesListTheCatalogOnce(t *testing.T) {
	d := open(t)
	execute(t, d, "CREATE TABLE orders (id BIGINT PRIMARY KEY)", logQueries)
	// DuckDB would take some of these for files, for its own views, or for each other.
	for _, name := range []string{"orders", "json", "orders.csv", "sqlite_master", `a"b`, "ab", "ä", "Ä"} {
		create(t, d, name, field("id", typing.Int))
	}
	if got := countLogged(t, d, `duckdb_(columns|tables|constraints|indexes)\(`); got != "1" {
		t.Errorf("the catalog was listed %s times, want once", got)
	}
}

func TestDescribeFollowsAUsersStatements(t *testing.T) {
	d := open(t)
	create(t, d, "Orders", field("id", typing.Int))
	for _, step := range []struct {
		statement string
		pinned    bool
	}{
		{`CREATE INDEX mine ON "Orders" (id)`, true},
		{"DROP INDEX mine; SELECT 1", false},
		{`BEGIN; CREATE INDEX mine ON "Orders" (id); ROLLBACK`, false},
		{`SELECT 1; ALTER TABLE "Orders" ADD PRIMARY KEY (id)`, true},
	} {
		execute(t, d, step.statement)
		table, err := d.Describe(t.Context(), "Orders")
		if err != nil {
			t.Fatal(err)
		}
		if got := table.Columns[0].Pinned; got != step.pinned {
			t.Errorf("after %s, pinned is %t", step.statement, got)
		}
	}
}

func TestConstraintFollowsARenameOnlyIfItCommits(t *testing.T) {
	d := open(t)
	execute(t, d, "CREATE TABLE orders (id BIGINT, total BIGINT CHECK (total > 0))")
	table := create(t, d, "orders", field("id", typing.Int), field("total", typing.Int))
	rename := schemaevo.Plan{From: table, To: table, Rename: []schemaevo.Rename{{From: "total", To: "sum"}}}
	rename.To.Columns = slices.Clone(table.Columns)
	rename.To.Columns[1].Name = "sum"
	failing := rename
	failing.Drop = []schemaevo.Column{{Name: "missing"}}

	for _, step := range []struct {
		plan     schemaevo.Plan
		wantName string
	}{{failing, "total"}, {rename, "sum"}} {
		evolveErr := d.Evolve(t.Context(), step.plan)
		described, err := d.Describe(t.Context(), "orders")
		if err != nil {
			t.Fatal(err)
		}
		if c := described.Columns[1]; c.Name != step.wantName || !c.Pinned {
			t.Errorf("Evolve returned %v and left %+v, want %q pinned", evolveErr, c, step.wantName)
		}
	}
}

func TestIndexPinsOnlyItsOwnTable(t *testing.T) {
	d := open(t)
	execute(t, d, `CREATE TABLE "Ä" (id BIGINT)`, `CREATE INDEX mine ON "Ä" (id)`)
	if create(t, d, "ä", field("id", typing.Int)).Columns[0].Pinned {
		t.Error("the index of a table with a similar name pins the column")
	}
}

func TestFileKeepsItsBlockSize(t *testing.T) {
	for name, wantSize := range map[string]string{"new": "65536", "existing": "262144"} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "test.duckdb")
			if name == "existing" {
				createWithDefaults(t, path)
			}
			large := strings.Repeat("larger than a block ", 20_000)
			for id := range int64(2) {
				dest, err := Open(config.DuckDB{Path: path})
				if err != nil {
					t.Fatal(err)
				}
				table := create(t, dest.(*destination), "orders", field("id", typing.Int), field("body", typing.String))
				row := cdc.Row{Change: cdc.Change{Stamp: cdc.Stamp{Position: cdc.Position{A: 1}}, Values: []typing.Value{typing.NewInt(id), typing.NewString(large)}}}
				_, writeErr := dest.Write(t.Context(), destinations.Batch{Table: table, Rows: []cdc.Row{row}})
				var rows conformance.Rows
				readErr := dest.Query(t.Context(), "SELECT CAST(block_size AS VARCHAR), body FROM orders, pragma_database_size()", &rows)
				if err := errors.Join(writeErr, readErr, dest.Close()); err != nil {
					t.Fatal(err)
				}
				want := slices.Repeat([][]string{{wantSize, large}}, int(id)+1)
				if !cmp.Equal(want, rows.Cells) {
					t.Errorf("got %.20q, want %.20q", rows.Cells, want)
				}
			}
		})
	}
}

func createWithDefaults(t *testing.T, path string) {
	db, err := sql.Open("duckdb", path+"?autoinstall_known_extensions=false")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(db.Ping(), db.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestTransactionsTakeTurns(t *testing.T) {
	d := open(t)
	limit := transactionsAtOnce()
	entered := make(chan struct{}, 10*limit)
	finish := make(chan struct{})
	var callers sync.WaitGroup
	for range cap(entered) {
		callers.Go(func() {
			err := d.inTransaction(t.Context(), func(transaction) error {
				entered <- struct{}{}
				<-finish
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	defer callers.Wait()
	defer close(finish)
	for range limit {
		<-entered
	}

	waiting, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := d.Describe(waiting, "orders"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a call that was cancelled while it waited returned %v", err)
	}
	if open := d.db.Stats().OpenConnections; open != limit {
		t.Errorf("%d connections are open, want %d", open, limit)
	}
	var rows conformance.Rows
	if err := d.QueryReadOnly(t.Context(), "SELECT 1", &rows); err != nil || !slices.Equal(rows.Cells[0], []string{"1"}) {
		t.Errorf("beside the transactions, a read-only statement gave %v, %v", rows.Cells, err)
	}
}

func TestWaitingMergesLeaveTurnsForAppends(t *testing.T) {
	d := open(t)
	d.checkpointLock.Lock() // keeps the merges from ending
	ctx, cancel := context.WithCancel(t.Context())
	var merges sync.WaitGroup
	for n := range 2 * cap(d.transactionTurns) {
		merges.Go(func() { _, _ = d.Merge(ctx, schemaevo.Table{Name: fmt.Sprint("t", n)}, time.Time{}) })
	}
	for len(d.transactionTurns) < cap(d.mergeTurns) {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(100 * time.Millisecond) // time for one too many
	if taken := len(d.transactionTurns); taken != cap(d.transactionTurns)/2 {
		t.Errorf("merges have taken %d of %d turns", taken, cap(d.transactionTurns))
	}
	cancel()
	d.checkpointLock.Unlock()
	merges.Wait()
}
