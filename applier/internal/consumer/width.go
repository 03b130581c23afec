package consumer

import "go.uber.org/zap"

// maxColumns is how many columns the batch's rows may turn out to have. The batch may outgrow its counted size,
// so that a few new columns cost no second fetch. It needs c.mu.
func (c *Consumer) maxColumns(b *queuedBatch) int {
	spareBytes := c.buffer.limit / 8
	partitionsShare := spareBytes / int64(max(len(c.partitions), 1))
	return b.ColumnsWithin(b.Bytes/2 + partitionsShare)
}

// fetchAgain drops a table's queued records, because their rows have more columns than the buffer counted.
// At their true size, the records could fill the buffer many times over and stop the other tables.
// The table's worker calls it, without c.mu.
func (c *Consumer) fetchAgain(t *table) {
	c.opts.Log.Info("the table's rows are wider than expected, so its waiting records are fetched again in smaller batches",
		zap.String("table", t.name), zap.Int("columns", t.writer.Width()))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range t.partitions {
		if len(p.queue) > 0 && p.state != partitionLeaving {
			c.dropQueue(p) // the worker's next transition has it rewound
		}
	}
	c.applyBackpressure()
}
