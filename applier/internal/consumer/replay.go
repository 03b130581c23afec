package consumer

import (
	"context"

	"tailrace/applier/internal/replay"
	"tailrace/internal/kafkaconn"
)

// replayTask is a replay that waits for its table's worker, or is being run by it.
type replayTask struct {
	partition *partition
	run       func(context.Context, replay.Progress)
	// ended receives once: nil, or replay.ErrPartitionMoved.
	ended chan error
}

// ownedPartition implements replay.Scheduler.
type ownedPartition struct {
	consumer  *Consumer
	partition *partition
}

// Owned returns the partitions that the member has, and has neither stopped nor is giving up. A table has room for one waiting
// replay, so one goroutine at a time may use them.
func (c *Consumer) Owned() map[kafkaconn.TopicPartition]replay.Partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	owned := map[kafkaconn.TopicPartition]replay.Partition{}
	for id, p := range c.partitions {
		if p.takesReplays() {
			owned[id] = replay.Partition{NextOffset: p.next.Offset, Scheduler: ownedPartition{consumer: c, partition: p}}
		}
	}
	return owned
}

func (p *partition) takesReplays() bool {
	return p.state != partitionLeaving && p.state != partitionStopped
}

func (o ownedPartition) BetweenWrites(ctx context.Context, run func(context.Context, replay.Progress)) error {
	task := &replayTask{partition: o.partition, run: run, ended: make(chan error, 1)}
	o.consumer.scheduleReplay(task)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-task.ended:
		return err
	}
}

func (c *Consumer) scheduleReplay(task *replayTask) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := task.partition
	if !p.takesReplays() {
		task.ended <- replay.ErrPartitionMoved
		return
	}
	p.table.waitingReplay = task
	signal(p.table.wake)
}

// dropWaitingReplay ends a replay that waits for the partition, which is leaving or stopped. It needs c.mu.
func (p *partition) dropWaitingReplay() {
	task := p.table.waitingReplay
	if task != nil && task.partition == p {
		p.table.waitingReplay = nil
		task.ended <- replay.ErrPartitionMoved
	}
}

// startReplay returns the running of the table's waiting replay. It needs c.mu.
func (c *Consumer) startReplay(t *table) (run func()) {
	task := t.waitingReplay
	t.waitingReplay = nil
	progress := replay.Progress{NextOffset: task.partition.next.Offset, Checkpoint: task.partition.checkpoint}
	w := c.beginWork(t, []*partition{task.partition})
	return func() {
		task.run(w.ctx, progress)
		if w.ctx.Err() != nil {
			task.ended <- replay.ErrPartitionMoved
		} else {
			task.ended <- nil
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		t.endWork()
	}
}
