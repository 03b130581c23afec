//go:build cgo

package duckdb

import (
	"errors"
	"path/filepath"
	"testing"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/internal/lifecycle"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// createStreamed makes a mirror in stream mode, with its live view.
func createStreamed(t *testing.T, d *destination, name string) schemaevo.Table {
	t.Helper()
	table := create(t, d, name, field("id", typing.Int))
	plan := schemaevo.Plan{From: table, To: table}
	plan.To.Streaming = schemaevo.Streamed
	if err := d.Evolve(t.Context(), plan); err != nil {
		t.Fatal(err)
	}
	return plan.To
}

func countLogged(t *testing.T, d *destination, pattern string) string {
	t.Helper()
	var rows conformance.Rows
	query := "SELECT count(*) FROM duckdb_logs WHERE regexp_matches(message, '" + pattern + "')"
	if err := d.Query(t.Context(), query, &rows); err != nil {
		t.Fatal(err)
	}
	return rows.Cells[0][0]
}

func TestViewsAreListedOnceAndStoredOnce(t *testing.T) {
	cfg := config.DuckDB{Path: filepath.Join(t.TempDir(), "test.duckdb")}
	names := []string{"Orders", "items", "Ä"}
	for _, run := range []struct {
		creates    bool
		wantStored string
	}{{true, "3"}, {false, "0"}} {
		dest, err := Open(cfg)
		if err != nil {
			t.Fatal(err)
		}
		d := dest.(*destination)
		execute(t, d, logQueries)
		for _, name := range names {
			if run.creates {
				createStreamed(t, d, name)
			}
			if err := d.RefreshView(t.Context(), schemaevo.Table{Name: name}); err != nil {
				t.Error(err)
			}
		}
		if got := countLogged(t, d, `duckdb_views\(`); got != "1" {
			t.Errorf("the views were listed %s times, want once", got)
		}
		if got := countLogged(t, d, "^CREATE OR REPLACE VIEW"); got != run.wantStored {
			t.Errorf("%s views were stored, want %s", got, run.wantStored)
		}
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func liveViewComment(t *testing.T, d *destination, table string) string {
	t.Helper()
	var found lifecycle.FoundView
	err := d.inTransaction(t.Context(), func(tx transaction) (err error) {
		found, err = tx.FindView(t.Context(), table, destinations.LiveSuffix)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found.Comment
}

func TestFoundViewHasTheCommittedComment(t *testing.T) {
	errFailed := errors.New("failed")
	for name, test := range map[string]struct {
		// finish ends a transaction that has changed the view's comment from "old" to "new".
		finish func(*testing.T, *destination, transaction) error
		want   string
	}{
		"commit":   {func(*testing.T, *destination, transaction) error { return nil }, "new"},
		"rollback": {func(*testing.T, *destination, transaction) error { return errFailed }, "old"},
		"commit that reports a failure": {func(t *testing.T, _ *destination, tx transaction) error {
			return errors.Join(tx.Exec(t.Context(), "COMMIT"), errFailed)
		}, "new"},
		"new listing before the commit": {func(t *testing.T, d *destination, _ transaction) error {
			d.forgetAnnotations()
			if got := liveViewComment(t, d, "orders"); got != "old" {
				t.Errorf("before the commit, another transaction found the comment %q", got)
			}
			return nil
		}, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t)
			view := d.warehouse.View(createStreamed(t, d, "orders"), nil)
			view.Query = "SELECT 1"
			view.Comment = "new"
			execute(t, d, "COMMENT ON VIEW "+view.Name+" IS 'old'")
			if got := liveViewComment(t, d, "orders"); got != "old" {
				t.Fatalf("after a user's statement, the comment is %q", got)
			}

			err := d.inTransaction(t.Context(), func(tx transaction) error {
				replaceErr := tx.ReplaceView(t.Context(), view)
				commentErr := tx.Exec(t.Context(), "COMMENT ON VIEW "+view.Name+" IS 'new'")
				found, findErr := tx.FindView(t.Context(), "orders", destinations.LiveSuffix)
				if err := errors.Join(replaceErr, commentErr, findErr); err != nil || found.Comment != "new" {
					t.Errorf("the transaction itself found %+v, %v", found, err)
				}
				return test.finish(t, d, tx)
			})
			if got := liveViewComment(t, d, "orders"); got != test.want {
				t.Errorf("the transaction returned %v and left the comment %q, want %q", err, got, test.want)
			}
		})
	}
}
