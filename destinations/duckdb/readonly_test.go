//go:build cgo

package duckdb

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tailrace/internal/conformance"
	"tailrace/internal/heldfile"
)

func execute(t *testing.T, d *destination, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if err := d.Query(t.Context(), statement, &conformance.Rows{}); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

func expectRefusal(t *testing.T, d *destination, statement, cause string) {
	t.Helper()
	var rows conformance.Rows
	err := d.QueryReadOnly(t.Context(), statement, &rows)
	if !errors.Is(err, heldfile.ErrRefused) || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s: want a refusal with %q, got %v and %d row(s)", statement, cause, err, len(rows.Cells))
	}
}

func TestReadOnlyQueriesAnswerAsOthersDo(t *testing.T) {
	d := open(t)
	execute(t, d, `CREATE TABLE "a.csv" AS SELECT 1 AS id`, "CREATE TABLE Orders AS SELECT range AS id, 1.50 AS price FROM range(3)",
		"CREATE VIEW cheap AS FROM orders WHERE id < 2")
	for _, statement := range []string{
		"SELECT * FROM orders ORDER BY id DESC;", "FROM main.ORDERS, test.cheap, test.main.orders o ORDER BY ALL", `FROM "a.csv"`, "FROM orders WHERE false",
		`SELECT TIME '24:00:00', 'infinity'::DATE, '{"n": 1.10}'::JSON, [1, 2], 'a'::BLOB, NULL, 1 AS x, 2 AS x -- note`,
		"WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3) FROM n", "FROM range(2), unnest([1])", "VALUES (1)",
		"DESCRIBE orders", "SUMMARIZE orders", "SHOW TABLES", "SHOW ALL TABLES", "SELECT table_name FROM information_schema.tables ORDER BY 1",
	} {
		var want, got conformance.Rows
		if err := errors.Join(d.Query(t.Context(), statement, &want), d.QueryReadOnly(t.Context(), statement, &got)); err != nil {
			t.Errorf("%s: %v", statement, err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-closed +held):\n%s", statement, diff)
		}
	}
	expectRefusal(t, d, "FROM typo", "Table with name typo does not exist")
	expectRefusal(t, d, "SELEC 1", "syntax error")
}

func TestReadOnlyQueriesReachOnlyTables(t *testing.T) {
	d := open(t)
	folder := t.TempDir()
	file := filepath.Join(folder, "data.csv")
	if err := os.WriteFile(file, []byte("a\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	paths := strings.NewReplacer("$file", literal(file), "$new", literal(filepath.Join(folder, "new")), "$self", literal(d.path))
	execute(t, d, "CREATE TABLE orders AS SELECT 1 AS id", "CREATE SEQUENCE ids", "CREATE MACRO next_id() AS nextval('ids')",
		paths.Replace("CREATE VIEW outside AS FROM read_csv($file)"))
	for cause, statements := range map[string][]string{
		"only one SELECT": {
			"DELETE FROM orders", "INSERT INTO orders VALUES (2) RETURNING id", "DROP TABLE orders", "CREATE TEMP TABLE t (a INT)",
			"SELECT 1; DELETE FROM orders", "SELECT 1; SELECT 2", "-- nothing", "EXPLAIN ANALYZE DELETE FROM orders", "COPY orders TO $new",
			"ATTACH $new", "EXPORT DATABASE $new", "PRAGMA enable_profiling", "SET threads = 1", "CALL checkpoint()", "CHECKPOINT", "LOAD json", "COMMIT",
		},
		"table function": {
			"FROM read_csv($file)", "FROM read_blob($self)", "SELECT (FROM READ_TEXT($file))", "FROM query('FROM orders')", "FROM checkpoint()",
			"FROM duckdb_settings()", "FROM system.main.glob($file)", "DESCRIBE FROM read_csv($file)", "FROM range((SELECT count(*) FROM glob($file)))",
		},
		"no table or view": {
			"FROM $file", "FROM $self", "FROM data.csv", "DESCRIBE $file", "SUMMARIZE $file", "FROM pg_settings", "FROM pg_catalog.pg_settings",
			"WITH pg_settings AS (FROM pg_settings) FROM pg_settings", "FROM duckdb_databases",
		},
		"cannot be called":      {"SELECT nextval('ids')", "SELECT current_setting('threads')", "SELECT ('threads').current_setting()", "SELECT json_serialize_plan('SELECT 1')"},
		"lists that SHOW gives": {"SHOW DATABASES"},
		"NUL":                   {"SELECT 1\x00; DELETE FROM orders"},
		"read-only":             {"SELECT next_id()"},
		"disabled":              {"FROM outside"},
	} {
		for _, statement := range statements {
			expectRefusal(t, d, paths.Replace(statement), cause)
		}
	}
	if files, _ := os.ReadDir(folder); len(files) != 1 {
		t.Errorf("the folder has %v", files)
	}

	// Writes, checkpoints and spilling still have the files that they need.
	execute(t, d, "SELECT CASE WHEN count(*) <> 1 OR next_id() <> 1 THEN error('changed') END FROM orders",
		"SET memory_limit = '20MB'", "SET threads = 1", "CREATE TEMP TABLE large AS SELECT hash(range) FROM range(4000000)", "INSERT INTO orders VALUES (2)")
	if err := d.checkpointAbove(t.Context(), 0); err != nil {
		t.Error(err)
	}
}

func TestReadOnlyQueriesAreBounded(t *testing.T) {
	d := open(t)
	execute(t, d, "CREATE TABLE orders AS SELECT 1 AS id")
	expectRefusal(t, d, "FROM range(1000000000000)", "more than 100000 rows")

	d.queryLimits.memory = 32 << 20
	expectRefusal(t, d, "SELECT count(DISTINCT range) FROM range(100000000)", "more than 32 MiB")

	d.queryLimits = defaultQueryLimits
	d.queryLimits.time = 300 * time.Millisecond
	refused := make(chan struct{})
	go func() {
		defer close(refused)
		expectRefusal(t, d, "SELECT sum(range) FROM range(1000000000000), orders", "more than 300ms")
	}()
	for d.checkpointLock.TryLock() {
		d.checkpointLock.Unlock()
		time.Sleep(time.Millisecond)
	}
	execute(t, d, "INSERT INTO orders VALUES (2)")
	started := time.Now()
	if err := d.checkpointAbove(t.Context(), 0); err != nil || time.Since(started) > 10*time.Second {
		t.Errorf("the checkpoint took %s: %v", time.Since(started), err)
	}
	<-refused
}
