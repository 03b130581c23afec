package tablewriter

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/internal/metrics"
	"tailrace/internal/retry"
	"tailrace/schemaevo"
)

const (
	// DeleteRetention is how long a hard delete is remembered, at least.
	DeleteRetention = 30 * 24 * time.Hour
	sweepInterval   = time.Hour
)

// write sends some of the flush's events to the target. It appends them if they were left unfolded. Otherwise,
// or if the destination rejects the append, it writes folded rows to the table itself.
func (w *Writer) write(ctx context.Context, f *flush, t *target, from []events.Event, rows foldedRows) error {
	if err := w.beforeWrite(ctx, f, t, from); err != nil {
		return err
	}
	if len(rows.changes) > 0 {
		appended, err := w.append(ctx, f, t, rows.changes)
		if appended || err != nil {
			return err
		}
		if rows, err = w.newCaster(t).castAndFold(from, f.Origin); err != nil {
			return err
		}
	}
	// These rows must come after the changes that wait.
	if len(rows.rounds) > 0 && t.table.Streaming == schemaevo.Streamed {
		if _, err := w.merge(ctx, t, time.Time{}); err != nil {
			return err
		}
	}
	return w.writeRounds(ctx, f, t, from, rows)
}

// beforeWrite enforces the policy for bad events, and sends the dead letters that must precede the write.
func (w *Writer) beforeWrite(ctx context.Context, f *flush, t *target, from []events.Event) error {
	if err := w.enforceBadEventPolicy(f); err != nil {
		return err
	}
	if f.Origin == FromTopic && !t.appendOnly {
		return f.sendDeadLetters(ctx, w.deadLettersToSendFirst(from, f.events))
	}
	return nil
}

func (w *Writer) writeRounds(ctx context.Context, f *flush, t *target, from []events.Event, rows foldedRows) error {
	for _, round := range rows.rounds {
		rejection, err := w.writeRound(ctx, f, t, round)
		if err != nil {
			return err
		}
		if rejection != nil {
			return w.isolateRejected(ctx, f, t, from, rejection)
		}
	}
	if t == w.main {
		f.folded += rows.folded
	}
	return nil
}

// isolateRejected writes each half of the events in turn, down to the one that the warehouse rejects.
// What had been written before the rejection is stale the second time, and so harmless.
func (w *Writer) isolateRejected(ctx context.Context, f *flush, t *target, from []events.Event, rejection error) error {
	if len(from) == 1 {
		from[0].MarkBad(dlq.Rejected, rejection)
		return w.enforceBadEventPolicy(f)
	}
	middle := len(from) / 2
	for _, half := range [][]events.Event{from[:middle], from[middle:]} {
		rows, err := w.newCaster(t).castAndFold(half, f.Origin)
		if err != nil {
			return err
		}
		rows.markMisfitsBad()
		if err := w.beforeWrite(ctx, f, t, half); err != nil {
			return err
		}
		if err := w.writeRounds(ctx, f, t, half, rows); err != nil {
			return err
		}
	}
	return nil
}

// writeRound writes as many rows at a time as the warehouse has time for. It returns the warehouse's
// rejection of some row apart from any other error.
func (w *Writer) writeRound(ctx context.Context, f *flush, t *target, rows []cdc.Row) (rejection, err error) {
	for len(rows) > 0 {
		count := t.rowLimit.of(len(rows))
		refusal, err := w.writeRows(ctx, f, t, rows[:count])
		if errors.Is(refusal, retry.ErrTimedOut) {
			w.log.Warn("a write ran out of time, so the table now takes fewer rows at a time; if that goes on, "+
				"raise the destination's statement timeout, or use stream mode", zap.Int("rows", t.rowLimit.rows), zap.Error(refusal))
			continue
		}
		if refusal != nil || err != nil {
			return refusal, err
		}
		rows = rows[count:]
	}
	return nil, nil
}

// writeRows is one write. It returns a refusal if the warehouse rejected a row or ran out of time,
// since repeating the same rows cannot help then.
func (w *Writer) writeRows(ctx context.Context, f *flush, t *target, rows []cdc.Row) (refusal, err error) {
	// The caller of Apply waits out the pause before the first write.
	if f.writes[t] > 0 {
		if err := retry.Sleep(ctx, time.Until(t.pausedUntil)); err != nil {
			return nil, err
		}
	}
	f.writes[t]++
	batch := destinations.Batch{Table: t.table, Rows: rows, Replay: f.Origin == FromDeadLetters}
	batch.Repair = f.Origin == fromRepair && !t.appendOnly
	err = w.callToModify(ctx, "write to", t, func() error {
		started := time.Now()
		result, err := w.env.Destination.Write(ctx, batch)
		if !w.streams() { // in stream mode, the budget delays only merges
			t.pausedUntil = time.Now().Add(result.Pause)
		}
		w.count(func(m *metrics.Table) {
			m.Requests += result.Requests
			m.BytesBilled += result.BytesBilled
			m.PauseSeconds = w.Pause().Seconds()
		})
		switch {
		case errors.Is(err, destinations.ErrRejected):
			refusal = err
			return nil
		case errors.Is(err, retry.ErrTimedOut) && len(rows) > 1:
			t.rowLimit = t.rowLimit.afterTimeout(len(rows), time.Since(started))
			refusal = err
			return nil
		case err != nil:
			return err
		}
		t.rowLimit = t.rowLimit.afterSuccess(len(rows), time.Since(started))
		if t == w.main {
			f.changedRows += result.Applied
			f.missingToast += result.Incomplete
		}
		return nil
	})
	return refusal, err
}

// forgetOldDeletes removes the remembered deletes that have expired, at most once in sweepInterval.
func (w *Writer) forgetOldDeletes(ctx context.Context) error {
	table := w.main.table
	if table.ID == "" || !table.KeepsDeletes() || time.Since(w.lastSweep) < sweepInterval {
		return nil
	}
	w.lastSweep = time.Now()
	return w.callToModify(ctx, "forget old deletes of", w.main, func() error {
		return w.env.Destination.ForgetDeletes(ctx, table, w.lastSweep.Add(-DeleteRetention))
	})
}
