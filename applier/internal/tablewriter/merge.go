package tablewriter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"tailrace/destinations"
	"tailrace/internal/metrics"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
)

// errNotMerged marks a failed merge, so that it is not taken for a refusal of the widening that needed it.
var errNotMerged = errors.New("the changes stay")

// newMerger returns a Writer of the same tables that only merges. It has descriptions of its own, so that
// it can run while this one appends.
func (w *Writer) newMerger() *Writer {
	merger := &Writer{env: w.env, options: w.options, log: w.log}
	for _, t := range w.targets {
		merger.targets = append(merger.targets, &target{name: t.name, appendOnly: t.appendOnly, queue: t.queue})
	}
	merger.main = merger.targets[0]
	return merger
}

// MergeSchedule covers the table and its history table. It is safe for concurrent use.
func (w *Writer) MergeSchedule() (earliest MergeSchedule) {
	now := time.Now()
	earliest.MergedBefore = now
	for _, t := range w.targets {
		schedule := t.queue.schedule(now, w.options.MergeInterval)
		if !schedule.Due.IsZero() && schedule.MergedBefore.Before(earliest.MergedBefore) {
			earliest.MergedBefore = schedule.MergedBefore
		}
		earliest.Due = earlierKnown(earliest.Due, schedule.Due)
		earliest.OldestWaiting = earlierKnown(earliest.OldestWaiting, schedule.OldestWaiting)
		earliest.Pause = max(earliest.Pause, schedule.Pause)
	}
	return earliest
}

// MergeDue runs the scheduled merges that are due. One call of it or of MergeAll may run beside Apply.
func (w *Writer) MergeDue(ctx context.Context) error {
	for _, t := range w.merger.targets {
		now := time.Now()
		due := t.queue.schedule(now, w.options.MergeInterval).Due
		if due.IsZero() || due.After(now) {
			continue
		}
		if err := w.runMerger(ctx, t, stream.LastTick(now, w.options.MergeInterval)); err != nil {
			return err
		}
	}
	return nil
}

// MergeAll merges whatever waits, whichever instance appended it. It does nothing for a table that was never streamed.
func (w *Writer) MergeAll(ctx context.Context) error {
	for _, t := range w.merger.targets {
		if !w.mayHaveChanges(t) {
			continue
		}
		if err := w.runMerger(ctx, t, time.Time{}); err != nil {
			return err
		}
	}
	return nil
}

// runMerger has the merger merge one of its targets. It also puts the table into the configured write mode,
// so that a table without events is switched too.
func (w *Writer) runMerger(ctx context.Context, t *target, tick time.Time) error {
	merger := w.merger
	if t.queue.isUnknown() || t.table.Streaming != schemaevo.Streamed {
		t.freshness = undescribed
	}
	return merger.startOverOnRace(func() error {
		before := t.table
		if err := merger.describe(ctx, t); err != nil {
			return err
		}
		// An append may not notice that the table was changed, or even dropped.
		isMissing := t.table.ID == ""
		hasChanged := before.Name != "" && !t.table.Equal(before)
		if isMissing || hasChanged {
			w.invalidated.Store(true)
		}
		if err := merger.reconcileStream(ctx, t); err != nil {
			return err
		}
		merged, err := merger.merge(ctx, t, tick)
		if err != nil {
			return err
		}
		if merged > 0 && t == merger.main {
			if err := merger.forgetOldDeletes(ctx); err != nil {
				return err
			}
		}
		return merger.switchMode(ctx, t)
	})
}

// merge merges the described table, and returns how many changes it took.
func (w *Writer) merge(ctx context.Context, t *target, tick time.Time) (merged int64, err error) {
	started := time.Now()
	err = w.retry(ctx, fmt.Sprintf("merge the changes of table %q", t.name), func() error {
		return w.env.withLock(ctx, t.name, rowsLock, func() error {
			t.queue.beginMerge()
			result, err := w.callMerge(ctx, t.table, tick)
			t.queue.endMerge(result, err)
			w.count(func(m *metrics.Table) {
				m.Requests += result.Requests
				m.BytesBilled += result.BytesBilled
			})
			merged = result.Merged
			return err
		})
	})
	if errors.Is(err, destinations.ErrTableChanged) || ctx.Err() != nil {
		return 0, err
	}
	if err != nil {
		return 0, fmt.Errorf("%w; %w in %q until the cause is removed", err, errNotMerged, t.name+destinations.ChangesSuffix)
	}
	if merged > 0 {
		w.reportMerge(t, merged, time.Since(started))
	}
	return merged, nil
}

func (w *Writer) callMerge(ctx context.Context, table schemaevo.Table, tick time.Time) (stream.MergeResult, error) {
	if table.Streaming == schemaevo.NeverStreamed {
		return stream.MergeResult{}, nil
	}
	streamer, err := w.env.streamer(table.Name)
	if err != nil {
		return stream.MergeResult{}, err
	}
	return streamer.Merge(ctx, table, tick)
}

func (w *Writer) reportMerge(t *target, merged int64, took time.Duration) {
	w.env.Log.Debug("merged", zap.String("table", t.name), zap.Int64("changes", merged), zap.Duration("took", took))
	if t != w.main {
		return
	}
	w.count(func(m *metrics.Table) {
		m.Merges++
		m.LastMerge = time.Now().UTC()
	})
}

// earlierKnown returns the earlier of two times. A zero time is unknown, and is ignored.
func earlierKnown(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
