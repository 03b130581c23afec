package consumer

import (
	"context"
	"time"

	"tailrace/applier/internal/events"
)

// maxPollRecords bounds how long one poll holds off a rebalance. Heavy records are taken fewer at a time.
// A usual fetch fits in one poll. That matters because the client starts no new fetch until the last one is polled whole.
const maxPollRecords = 4000

// buffer counts the bytes of the records that the process holds, waiting or being written.
type buffer struct {
	// limit is TAILRACE_BUFFER_BYTES.
	limit, held int64
	// heaviestRecord is the most that a record of the last poll counted for.
	heaviestRecord int64
}

// isFullFor reports whether a table must stop fetching. The last quarter of the buffer is shared out
// equally, so that a stalled table cannot keep the others from flowing.
func (b buffer) isFullFor(heldByTable int64, tables int) bool {
	lastQuarter := b.limit / 4
	inLastQuarter := b.held >= 3*lastQuarter
	return b.held >= b.limit || inLastQuarter && heldByTable > lastQuarter/int64(tables)
}

// bytesPerWrite is the size at which a write takes no further batch. It leaves room for the next to fill.
func (b buffer) bytesPerWrite() int64 { return b.limit / 3 }

// bytesPerFetch is the size of a fetch. Two lie beside the buffer: one is being packed, and the next one arrives.
func (b buffer) bytesPerFetch() int64 { return min(b.limit/32, 16<<20) }

// hold counts bytes into the buffer, or out of it if they are negative. It needs c.mu.
func (c *Consumer) hold(t *table, bytes int64) {
	t.heldBytes += bytes
	c.buffer.held += bytes
}

// releaseQueue drops the partition's unwritten records. No write may be using them. It needs c.mu.
func (c *Consumer) releaseQueue(p *partition) {
	if len(p.queue) > 0 {
		p.behindSince = p.queue[0].oldestTime()
	}
	for _, b := range p.queue {
		c.hold(p.table, -b.Bytes)
	}
	p.queue = nil
	p.packer.release()
}

// isFull reports whether the table has used up its share of the buffer. It needs c.mu.
func (c *Consumer) isFull(t *table) bool { return c.buffer.isFullFor(t.heldBytes, len(c.tables)) }

// allFull reports whether there are partitions, and none of them may fetch. It needs c.mu.
func (c *Consumer) allFull() bool {
	for _, t := range c.tables {
		if len(t.partitions) > 0 && !c.isFull(t) {
			return false
		}
	}
	return len(c.partitions) > 0
}

// applyBackpressure pauses the partitions of the tables that are full, and resumes the others. If all
// are full the poll loop waits instead, because a pause throws away what the client has already
// fetched. It needs c.mu.
func (c *Consumer) applyBackpressure() {
	// A full table writes at once, without waiting for its flush interval, or drops what waits at a barrier.
	for _, t := range c.tables {
		canFreeMemory := t.state == tableFilling || t.state == tableWaiting && t.heldBytes > 0
		if canFreeMemory && c.isFull(t) {
			signal(t.wake)
		}
	}
	if c.allFull() {
		return
	}
	signal(c.hasRoom)

	toPause := map[string][]int32{}
	toResume := map[string][]int32{}
	for _, p := range c.partitions {
		event := bufferHasRoom
		if c.isFull(p.table) {
			event = bufferFull
		}
		before := p.state
		p.state = before.after(event)
		switch p.state {
		case before: // no change
		case partitionPaused:
			toPause[p.Topic] = append(toPause[p.Topic], p.Partition)
		case partitionFetching:
			toResume[p.Topic] = append(toResume[p.Topic], p.Partition)
		}
	}
	if len(toPause) > 0 {
		c.client.PauseFetchPartitions(toPause)
	}
	if len(toResume) > 0 {
		c.client.ResumeFetchPartitions(toResume)
	}
}

// awaitRoom returns when the next poll may start. It reports false if ctx ends first.
func (c *Consumer) awaitRoom(ctx context.Context) bool {
	for ctx.Err() == nil {
		c.mu.Lock()
		full := c.allFull()
		delay := c.untilNextPoll()
		c.mu.Unlock()
		if !full && delay == 0 {
			return true
		}
		var due <-chan time.Time
		if delay > 0 {
			due = time.After(delay)
		}
		select {
		case <-c.hasRoom:
		case <-due:
		case <-ctx.Done():
		}
	}
	return false
}

// pollLimit keeps one poll from using up the share of the buffer that is kept for the other tables.
func (c *Consumer) pollLimit() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	heaviest := max(c.buffer.heaviestRecord, events.RecordOverhead)
	for _, t := range c.tables {
		heaviest = max(heaviest, int64(t.writer.Width())*events.ColumnOverhead)
	}
	fitting := c.buffer.limit / 16 / heaviest
	return int(min(max(fitting, 1), maxPollRecords))
}
