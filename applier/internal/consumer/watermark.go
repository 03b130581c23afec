package consumer

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
	"tailrace/internal/watermark"
)

// WatchWatermark moves the watermarks of the member's partitions on until ctx ends. While Kafka does not
// answer they stand still, and WatchGroup deals with the error.
func (c *Consumer) WatchWatermark(ctx context.Context) {
	for ctx.Err() == nil {
		interval := time.After(max(c.opts.Config.WatermarkMargin, awaitingInterval))
		c.followHeads(ctx)
		select {
		case <-ctx.Done():
		case <-interval:
		}
	}
}

// trailingPartition is one whose log has come further than its watermark.
type trailingPartition struct {
	*partition
	head watermark.Head
	// resumesThen tells whether the partition has started afresh since.
	resumesThen int
}

// followHeads learns how far each log has come, waits out the margin, and notes the ends that the partitions
// must reach to be complete that far. It returns at once if no partition trails its log.
func (c *Consumer) followHeads(ctx context.Context) {
	trailing := c.findTrailing(ctx)
	if len(trailing) == 0 {
		return
	}
	before := c.listEndsOf(ctx, trailing)
	if retry.Sleep(ctx, c.opts.Config.WatermarkMargin) != nil {
		return
	}
	after := c.listEndsOf(ctx, trailing)

	c.mu.Lock()
	defer c.mu.Unlock()
	tables := map[*table]bool{}
	for _, p := range trailing {
		end, isListed := endUnderOneLeader(p.TopicPartition, before, after)
		if isListed && p.resumes == p.resumesThen {
			p.tracker.Expect(p.head, end)
			tables[p.table] = true
		}
	}
	for t := range tables {
		c.advanceWatermark(t)
	}
}

func (c *Consumer) findTrailing(ctx context.Context) (trailing []trailingPartition) {
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AttemptTimeout)
	defer cancel()
	commits, err := c.Commits(ctx)
	if err != nil {
		return nil
	}
	heads := watermark.HeadsOf(commits.Watermarks)

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.partitions {
		head := heads.For(p.Topic)
		if p.movesWatermark() && p.checkpoint.Trails(head) {
			trailing = append(trailing, trailingPartition{partition: p, head: head, resumesThen: p.resumes})
		}
	}
	return trailing
}

// listEndsOf lists high watermarks, since an open transaction may hold earlier changes. Any partition may be missing.
func (c *Consumer) listEndsOf(ctx context.Context, partitions []trailingPartition) kadm.ListedOffsets {
	topics := make([]string, len(partitions))
	for i, p := range partitions {
		topics[i] = p.Topic
	}
	slices.Sort(topics)
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AttemptTimeout)
	defer cancel()
	ends, _ := c.admin().ListEndOffsets(ctx, slices.Compact(topics)...) // the brokers that did answer still count
	return ends
}

// endUnderOneLeader returns the later end, if the partition had the same leader at both listings. After an
// election the connector may still be sending its records again, so the margin does not count.
func endUnderOneLeader(id kafkaconn.TopicPartition, before, after kadm.ListedOffsets) (end int64, isListed bool) {
	first, hasFirst := before.Lookup(id.Topic, id.Partition)
	last, hasLast := after.Lookup(id.Topic, id.Partition)
	isListed = hasFirst && hasLast && first.Err == nil && last.Err == nil && last.Offset >= 0
	return last.Offset, isListed && first.LeaderEpoch == last.LeaderEpoch
}

// movesWatermark is false for a partition whose table may get a new writer, which knows nothing of its
// waiting changes. It needs Consumer.mu.
func (p *partition) movesWatermark() bool {
	return p.state != partitionStopped && p.state != partitionLeaving
}

// advanceWatermark claims what the table's writes and merges allow. It needs c.mu.
func (c *Consumer) advanceWatermark(t *table) {
	schedule := t.writer.MergeSchedule()
	progress := watermark.Progress{Now: time.Now(), Unmerged: !schedule.Due.IsZero(), MergedBefore: schedule.MergedBefore}
	for _, p := range t.partitions {
		if p.movesWatermark() {
			progress.Next = p.next.Offset
			c.setWatermark(p, p.tracker.Advance(p.checkpoint.Partition, progress))
		}
	}
}

// setWatermark has even an idle partition commit its offset again, if a time has moved. It needs c.mu.
func (c *Consumer) setWatermark(p *partition, through watermark.Through) {
	before := p.checkpoint.Through
	p.checkpoint.Through = through
	if through.Live != before.Live || through.Complete != before.Complete {
		p.commit = commitDue
		signal(c.commitDue)
	}
}

// awaitsPartitions reports whether the member may yet be given a partition whose watermark it could move.
// A run that has nothing to read would otherwise end before it has joined.
func (c *Consumer) awaitsPartitions(commits *GroupCommits) bool {
	heads := watermark.HeadsOf(commits.Watermarks)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isSettled() {
		return false
	}
	for _, table := range c.opts.CatchUp.Tables {
		if t := c.tables[table.Ref]; t != nil && len(t.partitions) > 0 {
			continue
		}
		for _, topic := range table.Topics {
			known := watermark.Of(commits.Watermarks, map[string]int32{topic: int32(len(commits.Offsets[topic]))})
			head := heads.For(topic)
			if head.Time > 0 && !heads.IsInSnapshot(topic) && known.CompleteThrough.UnixMicro() < head.Time {
				return true
			}
		}
	}
	return false
}

// finishWatermark takes the watermarks as far as a run that has caught up can. Records that came during the
// margin get one more margin to be written.
func (c *Consumer) finishWatermark(ctx context.Context) {
	c.followHeads(ctx)
	ctx, cancel := context.WithTimeout(ctx, c.opts.Config.WatermarkMargin)
	defer cancel()
	for c.expectsWrites() && ctx.Err() == nil {
		_ = retry.Sleep(ctx, awaitingInterval) // its error is that of ctx
	}
}

func (c *Consumer) expectsWrites() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.partitions {
		if p.movesWatermark() && p.tracker.IsExpecting() {
			return true
		}
	}
	return false
}
