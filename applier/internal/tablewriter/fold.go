package tablewriter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/internal/stream"
	"tailrace/typing"
)

const (
	// maxWidenings bounds how often one flush widens a table. Values that still do not fit are bad.
	maxWidenings = 8
	// wideningPause keeps a widening that is refused from using up the warehouse's quota of changes.
	wideningPause = 5 * time.Minute
)

// foldedRows is what casting and folding make of some events.
type foldedRows struct {
	// rounds are written in order. Each has at most one row for a key.
	rounds [][]cdc.Row
	// changes take the place of rounds in an append. The warehouse folds them.
	changes []stream.Change
	// folded counts the events that were merged into a later one of their key.
	folded int64
	// misfits are the events that the table cannot take as it is. They are not in rounds.
	misfits []misfit
	// widenings are the wider types with which some of the misfits would fit.
	widenings []typing.Field
	// withheldWidenings are the caster's.
	withheldWidenings []*columnRepair
}

type misfit struct {
	event  *events.Event
	reason dlq.Reason
	cause  error
}

func (rows foldedRows) hasBadValue() bool {
	return slices.ContainsFunc(rows.misfits, func(m misfit) bool { return m.reason == dlq.BadValue })
}

func (rows foldedRows) markMisfitsBad() {
	for _, m := range rows.misfits {
		m.event.MarkBad(m.reason, m.cause)
	}
}

// castAndFold turns the pending events into rows. It widens the columns that are too narrow for them,
// and marks the events that still do not fit.
func (w *Writer) castAndFold(ctx context.Context, f *flush, t *target, part []events.Event) (foldedRows, error) {
	for widened := 0; ; widened++ {
		c := w.newCaster(t)
		c.appends = f.canAppend(t)
		c.mayWiden = widened < maxWidenings && time.Since(t.wideningRefusedAt) > wideningPause
		rows, err := c.castAndFold(part, f.Origin)
		if err != nil {
			return rows, err
		}
		// The user may have altered the table to take the value. If so, Apply starts over.
		if rows.hasBadValue() {
			if err := w.refreshDescriptions(ctx); err != nil {
				return rows, err
			}
		}
		if rows.hasBadValue() && len(rows.widenings) == 0 && c.mayWiden {
			if err := w.rescale(ctx, f, t, part); err != nil {
				return rows, err
			}
			if !t.table.Equal(c.table) {
				continue
			}
		}
		if len(rows.widenings) == 0 {
			rows.markMisfitsBad()
			return rows, w.explainRepairs(ctx, t, rows)
		}
		if err := w.evolve(ctx, f, t, part, rows.widenings); err != nil {
			return rows, err
		}
	}
}

// castAndFold casts each event before it folds it, so that a bad event does not replace an earlier
// valid event of its key. Both happen in one loop, so that only the rows that remain take memory.
func (c *caster) castAndFold(decoded []events.Event, origin Origin) (rows foldedRows, err error) {
	fold := cdc.NewFold(c.table.KeyIndexes(), c.table.SoftDelete)
	add := fold.Add
	if c.table.Log {
		add = fold.AddFirst
	} else if origin == FromDeadLetters {
		add = fold.AddApart
	}
	var appendedValues []typing.Value // one allocation for all changes
	if c.appends {
		rows.changes = make([]stream.Change, 0, len(decoded))
		appendedValues = make([]typing.Value, 0, len(decoded)*len(c.values))
	}
	var added int64
	for i := range decoded {
		e := &decoded[i]
		change, makesRow, err := c.changeOf(e)
		if err != nil {
			return rows, fmt.Errorf("table %q: %w", c.table.Name, err)
		}
		if !makesRow {
			continue
		}
		if reason, cause := c.castAndCheck(e); cause != nil {
			rows.misfits = append(rows.misfits, misfit{event: e, reason: reason, cause: cause})
			continue
		}
		if e.ReplacesOlderRow {
			c.nullUnchanged()
		}
		if c.appends {
			start := len(appendedValues)
			appendedValues = append(appendedValues, change.Values...)
			change.Values = appendedValues[start:]
			rows.changes = append(rows.changes, stream.Change{Topic: e.Record.Topic, Change: change})
			continue
		}
		add(change)
		added++
	}
	rows.rounds = fold.Rounds()
	rows.widenings = c.widenings
	rows.withheldWidenings = c.withheldWidenings
	if c.table.Log { // an append-only table counts a repeated id as stale, not as folded
		return rows, nil
	}
	rows.folded = added
	for _, round := range rows.rounds {
		rows.folded -= int64(len(round))
	}
	return rows, nil
}

// changeOf returns what the event does to the table. Its values are c.values, which a cast fills in.
func (c *caster) changeOf(e *events.Event) (change cdc.Change, makesRow bool, err error) {
	if !e.IsPending() {
		return change, false, nil
	}
	change = cdc.Change{Op: e.Op, Stamp: e.Stamp(), CommitTime: e.CommitTime, Values: c.values}
	if c.table.Log {
		change.Op = cdc.Upsert
		return change, true, nil
	}
	if e.Truncate { // evolve has carried it out
		return change, false, nil
	}
	if !c.hasTruncate {
		return change, true, nil
	}
	makesRow, err = c.table.TruncateOf(e.Record.Topic).Screen(&change, c.table.SoftDelete)
	return change, makesRow, err
}
