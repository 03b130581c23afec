package bigquery

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func (d *destination) Write(ctx context.Context, batch destinations.Batch) (result destinations.Result, err error) {
	if len(batch.Rows) == 0 {
		return result, nil
	}
	var requests atomic.Int64
	out, took, err := d.send(context.WithValue(ctx, requestCountKey{}, &requests), batch)
	if err == nil {
		result.Applied, err = applied(batch, out)
	}
	result.Requests, result.BytesBilled = requests.Load(), out.billed
	result.Pause = d.pace.wrote(batch.Table.Name, took, out.billed, err)
	return result, err
}

// send also returns how long the transaction took.
func (d *destination) send(ctx context.Context, batch destinations.Batch) (outcome, time.Duration, error) {
	record, err := d.expectedRecord(batch.Table)
	if err = errors.Join(err, checkKeyValues(batch)); err != nil {
		return outcome{}, 0, err
	}
	staging := mergesql.NewStaging(batch)
	var script statement
	if lines := asParameter(staging, batch.Rows, d.cfg.BulkBytes); lines != nil {
		script = d.writeScript(batch, staging, linesParameter, record)
		script.lines = lines
	} else {
		stage := d.newStage(batch.Table.Name)
		defer stage.drop(ctx)
		if err := stage.load(ctx, staging, batch.Rows); err != nil {
			return outcome{}, 0, err
		}
		script = d.writeScript(batch, staging, d.qualified(stage.table.TableID), record)
	}
	return d.runDML(ctx, script)
}

// runDML also returns how long the statement took.
func (d *destination) runDML(ctx context.Context, s statement) (outcome, time.Duration, error) {
	if err := d.pace.dml(ctx, s.table); err != nil {
		return outcome{}, 0, err
	}
	start := time.Now()
	out, err := d.run(ctx, s)
	if err != nil && out.billed == 0 {
		d.pace.failed(s.table)
	}
	return out, time.Since(start), err
}

// checkKeyValues refuses NaN, which equals nothing in BigQuery, so each write would add its row again.
func checkKeyValues(batch destinations.Batch) error {
	for _, i := range batch.Table.KeyIndexes() {
		for n := range batch.Rows {
			if v := batch.Rows[n].Values[i]; v.Kind() == typing.Float && math.IsNaN(v.Float()) {
				return fmt.Errorf("%w: key column %q is not a number, which BigQuery cannot match", destinations.ErrRejected, batch.Table.Columns[i].Name)
			}
		}
	}
	return nil
}

// encodeLines yields each row as a JSON string that holds a JSON array, in a buffer that the next one overwrites.
func encodeLines(staging mergesql.Staging, rows []cdc.Row) func(yield func([]byte) bool) {
	return func(yield func([]byte) bool) {
		var cells []typing.Value
		var line []byte
		for i := range rows {
			cells = staging.AppendCells(cells[:0], &rows[i])
			if line = mergesql.AppendQuotedJSON(line[:0], cells); !yield(line) {
				return
			}
		}
	}
}

// applied also makes sure that the script ran to its last statement, which follows the commit.
func applied(batch destinations.Batch, out outcome) (int64, error) {
	if len(out.rows) != 1 || len(out.rows[0]) != 2 {
		return 0, fmt.Errorf("%w: BigQuery's reply does not confirm the commit", destinations.ErrTransient)
	}
	recorded, err1 := strconv.ParseInt(out.rows[0][0], 10, 64)
	merged, err2 := strconv.ParseInt(out.rows[0][1], 10, 64)
	if err := errors.Join(err1, err2); err != nil {
		return 0, fmt.Errorf("read the counts in BigQuery's reply: %w", err)
	}
	// The hard delete of a live row is in both counts, and a script cannot tell how many those were.
	// Capping is exact unless such deletes share a batch with stale upserts.
	var others int64
	for i := range batch.Rows {
		if batch.Rows[i].Op == cdc.Upsert || batch.Table.SoftDelete {
			others++
		}
	}
	return recorded + min(merged, others), nil
}

func (s dataset) forgetDeletes(table string, before time.Time) statement {
	return statement{
		table: table, work: "sweep",
		sql:        "DELETE FROM " + s.qualified(table+destinations.DeletesSuffix) + " WHERE _cdc_written_at < CAST(@before AS TIMESTAMP)",
		parameters: []*rest.QueryParameter{textParameter("before", typing.NewInstant(before.UnixMicro()).Text())},
	}
}

func (d *destination) ForgetDeletes(ctx context.Context, table schemaevo.Table, before time.Time) error {
	if !table.KeepsDeletes() {
		return nil
	}
	return d.change(ctx, d.forgetDeletes(table.Name, before))
}

// change runs DML that is no batch.
func (d *destination) change(ctx context.Context, s statement) error {
	_, _, err := d.runDML(ctx, s)
	return err
}
