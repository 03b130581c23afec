package applier

import (
	"context"
	"strings"
	"testing"

	"tailrace/internal/dependents"
)

func (w *warehouse) PlanRepair(ctx context.Context, changes []dependents.TypeChange) (dependents.Repair, error) {
	return w.Destination.(dependents.Repairer).PlanRepair(ctx, changes)
}

func TestDuckDBWidensUnderViews(t *testing.T) {
	for mode, relation := range map[string]string{"merge": "orders", "stream": "orders__live"} {
		t.Run(mode, func(t *testing.T) {
			f := newFeeder(t, "WRITE_MODE="+mode)
			f.apply(change("c", 1, 1, `"n":1`))
			f.query("CREATE VIEW staging AS SELECT id, n FROM " + relation)
			f.query("CREATE VIEW report AS SELECT * FROM staging")
			f.apply(change("c", 2, 2, `"n":2.5`))
			f.expectBad()
			f.expect("SELECT sum(n) FROM report", "3.5")
		})
	}
}

func TestPrintedRepairGetsRoundDuckDBsIndexes(t *testing.T) {
	f := newFeeder(t, "HISTORY=beside")
	f.apply(change("c", 1, 1, `"n":1,"other":1`))
	f.query(`CREATE UNIQUE INDEX "by other" ON orders (other)`)
	f.query("CREATE INDEX by_n ON orders__history (n)")
	const indexes = "SELECT sql FROM duckdb_indexes() ORDER BY 1"
	before := f.query(indexes)
	f.apply(change("c", 2, 2, `"n":2.5,"other":2`))
	f.apply(change("c", 3, 3, `"n":3.5,"other":3`))
	wantError(t, f.causes[0], "index by other, index by_n")
	f.expectWarning("index by other", 1)

	_, statements, _ := strings.Cut(f.causes[0].Error(), "and run: ")
	f.query(statements)
	f.expect(indexes, before)
	f.restart()
	f.apply(change("c", 2, 2, `"n":2.5,"other":2`))
	f.expectBad("1 bad-value", "2 bad-value")
	f.expect("SELECT count(*) FROM orders JOIN orders__history USING (n)", "2")
}
