package consumer

// Leads reports whether this member owns the group's first partition. That picks one member for work
// that is the whole group's. Around a rebalance there may be none, or two.
func (c *Consumer) Leads() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, table := range c.overview.tables {
		for _, p := range table.partitions {
			if p.Partition >= 0 {
				return c.partitions[p.TopicPartition] != nil
			}
		}
	}
	return false
}
