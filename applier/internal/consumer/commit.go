package consumer

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/kafkaconn"
)

// commitLoop commits after each write, without holding up the next.
func (c *Consumer) commitLoop(ctx context.Context) error {
	what := fmt.Sprintf("commit the offsets of group %q", c.opts.Config.Kafka.Group)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.commitDue:
		}
		if err := c.opts.Kafka.Do(ctx, what, c.commit); err != nil {
			return err
		}
	}
}

// commitOnce is for when partitions are about to go and cannot wait for retries.
func (c *Consumer) commitOnce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AttemptTimeout)
	defer cancel()
	if err := c.commit(ctx); err != nil {
		c.opts.Log.Warn("written events were not committed, and will be read again", zap.Error(err))
	}
}

// commit sends the offsets of all that has been written, each with its checkpoint.
func (c *Consumer) commit(ctx context.Context) error {
	c.commitMu.Lock()
	defer c.commitMu.Unlock()
	commits := c.dueCommits()
	if len(commits) == 0 {
		return nil
	}
	err := c.client.Commit(ctx, commits)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.committedAt = time.Now()
	if err != nil {
		return err
	}
	for id, sent := range commits {
		p := c.partitions[id]
		movedSince := p.next != sent.Offset || p.checkpoint.Metadata() != sent.Metadata
		if !movedSince {
			p.commit = committed
		}
	}
	return nil
}

func (c *Consumer) dueCommits() map[kafkaconn.TopicPartition]Commit {
	c.mu.Lock()
	defer c.mu.Unlock()
	commits := map[kafkaconn.TopicPartition]Commit{}
	for id, p := range c.partitions {
		if p.commit != commitDue {
			continue
		}
		// The next owner must learn of waiting changes even from a partition whose watermark stands still.
		if awaitsMerge := !p.table.writer.MergeSchedule().Due.IsZero(); awaitsMerge {
			p.checkpoint.Through.Unmerged = true
		}
		commits[id] = Commit{Offset: p.next, Metadata: p.checkpoint.Metadata()}
	}
	return commits
}
