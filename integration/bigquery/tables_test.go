//go:build e2e

package bigquery

import (
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"tailrace/cdc"
	"tailrace/destinations"
)

func TestNumberIsNotRoundedIntoAChangedColumn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ before, after, value string }{
		{"INT64", "FLOAT64", "9007199254740993"},
		{"NUMERIC", "NUMERIC(6, 1)", "1.25"},
	} {
		t.Run(c.after, func(t *testing.T) {
			in := newInstance(t, newDataset(t))
			in.sql("CREATE TABLE orders (id INT64, amount " + c.before + ")")
			in.evolve("amount").write(in.upsert(1, 1, "amount", c.value))
			in.sql("CREATE OR REPLACE TABLE orders (id INT64, amount " + c.after + ", _cdc_position STRING, _cdc_partition INT64, " +
				"_cdc_offset INT64, _cdc_loose BOOL, _cdc_commit_ts TIMESTAMP, _cdc_written_at TIMESTAMP)")
			in.write(in.upsert(2, 1, "amount", "7"))
			_, err := in.try(in.upsert(3, 2, "amount", c.value))
			wantClass(t, err, "changed")
			in.expect("id", "1")
			if in.evolve("amount"); in.table.Columns[1].Native != c.after {
				t.Errorf("the column is described as %+v", in.table.Columns[1])
			}
		})
	}
}

// The client uploads in chunks of 16 MiB.
func TestBacklogIsLoadedInChunks(t *testing.T) {
	t.Parallel()
	in := newInstance(t, newDataset(t)).evolve("note")
	rows, note := make([]cdc.Row, 20_000), strings.Repeat("x", 900)
	for i := range rows {
		rows[i] = in.upsert(1, int64(i), "note", note)
	}
	// The requests in all depend on how often the job is polled.
	var uploads atomic.Int64
	in.inject(func(c call) *httptest.ResponseRecorder {
		if strings.HasPrefix(c.path, "/upload/") {
			uploads.Add(1)
		}
		return c.forward()
	})
	if result := in.write(rows...); result.Applied != 20_000 || uploads.Load() < 3 {
		t.Errorf("the result is %+v after %d requests to upload, want every row, by a start and at least two chunks", result, uploads.Load())
	}
	if got := in.sql("SELECT COUNT(DISTINCT id), SUM(LENGTH(note)) FROM orders"); !slices.Equal(got, []string{"20000 18000000"}) {
		t.Errorf("the table holds %q", got)
	}
}

func TestUnfitTablesAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ setup, want string }{
		{"CREATE TABLE orders AS SELECT 1 AS id UNION ALL SELECT 1", "missing or repeated"},
		{"CREATE TABLE orders AS SELECT CAST(NULL AS INT64) AS id", "missing or repeated"},
		{"CREATE TABLE orders AS SELECT 1 AS other", "missing or repeated"},
		{"CREATE TABLE orders (id JSON)", "cannot compare"},
		{"CREATE TABLE orders__deletes (id INT64, mine STRING)", "in the way"},
	} {
		in := newInstance(t, newDataset(t))
		in.sql(c.setup)
		err := in.Evolve(t.Context(), in.plan())
		if classOf(err) != "permanent" || !strings.Contains(err.Error(), c.want) {
			t.Errorf("after %s: got %v, want %q", c.setup, err, c.want)
		}
	}
}

func TestLossOfTheDeletesStopsTheMirror(t *testing.T) {
	t.Parallel()
	in := newInstance(t, newDataset(t)).evolve()
	in.sql("DROP TABLE orders__deletes")
	_, err := in.try(in.upsert(1, 1))
	wantClass(t, err, "changed")
	_, err = in.Describe(t.Context(), "orders")
	wantClass(t, err, "permanent")
}

func TestQueryShowsNestedValuesAsJSON(t *testing.T) {
	t.Parallel()
	got := newInstance(t, newDataset(t)).sql(`SELECT [1, 2], STRUCT('x' AS a, [DATE '2024-02-29'] AS b), NUMERIC '100', NUMERIC '0.50'`)
	if want := []string{`[1,2] {"a":"x","b":["2024-02-29"]} 100 0.5`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProbeLeavesNoTableBehind(t *testing.T) {
	t.Parallel()
	in := newInstance(t, newDataset(t))
	in.sql("CREATE TABLE mine (id INT64)")
	warnings, err := in.Destination.(destinations.Prober).Probe(t.Context())
	if err != nil || len(warnings) > 0 {
		t.Errorf("the probe gave %q, %v", warnings, err)
	}
	if tables := in.sql("SELECT table_name FROM INFORMATION_SCHEMA.TABLES"); !slices.Equal(tables, []string{"mine"}) {
		t.Errorf("the dataset holds %q", tables)
	}
}
