package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/preflight"
	"tailrace/internal/kafkaconn"
)

// pollLoop waits for room in the buffer only between polls, so rebalances are never held up.
func (c *Consumer) pollLoop(ctx context.Context) error {
	for c.awaitRoom(ctx) {
		polling, endPoll := c.beginPoll(ctx)
		fetches := c.client.PollRecords(polling, c.pollLimit())
		endPoll()
		err := c.checkFetches(fetches)
		if err == nil {
			err = c.enqueue(fetches)
		}
		c.rewind()
		c.client.AllowRebalance()
		if err != nil {
			return err
		}
	}
	return nil
}

// enqueue adds the records to their partitions' batches, and wakes their tables.
func (c *Consumer) enqueue(fetches kgo.Fetches) (err error) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.polls++
	c.buffer.heaviestRecord = 0
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) == 0 {
			return
		}
		p := c.partitions[kafkaconn.TopicPartition{Topic: fetched.Topic, Partition: fetched.Partition}]
		if p == nil {
			err = fmt.Errorf("records came for partition %d of topic %q, which is not assigned: start Tailrace again", fetched.Partition, fetched.Topic)
			return
		}
		last := fetched.Records[len(fetched.Records)-1]
		p.end = max(p.end, fetched.LastStableOffset, last.Offset+1)
		if p.state.awaitsRewind() {
			return
		}
		c.trackOrder(p)
		finalOffset, catchingUp := c.opts.CatchUp.Ends[p.TopicPartition]
		columns := p.table.writer.Width()
		for _, record := range fetched.Records {
			b := p.openBatch(now)
			b.lastPoll = c.polls
			size := b.Add(p.packer.pack(record), columns)
			caughtUp := catchingUp && record.Offset+1 == finalOffset
			b.sealed = b.IsFull(c.opts.Config) || caughtUp
			c.hold(p.table, size)
			c.buffer.heaviestRecord = max(c.buffer.heaviestRecord, size)
			record.Recycle()
		}
		c.decodeAhead(p)
		signal(p.table.wake)
	})
	c.applyBackpressure()
	return err
}

// checkFetches returns the first error that the client will not get past.
func (c *Consumer) checkFetches(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		if err := c.checkFetchError(failure); err != nil {
			return err
		}
	}
	return nil
}

func (c *Consumer) checkFetchError(failure kgo.FetchError) error {
	cfg := c.opts.Config
	handshakeRefused, err := kafkaconn.ExplainWhileRunning(cfg.Kafka.Security, failure.Err)
	_, dataLost := errors.AsType[*kgo.ErrDataLoss](err)
	_, cannotJoin := errors.AsType[*kgo.ErrGroupSession](err)
	transient := kafkaconn.IsTransient(err)
	switch {
	case errors.Is(err, context.Canceled):
		return nil
	case handshakeRefused:
		return fmt.Errorf("%s: %w", kafkaconn.ReachingBrokers(cfg.Kafka), err)
	case dataLost || errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.UnknownTopicID):
		id := kafkaconn.TopicPartition{Topic: failure.Topic, Partition: failure.Partition}
		return c.noteLoss(id, preflight.OutOfRange(id, err))
	case cannotJoin && !transient:
		return fmt.Errorf("cannot be a member of group %q: %w; check the group's permissions, that TAILRACE_KAFKA_SESSION_TIMEOUT is within "+
			"the brokers' limits, and that no other process has this TAILRACE_KAFKA_INSTANCE_ID", cfg.Kafka.Group, err)
	case !transient:
		return fmt.Errorf("cannot read partition %d of topic %q: %w; check that Tailrace may read it", failure.Partition, failure.Topic, err)
	}
	if cannotJoin && c.timeFailingToJoin() > cfg.RetryBudget {
		return c.opts.Kafka.Retries.BudgetSpent(kafkaconn.ReachingBrokers(cfg.Kafka), err)
	}
	c.opts.Log.Warn("Kafka failed; the client will try again", zap.String("topic", failure.Topic), zap.Error(err))
	return nil
}
