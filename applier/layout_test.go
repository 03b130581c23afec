package applier

import (
	"context"
	"testing"

	"tailrace/internal/tablelayout"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// arranging is DuckDB with BigQuery's choice of layouts. It remembers the layout that each table was created with.
type arranging struct {
	*warehouse
	layouts map[string]tablelayout.Layout
}

func (a arranging) Rules() schemaevo.Rules {
	rules := a.warehouse.Rules()
	rules.Layout = tablelayout.Rules{Partitions: true, Clusters: true, Unclusterable: []typing.Kind{typing.Float}}
	return rules
}

func (a arranging) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	if !plan.From.Exists {
		a.layouts[plan.To.Name] = plan.Layout
	}
	return a.warehouse.Evolve(ctx, plan)
}

func (a arranging) DescribeLayout(_ context.Context, table string) (tablelayout.Layout, error) {
	return a.layouts[table], nil
}

func (a arranging) restart(f *feeder, options string) {
	f.feed = New(settings(f.t, tableFile(f.t, options)), a, f.log).NewFeed(FeedOptions{})
}

func TestLayoutThatCannotBeHadStopsBeforeAnythingIsMade(t *testing.T) {
	f := newFeeder(t)
	try := func() error {
		return f.try(change("c", 1, 1, `"day":"2024-01-02","price":1.5,"n":1,"empty":null`))
	}
	f.restart(tableFile(t, "partition_by: day"))
	wantError(t, try(), "only BigQuery has partition_by")
	f.restart(tableFile(t, "cluster_by: day"))
	wantError(t, try(), "only BigQuery and Snowflake have cluster_by")
	for options, cause := range map[string]string{
		"partition_by: dya":       `"dya", and the first events have only ["id" "day" "price" "n"]`,
		"partition_by: empty":     "give the column a type",
		"partition_by: n":         "choose a date",
		"partition_by: hour(day)": "asks for hours",
		"cluster_by: [id, price]": "cannot cluster by its type",
		"cluster_by: nothing":     "correct the name",
	} {
		arranging{warehouse: f.warehouse}.restart(f, "history: beside, types: {day: date, price: float}, "+options)
		wantError(t, try(), cause)
	}
	f.expect("SELECT count(*) FROM duckdb_tables()", "0")
}

func TestNewTableGetsItsLayoutAndAnExistingOneAWarning(t *testing.T) {
	f := newFeeder(t)
	a := arranging{f.warehouse, map[string]tablelayout.Layout{}}
	const options = "history: beside, partition_by: month(due), types: {due: date}, cluster_by: [city, id], drop_columns_after: 1ns"
	a.restart(f, options)
	f.apply(withText(true, 1, 1, "City=Rome"))
	if got := a.layouts["orders"].String(); got != "partitioned by month(due) and clustered by (City, id)" || !a.layouts["orders__history"].IsZero() {
		t.Errorf("the layouts are %v", a.layouts)
	}
	f.expectWarning("does not begin with a key column", 1)

	a.restart(f, options)
	f.apply(withText(true, 2, 2))
	f.apply(withText(true, 3, 3))
	f.expect(columnTypes, "City,VARCHAR due,DATE id,BIGINT")
	f.expectWarning("another layout", 0)

	a.restart(f, "partition_by: year(due)")
	f.apply(withText(true, 4, 4))
	f.apply(withText(true, 5, 5))
	f.expectWarning("another layout", 1)
}
