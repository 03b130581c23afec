package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/kafkaconn"
)

const endsInterval = 2 * time.Second

// readSourceCommitTimes finds out when the source committed the oldest unwritten event of each partition.
// The table's worker calls it, since decoding needs the writer.
func (c *Consumer) readSourceCommitTimes(t *table) {
	firstRecords := map[*queuedBatch]*kgo.Record{}
	c.mu.Lock()
	for _, p := range t.partitions {
		if len(p.queue) > 0 && p.queue[0].sourceCommitTime.IsZero() {
			firstRecords[p.queue[0]] = p.queue[0].Records[0]
		}
	}
	c.mu.Unlock()
	for b, record := range firstRecords {
		commitTime, known := t.writer.CommitTime(c.alive, record)
		c.mu.Lock()
		if known {
			b.sourceCommitTime = earlier(b.opened, commitTime)
		} else {
			b.sourceCommitTime = b.oldestTime()
		}
		c.mu.Unlock()
	}
}

// oldestTime is the best known time of the batch's first event. Other machines' clocks may run ahead,
// so it is never after the batch was opened.
func (b *queuedBatch) oldestTime() time.Time {
	if !b.sourceCommitTime.IsZero() {
		return b.sourceCommitTime
	}
	if produced := b.Records[0].Timestamp; produced.UnixMilli() > 0 {
		return earlier(b.opened, produced)
	}
	return b.opened
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// lag needs Consumer.mu. The age of records that have not been fetched comes from seen, the partition in
// the latest overview, which may be nil. Without it, they count from when they were first noticed.
func (p *partition) lag(seen *groupPartition, now time.Time) time.Duration {
	oldest := now
	switch {
	case len(p.queue) > 0:
		oldest = p.queue[0].oldestTime()
	case !p.behindSince.IsZero():
		oldest = p.behindSince
	}
	isTimeOfNext := seen != nil && seen.next == p.next.Offset && !seen.oldestUnwritten.IsZero()
	if isTimeOfNext && len(p.queue) == 0 {
		oldest = earlier(oldest, seen.oldestUnwritten)
	}
	// Writing the records before an open transaction does not make those behind it any younger.
	if p.transaction != nil && p.next.Offset <= p.transaction.offset {
		oldest = earlier(oldest, p.transaction.firstSeen)
	}
	return max(now.Sub(oldest), 0)
}

// WatchEnds asks for the partitions' end offsets until ctx ends. Fetching would not tell them for a
// paused partition, nor beyond an open transaction.
func (c *Consumer) WatchEnds(ctx context.Context) {
	kafkaconn.Every(ctx, endsInterval, func(ctx context.Context) {
		ends, stableEnds, err := c.listEnds(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		now := time.Now()
		if err == nil {
			c.membership.brokersReachedAt = now
		}
		c.noteEnds(ends, stableEnds, now)
	})
}

// noteEnds needs Consumer.mu. Either listing may lack partitions.
func (c *Consumer) noteEnds(ends, stableEnds kadm.ListedOffsets, now time.Time) {
	for id, p := range c.partitions {
		if end, found := ends.Lookup(id.Topic, id.Partition); found && end.Err == nil {
			p.end = max(p.end, end.Offset)
		}
		if stable, found := stableEnds.Lookup(id.Topic, id.Partition); found && stable.Err == nil {
			c.forgetEndedTransaction(p, stable.Offset)
		}
		if p.end > p.next.Offset && p.behindSince.IsZero() {
			p.behindSince = now
		}
	}
	c.noteTransactions(kafkaconn.OpenTransactions(ends, stableEnds), now)
}

// listEnds lists the end offsets of the topics that may be behind. If there are none, it only tests the connection.
func (c *Consumer) listEnds(ctx context.Context) (ends, stableEnds kadm.ListedOffsets, err error) {
	topics := c.ownedTopics(c.mayBeBehind)
	if len(topics) == 0 {
		return nil, nil, c.opts.Admin.Ping(ctx)
	}
	ends, endsErr := c.admin().ListEndOffsets(ctx, topics...)
	stableEnds, stableErr := c.admin().ListCommittedOffsets(ctx, topics...)
	return ends, stableEnds, errors.Join(endsErr, stableErr)
}

// mayBeBehind is false for a fetching partition that was caught up at the latest overview, and has had no record
// since. Records that fetching cannot see, such as those behind an open transaction, show in the next overview.
// It needs c.mu.
func (c *Consumer) mayBeBehind(p *partition) bool {
	seen := c.overview.partitions[p.TopicPartition]
	if !c.overview.isCurrent() || seen == nil || seen.unlisted {
		return true
	}
	return p.state != partitionFetching || p.transaction != nil || max(p.end, seen.end) > p.next.Offset
}

// ownedTopics returns the topics of the member's partitions for which include is true. It holds c.mu while it calls include.
func (c *Consumer) ownedTopics(include func(*partition) bool) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	topics := map[string]bool{}
	for id, p := range c.partitions {
		if include(p) {
			topics[id.Topic] = true
		}
	}
	return slices.Collect(maps.Keys(topics))
}
