package consumer

import "time"

// Kafka delivers a backlog faster than any destination takes it, so it would always fill the buffer. But the large
// writes that follow help PostgreSQL only while its writes are slow. So once a table has enough queued for a write,
// the poll loop slows down. A quick write ends before much more has come, and a slow one finds the buffer full.
//
// The poll loop waits, and does not pause the table, because a pause throws away what the client has fetched.

// fillTime is how long the slowed poll loop takes to collect a table's largest write.
// A destination whose writes take that long is not slowed.
const fillTime = time.Second

// isEnoughForWrite reports whether a quick destination would gain little from a larger write.
// A quarter of the largest write is some thousands of rows, with the default buffer.
func (b buffer) isEnoughForWrite(queued int64) bool { return queued >= b.bytesPerWrite()/4 }

// pollDelay is how long the next poll waits for a table that has collected so many bytes in so much time.
func (b buffer) pollDelay(queued int64, age time.Duration) time.Duration {
	if !b.isEnoughForWrite(queued) {
		return 0
	}
	share := float64(queued) / float64(b.bytesPerWrite())
	return max(time.Duration(share*float64(fillTime))-age, 0)
}

// untilNextPoll is the longest delay that a table asks for. It needs c.mu.
func (c *Consumer) untilNextPoll() (delay time.Duration) {
	for _, t := range c.tables {
		if c.hasEnoughQueued(t) && !c.isFull(t) { // a full table is paused, and gets nothing from a poll
			bytes, age := t.unstarted()
			delay = max(delay, c.buffer.pollDelay(bytes, age))
		}
	}
	return delay
}

// takesSmallWrites reports whether a row costs hardly more in a small write than in a large one. The columnar
// destinations scan the table for each write, and a user who chose a flush interval wants few writes.
func (c *Consumer) takesSmallWrites(t *table) bool {
	return c.opts.Config.Destination == "postgres" && c.flushesEarly(t)
}

// hasEnoughQueued reports whether the table should write as soon as it can. It needs c.mu.
func (c *Consumer) hasEnoughQueued(t *table) bool {
	if !c.buffer.isEnoughForWrite(t.heldBytes) || !c.takesSmallWrites(t) {
		return false
	}
	bytes, _ := t.unstarted()
	return c.buffer.isEnoughForWrite(bytes)
}

// unstarted returns the size of the batches that are not being written, and the age of the oldest.
func (t *table) unstarted() (bytes int64, age time.Duration) {
	for _, p := range t.partitions {
		for _, b := range p.unstartedBatches() {
			bytes += b.Bytes
			age = max(age, time.Since(b.opened))
		}
	}
	return bytes, age
}
