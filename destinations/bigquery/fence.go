package bigquery

import (
	"context"
	"errors"
	"fmt"
	"strings"

	rest "google.golang.org/api/bigquery/v2"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

// fence is the one row of <table>__tailrace, a stored format. Every transaction on a mirror begins
// by updating it, on the condition that it is as the writer last read it. BigQuery cancels one of
// two transactions that update a table, so they run one at a time even if their MERGEs only insert.
type fence struct {
	// metadata is the table metadata, stored in the column "record". It is empty until the mirror and
	// its side tables are complete.
	metadata string
	// renaming lists, in JSON, the renames that metadata already shows and the mirror may still lack.
	renaming string
}

func fenceParameters(expected fence) []*rest.QueryParameter {
	return []*rest.QueryParameter{textParameter("record", expected.metadata), textParameter("renaming", expected.renaming)}
}

// fenced wraps steps in a transaction that first updates the fence. After an error, BigQuery rolls it back.
func (s dataset) fenced(table, assignments string, steps ...string) string {
	script := []string{
		"BEGIN TRANSACTION",
		"UPDATE " + s.qualified(table+destinations.MetadataSuffix) + " SET " + assignments + " WHERE record = @record AND renaming = @renaming",
		"IF @@row_count <> 1 THEN\n  RAISE USING MESSAGE = '" + changedMessage + "';\nEND IF",
	}
	script = append(script, steps...)
	script = append(script, "COMMIT TRANSACTION;")
	return strings.Join(script, ";\n")
}

// createFence makes the table and its row in one step, so that two instances cannot both add the row.
func (s dataset) createFence(table string) statement {
	return statement{table: table, work: "evolve", sql: "CREATE TABLE IF NOT EXISTS " + s.qualified(table+destinations.MetadataSuffix) +
		" AS SELECT '' AS record, '' AS renaming, 0 AS writes"}
}

func (s dataset) selectFence(table string) statement {
	return statement{table: table, work: "describe", sql: "SELECT record, renaming FROM " + s.qualified(table+destinations.MetadataSuffix) + " LIMIT 2"}
}

// moveFence replaces the fence and runs the steps, unless another instance has replaced it first.
func (s dataset) moveFence(table string, from, to fence, steps ...string) statement {
	return statement{
		table: table, work: "evolve", sql: s.fenced(table, "record = @new_record, renaming = @new_renaming", steps...),
		parameters: append(fenceParameters(from), textParameter("new_record", to.metadata), textParameter("new_renaming", to.renaming)),
	}
}

func (d *destination) readFence(ctx context.Context, table string) (f fence, found bool, err error) {
	out, err := d.run(ctx, d.selectFence(table))
	switch {
	case errors.Is(err, errNoTable):
		return f, false, nil
	case err != nil && !errors.Is(err, destinations.ErrTableChanged):
		return f, false, err
	case len(out.rows) != 1 || len(out.rows[0]) != 2:
		return f, false, fmt.Errorf("table %q is not the single row that Tailrace keeps there: rename or drop it, and %s",
			table+destinations.MetadataSuffix, schemaevo.RebuildAdvice)
	}
	return fence{metadata: out.rows[0][0], renaming: out.rows[0][1]}, true, nil
}
