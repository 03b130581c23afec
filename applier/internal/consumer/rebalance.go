package consumer

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"tailrace/internal/kafkaconn"
)

// revokeGrace, with the commit after it, stays well inside the 60 s that a rebalance may take.
const revokeGrace = 20 * time.Second

// Joined is called after each rebalance, even for a member that gets no partition.
func (c *Consumer) Joined(context.Context, *kgo.Client, map[string][]int32) {
	c.noteMembership(joinSucceeded)
}

// Assigned takes on partitions with their checkpoints. The client fetches none of them before it returns.
func (c *Consumer) Assigned(ctx context.Context, _ *kgo.Client, offsets *kmsg.OffsetFetchResponse) error {
	topics := offsets.Groups[0].Topics
	admitted, err := c.admit(ctx, topics)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := map[string][]int32{}
	for _, topic := range topics {
		for _, commit := range topic.Partitions {
			id := kafkaconn.TopicPartition{Topic: topic.Topic, Partition: commit.Partition}
			if c.partitions[id] != nil {
				continue
			}
			p, err := newPartition(id, commit, admitted.Resumptions)
			if err != nil {
				c.fail(err)
				return err
			}
			p.table = c.tableOf(id.Topic)
			p.table.partitions = append(p.table.partitions, p)
			if p.checkpoint.Through.Unmerged {
				p.table.writer.NoteStreamed()
			}
			p.table.writer.Invalidate() // the partition's last owner may have changed the table
			if slices.Contains(admitted.Deferred, id.Topic) {
				c.stopFetching(p)
			}
			signal(p.table.wake)
			c.partitions[id] = p
			if p.commit == commitDue {
				signal(c.commitDue)
			}
			taken[id.Topic] = append(taken[id.Topic], id.Partition)
		}
	}
	c.applyBackpressure()
	c.opts.OnAssigned()
	c.opts.Log.Info("partitions assigned", zap.Any("partitions", taken))
	return nil
}

// Revoked lets writes in progress finish, and commits them. What was only queued, the next owner reads again.
func (c *Consumer) Revoked(ctx context.Context, _ *kgo.Client, ids map[string][]int32) {
	leaving := c.stopWrites(ids, revokeGrace)
	if len(leaving) == 0 {
		return
	}
	c.commitOnce(ctx)
	c.release(leaving)
	c.opts.Log.Info("partitions revoked", zap.Any("partitions", ids))
}

// Lost commits nothing, since the partitions may have another owner by now. A cancelled write can
// still land, which the ordering rule makes harmless. It is also called after each failure to join.
func (c *Consumer) Lost(_ context.Context, _ *kgo.Client, ids map[string][]int32) {
	c.noteMembership(sessionFailed)
	leaving := c.stopWrites(ids, 0)
	if len(leaving) == 0 {
		return
	}
	c.release(leaving)
	c.opts.Log.Warn("partitions lost", zap.Any("partitions", ids))
}

// stopWrites starts no new write for these partitions, and waits for those in progress. It cancels
// them after the grace period.
func (c *Consumer) stopWrites(ids map[string][]int32, grace time.Duration) (leaving []*partition) {
	var inProgress []*work
	c.mu.Lock()
	for topic, numbers := range ids {
		for _, number := range numbers {
			p := c.partitions[kafkaconn.TopicPartition{Topic: topic, Partition: number}]
			if p == nil {
				continue
			}
			p.state = p.state.after(takenAway)
			p.dropWaitingReplay()
			leaving = append(leaving, p)
			if w := p.table.work; w != nil && slices.Contains(w.partitions, p) {
				inProgress = append(inProgress, w)
				defer time.AfterFunc(p.table.graceWithin(grace), w.cancel).Stop()
			}
		}
	}
	c.mu.Unlock()

	for _, w := range inProgress {
		<-w.done
	}
	return leaving
}

// release forgets the partitions, and frees their share of the buffer.
func (c *Consumer) release(leaving []*partition) {
	c.commitMu.Lock()
	defer c.commitMu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := map[string][]int32{}
	for _, p := range leaving {
		for _, b := range p.queue {
			c.hold(p.table, -b.Bytes)
		}
		delete(c.partitions, p.TopicPartition)
		p.table.partitions = slices.DeleteFunc(p.table.partitions, func(q *partition) bool { return q == p })
		ids[p.Topic] = append(ids[p.Topic], p.Partition)
		if len(p.table.partitions) == 0 { // the next owner tries for itself
			p.table.failure = nil
			p.table.loss = nil
		}
	}
	c.client.ResumeFetchPartitions(ids) // a pause would outlive the assignment
	c.applyBackpressure()
}
