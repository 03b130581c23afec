package consumer

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/barrier"
	"tailrace/applier/internal/events"
)

// relistInterval is how often a barrier that holds records back is listed anew. Instances that listed
// it at different times may disagree on its offsets, and so wait for each other.
const relistInterval = 10 * time.Second

// topicOrder orders the writes of one topic's partitions. Consumer.mu guards it, but for the finder,
// which only the table's worker uses.
type topicOrder struct {
	topic  string
	finder barrier.Finder
	limits barrier.Limits

	// partitions was counted after countedPoll. limits has all barriers for what came up to confirmedPoll.
	partitions                 int32
	countedPoll, confirmedPoll uint64

	wait barrierWait
}

// barrierWait is a topic's wait at one barrier. It is zero while no partition of this member waits.
type barrierWait struct {
	relistAt time.Time
	relisted int
}

func (o *topicOrder) isWaiting() bool { return !o.wait.relistAt.IsZero() }

func (o *topicOrder) isRelistDue() bool { return o.isWaiting() && !time.Now().Before(o.wait.relistAt) }

// advance reports whether the partition's progress has passed a barrier.
func (o *topicOrder) advance(partition int32, offset int64) (passed bool) {
	passed = o.limits.Advance(partition, offset)
	if passed {
		o.wait = barrierWait{}
	}
	return passed
}

// order is nil for an append-only table, where the order of writes does not matter, and before the topic's first record.
func (p *partition) order() *topicOrder { return p.table.orders[p.Topic] }

// trackOrder is called when records of the partition have come. It needs c.mu.
func (c *Consumer) trackOrder(p *partition) {
	if p.table.options.Append {
		return
	}
	if p.order() == nil {
		p.table.orders[p.Topic] = &topicOrder{topic: p.Topic, finder: c.opts.Topics.NewFinder(p.Topic)}
	}
	// The broker that counts may hear of a partition later than its leader.
	p.order().partitions = max(p.order().partitions, p.Partition+1)
}

// limit is the partition's first offset that may not be written yet.
func (p *partition) limit() int64 {
	if p.order() == nil {
		return math.MaxInt64
	}
	return p.order().limits.Limit(p.Partition)
}

// isAtBarrier reports whether the partition's next record is known, and may not be written yet.
func (p *partition) isAtBarrier() bool {
	if p.state == partitionHeld {
		return p.next.Offset >= p.limit()
	}
	return p.state != partitionLeaving && len(p.queue) > 0 && p.queue[0].Records[0].Offset >= p.limit()
}

// applyBarriers brings the table's barriers and partitions up to date with each other. Only the table's
// worker calls it, between writes. It needs c.mu.
func (c *Consumer) applyBarriers(t *table) {
	for _, p := range t.partitions {
		if p.isAtBarrier() && len(p.queue) > 0 {
			c.skipToFirstRecord(p)
		}
		if order := p.order(); order != nil {
			order.advance(p.Partition, p.next.Offset)
		}
	}

	isFull := c.isFull(t)
	changed := false
	waiting := map[*topicOrder]bool{}
	for _, p := range t.partitions {
		switch {
		case p.isAtBarrier():
			waiting[p.order()] = true
			if isFull && len(p.queue) > 0 {
				c.dropQueue(p)
				changed = true
			}
		case p.state == partitionHeld:
			p.state = p.state.after(holdEnded)
			c.interruptPoll()
		}
	}
	if changed {
		c.applyBackpressure()
	}

	for _, order := range t.orders {
		switch {
		case !waiting[order]:
			order.wait = barrierWait{}
		case !order.isWaiting():
			order.wait = barrierWait{relistAt: time.Now().Add(relistInterval)}
			signal(c.commitsWanted)
		}
	}
}

// skipToFirstRecord moves the offset over those that aborted transactions or compaction left without
// a record. Otherwise the partition would never be seen to have reached the barrier. It needs c.mu.
func (c *Consumer) skipToFirstRecord(p *partition) {
	first := p.queue[0].Records[0]
	if p.next.Offset < first.Offset {
		p.next = kgo.EpochOffset{Epoch: first.LeaderEpoch, Offset: first.Offset}
		p.commit = commitDue
		signal(c.commitDue)
	}
}

// dropQueue drops the partition's records and pauses it. They are fetched again once no barrier
// holds the partition. It needs c.mu.
func (c *Consumer) dropQueue(p *partition) {
	c.releaseQueue(p)
	p.state = p.state.after(queueDropped)
	c.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Partition}})
}

// beginPoll returns the context of one poll, which ends early if a partition is to be rewound.
func (c *Consumer) beginPoll(ctx context.Context) (context.Context, context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, c.interruptPoll = context.WithCancel(ctx)
	if len(c.rewinding()) > 0 {
		c.interruptPoll()
	}
	return ctx, c.interruptPoll
}

// rewinding needs c.mu.
func (c *Consumer) rewinding() (partitions []*partition) {
	for _, p := range c.partitions {
		if p.state == partitionRewinding {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// rewind has the client fetch dropped records again. The poll loop calls it before it allows a
// rebalance, so no partition moves meanwhile, and no fetch from the old offsets is still to be queued.
func (c *Consumer) rewind() {
	offsets := map[string]map[int32]kgo.EpochOffset{}
	c.mu.Lock()
	partitions := c.rewinding()
	for _, p := range partitions {
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[p.Topic][p.Partition] = p.next
	}
	c.mu.Unlock()
	if len(partitions) == 0 {
		return
	}

	c.client.SetOffsets(offsets)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range partitions {
		movedAgain := p.next != offsets[p.Topic][p.Partition]
		if !movedAgain {
			p.state = p.state.after(rewound)
		}
	}
	c.applyBackpressure()
}

// splitAtBarrier makes the partition's oldest batch end before its barrier. It needs c.mu.
func (c *Consumer) splitAtBarrier(p *partition) {
	whole := p.queue[0]
	limit := p.limit()
	if whole.Records[len(whole.Records)-1].Offset < limit {
		return
	}
	before := *whole
	before.Batch = events.Batch{TopicPartition: p.TopicPartition}
	after := before
	after.sourceCommitTime = time.Time{}
	// Keep the width that the records were counted for. With the table's present width, the write would not
	// notice that its rows are too wide.
	columns := whole.ColumnsWithin(0)
	for _, record := range whole.Records {
		if record.Offset < limit {
			before.Add(record, columns)
		} else {
			after.Add(record, columns)
		}
	}
	c.hold(p.table, before.Bytes+after.Bytes-whole.Bytes)
	p.queue = slices.Replace(p.queue, 0, 1, &before, &after)
}

// noteCommits tells the barriers how far other members have written. It reports whether some table still waits.
func (c *Consumer) noteCommits(commits kadm.OffsetResponses) (waits bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tables {
		for topic, order := range t.orders {
			for partition, commit := range commits[topic] {
				if order.advance(partition, commit.At) {
					signal(t.wake)
				}
			}
			waits = waits || order.isWaiting()
		}
	}
	return waits
}

// noteLongWait is called when a barrier has been listed anew. It logs once for each barrier, and needs c.mu.
func (c *Consumer) noteLongWait(order *topicOrder) {
	awaited, waits := order.limits.Awaited()
	if !waits || !order.isWaiting() {
		return
	}
	order.wait.relistAt = time.Now().Add(relistInterval)
	order.wait.relisted++
	if order.wait.relisted == 1 {
		c.opts.Log.Warn("newer events wait for a partition that is behind, since keys may have moved when partitions were added; "+
			"if it does not advance, check the instance that owns it, and look for an open Kafka transaction",
			zap.String("topic", order.topic), zap.Int32("partition", awaited), zap.Int64("until_offset", order.limits.Limit(awaited)))
	}
}

// barrierFacts reports whether a partition of the table waits at a barrier, and how long until one is to be listed anew.
func (t *table) barrierFacts() (atBarrier bool, untilRelist time.Duration) {
	untilRelist = relistInterval
	for _, order := range t.orders {
		if order.isWaiting() {
			atBarrier = true
			untilRelist = min(untilRelist, time.Until(order.wait.relistAt))
		}
	}
	return atBarrier, untilRelist
}
