package bigquery

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
)

// The temporary tables of a merge. A name of the user's cannot clash with them, since those are all qualified.
const (
	takenTable  = "taken_changes"
	foldedTable = "folded_changes"
)

// untilNextTick is a pause that is over at once, after which the caller still waits for a tick.
const untilNextTick = time.Nanosecond

// changeIdentity tells a change from all others but its repeats.
var changeIdentity = []string{"table_id", "topic", "kafka_partition", "kafka_offset", "source_position"}

// selectOldest gives the Unix microseconds at which the oldest waiting change was appended, or 0.
func (s dataset) selectOldest(table string) statement {
	// A change without a time, as after a copy of the table that lost the default, counts as the oldest.
	sql := "SELECT COALESCE(MIN(COALESCE(UNIX_MICROS(appended_at), 1)), 0) AS oldest FROM " + s.tables(table).Changes
	return statement{table: table, work: "merge", sql: sql}
}

// mergeScript applies the waiting changes, and returns how many it removed. BigQuery cannot delete recently
// streamed rows in a transaction, so that follows the commit. Until then they are repeats, which change nothing.
func (s dataset) mergeScript(table schemaevo.Table, claim claim) statement {
	fold := s.fold(table)
	var same []string
	for _, name := range changeIdentity {
		same = append(same, "k."+name+" = c."+name)
	}
	// Only what identifies the changes is copied, since a copy of their values would be billed once more.
	// From then on the script sees no others, so later appends are neither merged nor removed.
	steps := []string{"CREATE TEMP TABLE " + takenTable + " AS SELECT " + strings.Join(changeIdentity, ", ") + " FROM " + fold.Names.Changes}
	taken := fold.Names.Changes + " c WHERE EXISTS (SELECT 1 FROM " + takenTable + " k WHERE " + strings.Join(same, " AND ") + ")"
	fold.Names.Changes = "(SELECT * FROM " + taken + ")"

	if query := fold.Unordered(); query != "" {
		steps = append(steps, raiseIfAny(query, unorderedMessage))
	}
	steps = append(steps, "CREATE TEMP TABLE "+foldedTable+" AS\n"+fold.Query())
	if table.KeepsDeletes() {
		steps = append(steps, fold.RememberDeletes(foldedTable))
	}
	steps = append(steps, columnsNamedT.Replace(fold.Apply(foldedTable)))

	return statement{
		table: table.Name, work: "merge", holdsRows: true, parameters: claim.parameters,
		sql: "DECLARE removed INT64 DEFAULT 0;\n" + s.fenced(table.Name, claim, steps...) +
			"\nDELETE FROM " + taken + ";" +
			"\nSET removed = @@row_count;" +
			// Otherwise they would be stored, and billed, for a day.
			"\nDROP TABLE " + takenTable + ";\nDROP TABLE " + foldedTable + ";\nSELECT removed;",
	}
}

// Merge implements stream.Streamer.
func (d *destination) Merge(ctx context.Context, table schemaevo.Table, tick time.Time) (stream.MergeResult, error) {
	var requests atomic.Int64
	m := merging{destination: d, table: table, tick: tick}
	err := m.mergeIfDue(context.WithValue(ctx, requestCountKey{}, &requests))
	m.result.Requests = requests.Load()
	m.result.Pause = max(m.result.Pause, time.Until(d.pace.mergePausedUntil(table.Name)))
	return m.result, err
}

// merging is one call of Merge.
type merging struct {
	*destination
	table  schemaevo.Table
	tick   time.Time
	result stream.MergeResult
}

func (m *merging) isScheduled() bool { return !m.tick.IsZero() }

func (m *merging) mergeIfDue(ctx context.Context) error {
	// The fence does not cover a column whose type the user has changed, into which BigQuery may round numbers.
	now, err := m.describe(ctx, m.table.Name)
	m.result.BytesBilled += now.billed
	if err != nil {
		return err
	}
	if !now.table.Equal(m.table) {
		return fmt.Errorf("%w: it is not as it was described", destinations.ErrTableChanged)
	}
	if found, err := m.hasChangesTable(ctx, m.table); err != nil || !found {
		return err
	}
	m.recallMerge(ctx, now)
	oldest, err := m.oldestWaiting(ctx)
	if err != nil || oldest.IsZero() {
		return err
	}
	if m.isScheduled() && !oldest.Before(m.tick) {
		m.result.OldestWaiting = oldest
		return nil
	}
	if m.isScheduled() && m.mustSkipTick(now) {
		m.result.OldestWaiting = oldest
		m.result.Pause = untilNextTick
		return nil
	}

	err = m.apply(ctx, now)
	if err != nil && m.isScheduled() && m.lostRace(ctx, now, err) {
		// Whether the other has taken them all is found out at the next tick.
		m.result.OldestWaiting = m.tick
		m.result.OldestContested = oldest
		return nil
	}
	return err
}

func (m *merging) oldestWaiting(ctx context.Context) (time.Time, error) {
	out, err := m.run(ctx, m.selectOldest(m.table.Name))
	m.result.BytesBilled += out.billed
	if err != nil {
		return time.Time{}, err
	}
	micros, err := out.number()
	if err != nil || micros == 0 {
		return time.Time{}, err
	}
	return time.UnixMicro(micros), nil
}

func (m *merging) mustSkipTick(now description) bool {
	// The instance that merged for this tick may not have removed the changes yet.
	mergedForTick := !parseReceipt(now.receipts.merge).Tick.Before(m.tick)
	// A process that has just started asks about the last tick, which may have been within the pause.
	return mergedForTick || m.pace.mergePausedUntil(m.table.Name).After(m.tick)
}

func (m *merging) apply(ctx context.Context, now description) error {
	if err := m.ensureReceipts(ctx, now); err != nil {
		return err
	}
	draft := m.pace.mergeReceipt(m.table.Name, m.tick)
	claim := claimFence(now.fence).withReceipt(mergeReceiptColumn, draft)
	if m.isScheduled() {
		claim = claim.unlessMergedSince(now.receipts.merge)
	}
	out, _, err := m.runDML(ctx, m.mergeScript(m.table, claim))
	m.result.BytesBilled += out.billed
	if errors.Is(err, cdc.ErrUnordered) {
		return m.fold(m.table).Refusal()
	}
	if err != nil {
		return err
	}
	// The count comes from the script's last statement, so a reply without it does not confirm the DELETE.
	if m.result.Merged, err = out.number(); err != nil {
		return err
	}
	m.pace.noteMerge(m.table.Name, draft, m.result.BytesBilled)
	return nil
}

// lostRace reports whether the script failed because another instance is at work on the table, or has just merged it.
// The fence is the script's first statement, so that has cost little.
func (m *merging) lostRace(ctx context.Context, before description, failure error) bool {
	if errors.Is(failure, errConflict) {
		return true
	}
	if !errors.Is(failure, destinations.ErrTableChanged) {
		return false
	}
	after, err := m.readFence(ctx, m.table.Name)
	return err == nil && after.receipts.merge != before.receipts.merge
}

// number returns the only value of the result.
func (o outcome) number() (int64, error) {
	if len(o.rows) != 1 || len(o.rows[0]) != 1 {
		return 0, fmt.Errorf("%w: BigQuery's reply has no result", destinations.ErrTransient)
	}
	return strconv.ParseInt(o.rows[0][0], 10, 64)
}
