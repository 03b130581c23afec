package consumer

// decodeAhead has the partition's waiting records decoded on other cores, so that its table's worker only
// has to cast, fold and write them. It needs c.mu.
func (c *Consumer) decodeAhead(p *partition) {
	for _, b := range p.unstartedBatches() {
		if p.table.writer.Width() > c.maxColumns(b) {
			return // the batch will be fetched again
		}
		for _, job := range p.table.writer.DecodeAhead(&b.Batch) {
			c.workers.Go(job)
		}
	}
}
