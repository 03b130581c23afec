package consumer

import (
	"context"

	"go.uber.org/zap"

	"tailrace/internal/kafkaconn"
)

// failTable deals with a permanent error of one table, unless it may only be the result of ctx having ended.
// It stops the table or the whole consumer. It does I/O, so it must not have c.mu.
func (c *Consumer) failTable(ctx context.Context, t *table, failure error) {
	if failure == nil || ctx.Err() != nil {
		return
	}
	log := c.opts.Log.With(zap.String("table", t.name), zap.Error(failure))
	// Another member may have begun a rebuild that this one has not heard of yet.
	if c.hasNewInstructions(ctx, t) {
		log.Info("the table's work was overtaken by a request or by new options")
		return
	}
	if !c.opts.Config.StopFailedTable {
		c.fail(failure)
		return
	}
	if err := c.opts.SharedFault(ctx, failure); err != nil {
		c.failUnlessDone(ctx, err)
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if t.instructions.areNew() {
		return // a request came during the probe, and asks for another try
	}
	log.Error("the table has stopped, and the others go on; once the cause is removed, run `tailrace table resume`")
	t.failure = failure
	signal(t.wake)
}

func (c *Consumer) hasNewInstructions(ctx context.Context, t *table) bool {
	c.refreshRequests(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	return t.instructions.areNew()
}

// stopPartitions leaves the table's partitions at what has been written, and frees their memory. Only the
// table's worker calls it, between writes. It needs c.mu.
func (c *Consumer) stopPartitions(t *table) {
	for _, p := range t.partitions {
		c.stopFetching(p)
		c.releaseQueue(p)
		p.dropWaitingReplay()
	}
	clear(t.orders)
	t.abandonMerge()
	c.applyBackpressure()
	signal(c.commitDue)
}

// stopFetching lets no more of the partition's records in until its table has been restarted. It needs c.mu.
func (c *Consumer) stopFetching(p *partition) {
	p.state = p.state.after(tableHalted)
	c.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Partition}})
}

// noteLoss deals with a partition whose next record is gone. It returns the error if that stops the consumer.
// Otherwise the table is restarted, since the gate names the gap and its remedies.
func (c *Consumer) noteLoss(id kafkaconn.TopicPartition, loss error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.partitions[id]
	willPassGate := p != nil && (p.state == partitionStopped || p.state == partitionRewinding)
	switch {
	case willPassGate: // the error is about an offset that the client is yet to be moved from
		return nil
	case p == nil || !c.opts.Config.StopFailedTable:
		return loss
	}
	c.stopFetching(p)
	p.table.loss = loss
	signal(p.table.wake)
	return nil
}
