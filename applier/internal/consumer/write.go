package consumer

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
)

// startWrite takes the oldest batch of the waiting partitions, as many as one write has room for, and
// returns that write. The next batches fill while it runs. It needs c.mu.
func (c *Consumer) startWrite(t *table, writable []*partition) (write func()) {
	var partitions []*partition
	var batches []*events.Batch
	room := c.buffer.bytesPerWrite()
	for _, p := range writable {
		c.splitAtBarrier(p)
		b := p.queue[0]
		b.sealed = true
		b.Before = p.checkpoint
		b.MaxColumns = c.maxColumns(b)
		partitions = append(partitions, p)
		batches = append(batches, &b.Batch)
		room -= b.Bytes
		if room <= 0 {
			break
		}
	}
	for _, p := range t.partitions {
		// Records may have come before the table had a copy of its decoder. This precedes beginWork,
		// so that it covers the batches of this write too.
		c.decodeAhead(p)
	}
	w := c.beginWork(t, partitions)
	signal(c.hasRoom) // the poll loop may have slowed down for these batches
	return func() { c.write(t, w, batches) }
}

// write takes one batch for each of the work's partitions.
func (c *Consumer) write(t *table, w *work, batches []*events.Batch) {
	started := time.Now()
	err := c.apply(w.ctx, t, batches)
	if halt, isHalt := errors.AsType[*tablewriter.HaltError](err); isHalt {
		err = c.writeUpTo(w.ctx, halt, w.partitions[slices.Index(batches, halt.Batch)])
	}
	if errors.Is(err, events.ErrTooWide) {
		c.fetchAgain(t)
	} else {
		// A write that was cancelled for a rebalance or a request leaves its batches queued.
		c.failTable(w.ctx, t, err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	defer t.endWork()
	t.lastWriteTook = time.Since(started)
	if err != nil {
		return
	}
	for i, p := range w.partitions {
		p.advance(batches[i])
		c.hold(t, -batches[i].Bytes)
		p.queue = slices.Delete(p.queue, 0, 1)
		if len(p.queue) == 0 {
			p.packer.release()
		}
	}
	// A partition that is still empty gets its start committed. Otherwise retention could take its
	// first events while the process is down, and its offset would not be out of range.
	for _, p := range t.partitions {
		if p.commit == neverCommitted {
			p.commit = commitDue
		}
	}
	c.advanceWatermark(t)
	c.watchBacklog(t, batches)
	c.applyBackpressure()
	signal(c.commitDue)
}

func (c *Consumer) apply(ctx context.Context, t *table, batches []*events.Batch) error {
	_, err := t.writer.Apply(ctx, tablewriter.Request{Batches: batches, DeadLetter: c.deadLetter})
	return err
}

// writeUpTo writes what precedes the bad event in its partition. The committed offset is then that
// event's own, and an operator who steps over it skips nothing else. It returns the error to stop with.
func (c *Consumer) writeUpTo(ctx context.Context, halt *tablewriter.HaltError, p *partition) error {
	if halt.Index == 0 {
		return halt
	}
	preceding := *halt.Batch
	preceding.Records = preceding.Records[:halt.Index]
	err := c.apply(ctx, p.table, []*events.Batch{&preceding})
	if earlier, isHalt := errors.AsType[*tablewriter.HaltError](err); isHalt {
		return c.writeUpTo(ctx, earlier, p)
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p.advance(&preceding)
	return halt
}

func (c *Consumer) deadLetter(ctx context.Context, letters []dlq.Letter) error {
	err := c.opts.Kafka.Do(ctx, "dead-letter bad events", func(ctx context.Context) error { return c.opts.DeadLetter(ctx, letters) })
	if err != nil {
		return err
	}
	first := letters[0]
	c.opts.Log.Warn("dead-lettered", zap.Int("events", len(letters)), zap.String("table", first.Table), zap.String("to", c.opts.Config.DLQTopic),
		zap.String("first", kafkaconn.DescribeRecord(first.Original)), zap.String("reason", string(first.Reason)), zap.Error(first.Cause))
	return nil
}
