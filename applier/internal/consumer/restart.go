package consumer

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/kafkaconn"
)

// needsRestart reports whether the table must pass the gate before it is written again. It needs Consumer.mu.
func (t *table) needsRestart() bool {
	cannotGoOn := func(p *partition) bool {
		isFromBeforeRebuild := p.checkpoint.Rebuild < t.instructions.requests.Rebuild.Number
		return p.state == partitionStopped || isFromBeforeRebuild && p.state != partitionLeaving
	}
	return t.instructions.nextOptions != nil || slices.ContainsFunc(t.partitions, cannotGoOn)
}

// graceWithin is how long the table's work may continue before it is cancelled. A restart gets no time, because
// it can be repeated and may be waiting for another member. It needs Consumer.mu.
func (t *table) graceWithin(limit time.Duration) time.Duration {
	if t.state == tableRestarting {
		return 0
	}
	return limit
}

// startRestart stops the table and gives it a new writer. The function that it returns runs the checks of a start,
// and then has the partitions fetched from the group's commits. It needs c.mu.
func (c *Consumer) startRestart(t *table) (restart func()) {
	c.stopPartitions(t)
	t.options = t.wantedOptions()
	t.instructions.nextOptions = nil
	t.writer = c.opts.NewWriter(t.options)
	t.writer.Invalidate()
	loss := t.loss
	t.loss = nil

	options := t.options
	partitions := slices.DeleteFunc(slices.Clone(t.partitions), func(p *partition) bool { return p.state == partitionLeaving })
	if len(partitions) == 0 {
		return func() {}
	}
	var assigned []kafkaconn.TopicPartition
	for _, p := range partitions {
		assigned = append(assigned, p.TopicPartition)
	}
	w := c.beginWork(t, partitions)
	return func() {
		c.commitOnce(w.ctx)
		found, err := c.opts.Gate.Restart(w.ctx, options, assigned)
		if err == nil {
			err = loss
		}
		c.failTable(w.ctx, t, err)
		if err == nil {
			c.goOn(partitions, found)
			c.opts.Log.Info("the table goes on", zap.String("table", t.name))
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		t.endWork()
	}
}

// goOn has the client fetch stopped partitions from where the gate said.
func (c *Consumer) goOn(partitions []*partition, found resumptions) {
	c.commitMu.Lock() // a commit in progress must not be taken for that of the new offset
	defer c.commitMu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range partitions {
		p.resume(found[p.TopicPartition])
		p.state = p.state.after(tableRestarted)
	}
	c.interruptPoll()
	signal(c.commitDue)
	c.opts.OnAssigned()
}
