package bigquery

import (
	"context"
	"errors"
	"fmt"
	"strings"

	rest "google.golang.org/api/bigquery/v2"

	"tailrace/destinations"
	"tailrace/internal/remedy"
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

// fenceRow is all that is read from the fence's table.
type fenceRow struct {
	fence    fence
	hasFence bool
	receipts receipts
	// hasReceipts is false if the table lacks their columns.
	hasReceipts bool
	// billed is what reading it cost.
	billed int64
}

// claim is the UPDATE of the fence with which a transaction begins.
type claim struct {
	assignments, condition string
	parameters             []*rest.QueryParameter
}

// claimFence succeeds if the fence is as expected, and leaves it so.
func claimFence(expected fence) claim {
	return claim{
		assignments: "writes = writes + 1",
		condition:   "record = @record AND renaming = @renaming",
		parameters:  []*rest.QueryParameter{textParameter("record", expected.metadata), textParameter("renaming", expected.renaming)},
	}
}

func raiseIfAny(query, message string) string {
	return "IF EXISTS (\n" + query + "\n) THEN\n  RAISE USING MESSAGE = '" + message + "';\nEND IF"
}

// fenced wraps steps in a transaction that first updates the fence. After an error, BigQuery rolls it back.
func (s dataset) fenced(table string, c claim, steps ...string) string {
	script := []string{
		"BEGIN TRANSACTION",
		"UPDATE " + s.qualified(table+destinations.MetadataSuffix) + " SET " + c.assignments + " WHERE " + c.condition,
		"IF @@row_count <> 1 THEN\n  RAISE USING MESSAGE = '" + changedMessage + "';\nEND IF",
	}
	script = append(script, steps...)
	script = append(script, "COMMIT TRANSACTION;")
	return strings.Join(script, ";\n")
}

// createFence makes the table and its row in one step, so that two instances cannot both add the row.
func (s dataset) createFence(table string) statement {
	return statement{table: table, work: "evolve", sql: "CREATE TABLE IF NOT EXISTS " + s.qualified(table+destinations.MetadataSuffix) +
		" AS SELECT '' AS record, '' AS renaming, 0 AS writes, '' AS " + writeReceiptColumn + ", '' AS " + mergeReceiptColumn}
}

// selectFence does not name the receipts, which the table may lack.
func (s dataset) selectFence(table string) statement {
	return statement{table: table, work: "describe", size: tinyWork, cacheable: true, sql: "SELECT record, renaming, * EXCEPT (record, renaming) FROM " +
		s.qualified(table+destinations.MetadataSuffix) + " LIMIT 2"}
}

// moveFence replaces the fence and runs the steps, unless another instance has replaced it first.
func (s dataset) moveFence(table string, from, to fence, steps ...string) statement {
	c := claimFence(from)
	c.assignments = "record = @new_record, renaming = @new_renaming"
	c.parameters = append(c.parameters, textParameter("new_record", to.metadata), textParameter("new_renaming", to.renaming))
	return statement{table: table, work: "evolve", sql: s.fenced(table, c, steps...), parameters: c.parameters}
}

func (d *destination) readFence(ctx context.Context, table string) (fenceRow, error) {
	// A query cannot tell a dataset that is still to be made from one in another location.
	if d.schemas.Place(table, destinations.MetadataSuffix).Schema != d.name {
		found, err := d.getTable(ctx, table+destinations.MetadataSuffix)
		if err != nil || found == nil {
			return fenceRow{}, err
		}
	}
	out, err := d.run(ctx, d.selectFence(table))
	switch {
	case errors.Is(err, errNoTable):
		return fenceRow{}, nil
	case err != nil && !errors.Is(err, destinations.ErrTableChanged):
		return fenceRow{}, err
	case len(out.rows) != 1 || len(out.rows[0]) < 2:
		return fenceRow{}, fmt.Errorf("table %q is not the single row that Tailrace keeps there: rename or drop it, then %s",
			d.shown(table+destinations.MetadataSuffix), remedy.DropAndRebuild)
	}
	cells := out.rows[0]
	row := fenceRow{fence: fence{metadata: cells[0], renaming: cells[1]}, hasFence: true, hasReceipts: len(cells) >= 5, billed: out.billed}
	if row.hasReceipts {
		row.receipts = receipts{write: cells[3], merge: cells[4]}
	}
	return row, nil
}
