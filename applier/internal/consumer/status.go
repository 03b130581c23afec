package consumer

import (
	"cmp"
	"slices"
	"time"

	"tailrace/config"
	"tailrace/internal/metrics"
)

// FillStatus adds what holds at this moment: readiness, the buffer, and the lag of each of the group's tables.
func (c *Consumer) FillStatus(s *metrics.Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.BufferBytes = c.buffer.held
	s.NotReady = c.membership.whyNotReady(s.Now)
	c.fillGroupStatus(s)
	for _, t := range c.tables {
		c.fillOwnStatus(t, s.Table(t.options.Name), s.Now)
	}
}

// fillGroupStatus lists all the group's tables. They stay listed, without progress, while Kafka does not answer.
func (c *Consumer) fillGroupStatus(s *metrics.Status) {
	s.GroupKnown = c.overview.isCurrent()
	s.KafkaProblem = c.overview.problem
	names := make([]string, len(c.overview.tables))
	for i, t := range c.overview.tables {
		names[i] = t.Options.Name
		if own := c.tables[t.Ref]; own != nil {
			names[i] = own.options.Name // two topics may spell it in different cases
		}
	}
	s.List(names)
	for i, t := range c.overview.tables {
		status := s.Table(names[i])
		status.Topics = t.Topics
		status.CompleteThrough = t.watermark.CompleteThrough
		status.LiveThrough = t.watermark.LiveThrough
		fillOptions(status, t.Options)
		if s.GroupKnown {
			status.Group = c.groupProgress(t, s.Now)
		}
	}
}

func fillOptions(status *metrics.Table, options config.Table) {
	status.Tier = options.Tier
	status.FlushInterval = options.FlushInterval
	status.LagLimitSeconds = metrics.LagLimit(options.Tier, options.FlushInterval).Seconds()
}

// groupProgress returns nil if the lag of any partition is unknown.
func (c *Consumer) groupProgress(t tableOverview, now time.Time) *metrics.Progress {
	progress := &metrics.Progress{}
	for _, seen := range t.partitions {
		of, known := c.partitionProgress(seen, now)
		if !known {
			return nil
		}
		progress.RecordsBehind += of.RecordsBehind
		progress.LagSeconds = max(progress.LagSeconds, of.LagSeconds)
		progress.StuckSeconds = max(progress.StuckSeconds, of.StuckSeconds)
		if seen.newestWritten.After(progress.NewestWritten) {
			progress.NewestWritten = seen.newestWritten.UTC()
		}
	}
	if progress.RecordsBehind > 0 {
		progress.Trend, progress.CatchUpSeconds = t.backlog.trend()
	}
	return progress
}

// partitionProgress prefers what this instance knows as the owner, which is newer and counts from the source.
// Otherwise it gives the figures at the time of the overview, since the owner may have written everything since.
func (c *Consumer) partitionProgress(seen *groupPartition, now time.Time) (progress metrics.Progress, known bool) {
	own := c.partitions[seen.TopicPartition]
	if seen.unlisted || own == nil && seen.lacksTime() {
		return progress, false
	}
	hasMovedOn := own != nil && own.next.Offset != seen.next
	if seen.behind() > 0 && !hasMovedOn {
		progress.StuckSeconds = c.overview.at.Sub(seen.stuckSince).Seconds()
	}
	switch {
	case own != nil:
		progress.RecordsBehind = max(max(own.end, seen.end)-own.next.Offset, 0)
		progress.LagSeconds = own.lag(seen, now).Seconds()
	case seen.behind() > 0:
		progress.RecordsBehind = seen.behind()
		progress.LagSeconds = c.overview.at.Sub(earlier(seen.stuckSince, seen.oldestUnwritten)).Seconds()
	}
	return progress, true
}

// fillOwnStatus adds what this instance knows of a table of which it owns partitions, or once did.
func (c *Consumer) fillOwnStatus(t *table, status *metrics.Table, now time.Time) {
	fillOptions(status, t.options)
	status.OnlyListed = false
	status.Stream = t.streamStatus(now)
	status.BudgetTooLow = t.isBudgetTooLow()
	status.IsRetrying = t.writer.IsRetrying()
	for _, p := range t.partitions {
		lag := p.lag(c.overview.partitions[p.TopicPartition], now)
		status.LagSeconds = max(status.LagSeconds, lag.Seconds())
		status.Partitions = append(status.Partitions, metrics.Partition{Topic: p.Topic, Partition: p.Partition, Behind: max(p.end-p.next.Offset, 0)})
	}
	slices.SortFunc(status.Partitions, func(a, b metrics.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
}
