package consumer

import (
	"context"
	"time"

	"tailrace/config"
	"tailrace/internal/metrics"
)

// mergeFacts reports whether this instance is to start a merge, and when. It starts none while one is running,
// or once it owns no partition of the table. It needs Consumer.mu.
func (t *table) mergeFacts() (awaitsMerge bool, untilMerge time.Duration) {
	if t.cancelMerge != nil || len(t.partitions) == 0 {
		return false, 0
	}
	due := t.writer.MergeSchedule().Due
	return !due.IsZero(), time.Until(due)
}

// startMerge gives the merge a goroutine of its own, so that appends do not wait for it. It holds no
// partition, since any instance may merge. It needs c.mu.
func (c *Consumer) startMerge(t *table) (start func()) {
	ctx, cancel := context.WithCancel(c.alive)
	t.cancelMerge = cancel
	c.advanceWatermark(t) // this notes what the merge will cover, even of partitions that have only just come
	writer := t.writer
	return func() {
		c.workers.Go(func() {
			defer cancel()
			c.failTable(ctx, t, writer.MergeDue(ctx))
			c.mu.Lock()
			defer c.mu.Unlock()
			t.cancelMerge = nil
			c.advanceWatermark(t)
			signal(t.wake)
		})
	}
}

// abandonMerge cancels a running merge, which could take longer than a shutdown may. The changes stay for
// the next merge. It needs Consumer.mu.
func (t *table) abandonMerge() {
	if t.cancelMerge != nil {
		t.cancelMerge()
	}
}

// streamStatus needs Consumer.mu.
func (t *table) streamStatus(now time.Time) *metrics.Stream {
	if t.options.WriteMode != config.WriteStream || len(t.partitions) == 0 {
		return nil
	}
	schedule := t.writer.MergeSchedule()
	status := &metrics.Stream{
		MergeIntervalSeconds: t.options.MergeInterval.Seconds(),
		MergePauseSeconds:    schedule.Pause.Seconds(),
		NextMerge:            schedule.Due.UTC(),
	}
	if !schedule.OldestWaiting.IsZero() {
		status.MergeLagSeconds = max(now.Sub(schedule.OldestWaiting), 0).Seconds()
	}
	return status
}
