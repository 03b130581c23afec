package snowflake

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// The temporary tables of a merge end with its session. Like stagingTable, they have the names of side
// tables of a mirror with an empty name, so they hide no real table.
const (
	takenTable  = "__CHANGES"
	foldedTable = "__LIVE"
)

// changeIdentity tells a change from all others, and from its repeats in a later append.
const changeIdentity = "table_id, topic, kafka_partition, kafka_offset, source_position, appended_at"

// changesMerge writes the SQL of one merge of the waiting changes.
type changesMerge struct {
	names tables
	description
	// tick is zero unless the merge is a scheduled one.
	tick time.Time
}

func (m changesMerge) isScheduled() bool { return !m.tick.IsZero() }

// selectOldest gives the Unix microseconds at which the oldest waiting change was appended, or NULL.
func (m changesMerge) selectOldest() statement {
	return sqlf("SELECT DATE_PART(EPOCH_MICROSECOND, MIN(appended_at)) AS OLDEST FROM %s", m.names.changes)
}

// createTemporary declares each column, since one made by a query could get the schema's default collation.
func createTemporary(table string, columns []schemaevo.Column) statement {
	var lines []string
	for _, c := range columns {
		lines = append(lines, c.Name+" "+declaredType(c.Type))
	}
	return sqlf("CREATE OR REPLACE TEMPORARY TABLE %s (\n  %s\n) DATA_RETENTION_TIME_IN_DAYS = 0", table, strings.Join(lines, ",\n  "))
}

// prepare makes the temporary tables, empty. It comes before the transaction, which DDL would commit.
func (m changesMerge) prepare() []statement {
	return []statement{
		createTemporary(takenTable, mergesql.ChangeColumns()),
		createTemporary(foldedTable, newFold(m.names, m.table).Columns()),
	}
}

// script copies the changes only once it holds the lock. An earlier copy could have changes that another
// instance has merged since, and applying those again could undo a direct write that followed.
func (m changesMerge) script() []statement {
	lock := tableLock{m.names.metadata}
	fold := newFold(m.names, m.table)
	fold.Names.Changes = takenTable

	take := sqlf("INSERT INTO %s SELECT * FROM %s WHERE %s", takenTable, m.names.changes, lock.held()).with(lockToken{})
	if m.isScheduled() { // the lock's last holder may have merged for this tick
		take.text += " AND EXISTS (SELECT 1 FROM " + m.names.changes + " WHERE appended_at < CAST(? AS TIMESTAMP_TZ))"
		take.args = append(take.args, typing.NewInstant(m.tick.UnixMicro()).Text())
	}
	var columns []string
	for _, c := range fold.Columns() {
		columns = append(columns, c.Name)
	}
	body := []statement{take, sqlf("INSERT INTO %s SELECT %s FROM (\n%s\n) f", foldedTable, strings.Join(columns, ", "), fold.Query())}

	folded := "(SELECT * FROM " + foldedTable + " WHERE " + lock.held() + ")"
	if m.table.KeepsDeletes() {
		body = append(body, statement{text: fold.RememberDeletes(folded)}.with(lockToken{}))
	}
	remove := sqlf("DELETE FROM %s WHERE (%s) IN (SELECT %[2]s FROM %s) AND %s", m.names.changes, changeIdentity, takenTable, lock.held())
	body = append(body, statement{text: fold.Apply(folded)}.with(lockToken{}), remove.with(lockToken{}))

	violations := changedTypes(m.names, m.table)
	if unordered := fold.Unordered(); unordered != "" {
		violations += "\nUNION ALL SELECT 1 FROM (\n" + unordered + "\n) u"
	}
	return lock.script(m.metadata.unchanged(), body, violations)
}

// Merge implements stream.Streamer. It logs in anew, so that it sees every append that has returned.
func (d *destination) Merge(ctx context.Context, table schemaevo.Table, tick time.Time) (result stream.MergeResult, err error) {
	names := d.schema.tables(table.Name)
	if err := d.writerSlots.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer d.writerSlots.Release(1)
	defer d.writers.renew(names.mirror) // a direct write must see what was merged
	err = d.inSession(ctx, d.fresh, "merge", table.Name, func(s *session) (err error) {
		defer func() { result.Requests = s.requests }()
		now, err := s.describe(ctx, names, table.Name)
		if err != nil {
			return err
		}
		if !now.table.Equal(table) {
			return fmt.Errorf("%w: it is not as it was described", destinations.ErrTableChanged)
		}
		hasChanges, err := s.hasChangesTable(ctx, names, table)
		if err != nil || !hasChanges {
			return err
		}
		m := changesMerge{names: names, description: now, tick: tick}
		if m.isScheduled() { // an instance may have been killed just after it stored an older view
			if err := s.refreshView(ctx, d.schema, table); err != nil {
				return err
			}
		}
		result, err = s.mergeIfDue(ctx, m)
		return err
	})
	return result, err
}

func (s *session) mergeIfDue(ctx context.Context, m changesMerge) (stream.MergeResult, error) {
	oldest, err := s.oldestWaiting(ctx, m)
	if err != nil || oldest.IsZero() {
		return stream.MergeResult{}, err
	}
	if m.isScheduled() && !oldest.Before(m.tick) {
		return stream.MergeResult{OldestWaiting: oldest}, nil
	}
	for _, create := range m.prepare() {
		if err := s.exec(ctx, create); err != nil {
			return stream.MergeResult{}, err
		}
	}
	merged, err := s.transact(ctx, m.script())
	if err != nil {
		return stream.MergeResult{}, s.explainFailedMerge(ctx, m, err)
	}
	if merged == 0 { // another instance came first, and later changes may wait
		return stream.MergeResult{OldestWaiting: m.tick, OldestContested: oldest}, nil
	}
	return stream.MergeResult{Merged: merged}, nil
}

func (s *session) oldestWaiting(ctx context.Context, m changesMerge) (time.Time, error) {
	rows, err := s.run(ctx, m.selectOldest())
	if err != nil || !rows.has("OLDEST") {
		return time.Time{}, err
	}
	micros, err := strconv.ParseInt(rows[0]["OLDEST"], 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("read the age of the changes in %s: %w", m.names.changes, err)
	}
	return time.UnixMicro(micros), nil
}

// explainFailedMerge tells a change that the latest truncate cannot order from a table that has changed.
// The transaction's check fails in the same way for both.
func (s *session) explainFailedMerge(ctx context.Context, m changesMerge, failure error) error {
	fold := newFold(m.names, m.table)
	query := fold.Unordered()
	if codeOf(failure) != codeDivisionByZero || query == "" {
		return s.explainWrite(ctx, m.names, m.table, failure)
	}
	unordered, err := s.run(ctx, sqlf("%s LIMIT 1", query))
	if err != nil {
		return err
	}
	if len(unordered) > 0 {
		return fold.Refusal()
	}
	return s.explainWrite(ctx, m.names, m.table, failure)
}
