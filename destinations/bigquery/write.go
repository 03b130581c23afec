package bigquery

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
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
	var total written
	err = d.writeInParts(context.WithValue(ctx, requestCountKey{}, &requests), batch, &total)
	result.Applied = total.applied
	result.Requests = requests.Load()
	result.BytesBilled = total.billed
	result.Pause = d.pace.pauseAfterWrite(batch.Table.Name, total.took, total.billed, err)
	return result, err
}

// written sums up the transactions of one Write.
type written struct {
	applied, billed int64
	took            time.Duration
}

// writeInParts halves a batch whose rows leave so many different sets of columns unchanged that its script is too long.
func (d *destination) writeInParts(ctx context.Context, batch destinations.Batch, total *written) error {
	out, took, err := d.send(ctx, batch)
	total.billed += out.billed
	total.took += took
	if err == nil {
		applied, err := countApplied(batch, out)
		total.applied += applied
		return err
	}
	if !errors.Is(err, errTextTooLong) {
		return err
	}
	if len(batch.Rows) == 1 {
		return fmt.Errorf("%w: %w", destinations.ErrRejected, err)
	}
	for rows := range slices.Chunk(batch.Rows, (len(batch.Rows)+1)/2) {
		half := batch
		half.Rows = rows
		if err := d.writeInParts(ctx, half, total); err != nil {
			return err
		}
	}
	return nil
}

// OwedPause is what remains of the pause after the table's last write. Once the table has been described,
// that may be a write of an earlier process.
func (d *destination) OwedPause(table string) time.Duration { return d.pace.writePause(table) }

// send writes a batch, through a stage if it is too large for a parameter.
// It also returns how long the transaction took.
func (d *destination) send(ctx context.Context, batch destinations.Batch) (outcome, time.Duration, error) {
	key := batch.Table.KeyIndexes()
	for i := range batch.Rows {
		if err := checkKeyValues(batch.Table, key, batch.Rows[i].Values); err != nil {
			return outcome{}, 0, err
		}
	}
	claim, err := d.claimForWrite(ctx, batch.Table)
	if err != nil {
		return outcome{}, 0, err
	}
	staging, _ := mergesql.NewStaging(batch).SharingStamps(batch.Rows)
	if lines := asParameter(staging, batch.Rows, d.cfg.BulkBytes); lines != nil {
		script := d.writeScript(batch, staging, linesParameter, claim)
		script.lines = lines
		return d.runDML(ctx, script)
	}
	stage := d.newStage(batch.Table.Name)
	script := d.writeScript(batch, staging, stage.sqlName(), claim)
	if err := script.checkLength(); err != nil {
		return outcome{}, 0, err
	}
	defer stage.drop(ctx)
	if err := stage.load(ctx, staging, batch.Rows); err != nil {
		return outcome{}, 0, err
	}
	return d.runDML(ctx, script)
}

// runDML also returns how long the statement took.
func (d *destination) runDML(ctx context.Context, s statement) (outcome, time.Duration, error) {
	if err := s.checkLength(); err != nil { // before it is charged for as a failure
		return outcome{}, 0, err
	}
	if err := d.pace.dml(ctx, s.table); err != nil {
		return outcome{}, 0, err
	}
	start := time.Now()
	out, err := d.run(ctx, s)
	if err != nil && out.billed == 0 {
		d.pace.spendEstimate(s.table)
	}
	return out, time.Since(start), err
}

// checkKeyValues refuses NaN, which equals nothing in BigQuery, so each write would add its row again.
func checkKeyValues(table schemaevo.Table, key []int, values []typing.Value) error {
	for _, i := range key {
		if v := values[i]; v.Kind() == typing.Float && math.IsNaN(v.Float()) {
			return fmt.Errorf("%w: key column %q is not a number, which BigQuery cannot match", destinations.ErrRejected, table.Columns[i].Name)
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
			line = mergesql.AppendQuotedJSON(line[:0], cells)
			if !yield(line) {
				return
			}
		}
	}
}

// countApplied returns how many rows of the batch were applied. The counts come from the script's last
// statement, after the commit, so a reply without them does not confirm the write.
func countApplied(batch destinations.Batch, out outcome) (int64, error) {
	if len(out.rows) != 1 || len(out.rows[0]) != 2 {
		return 0, fmt.Errorf("%w: BigQuery's reply does not confirm the commit", destinations.ErrTransient)
	}
	remembered, rememberedErr := strconv.ParseInt(out.rows[0][0], 10, 64)
	merged, mergedErr := strconv.ParseInt(out.rows[0][1], 10, 64)
	if err := errors.Join(rememberedErr, mergedErr); err != nil {
		return 0, fmt.Errorf("read the counts in BigQuery's reply: %w", err)
	}
	// A hard delete of an existing row is counted twice: as remembered and as merged. So merged is capped
	// at the number of rows that are not hard deletes. That is exact unless the batch has stale upserts too.
	var notHardDeletes int64
	for i := range batch.Rows {
		if batch.Rows[i].Op == cdc.Upsert || batch.Table.SoftDelete {
			notHardDeletes++
		}
	}
	return remembered + min(merged, notHardDeletes), nil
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
	return d.execDML(ctx, d.forgetDeletes(table.Name, before))
}

// execDML runs DML other than a batch's write.
func (d *destination) execDML(ctx context.Context, s statement) error {
	_, _, err := d.runDML(ctx, s)
	return err
}
