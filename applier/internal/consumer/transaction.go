package consumer

import (
	"time"

	"go.uber.org/zap"

	"tailrace/internal/kafkaconn"
)

// longTransaction is how long a Kafka transaction may hold records back before that is logged.
const longTransaction = 30 * time.Second

// openTransaction is the Kafka transaction at which reading a partition stops.
type openTransaction struct {
	// offset is that of its first record, and tells it from the next transaction.
	offset    int64
	firstSeen time.Time
	logged    bool
}

// noteTransactions takes all the transactions that are open, and logs those that have become long.
// It needs Consumer.mu.
func (c *Consumer) noteTransactions(open []kafkaconn.OpenTransaction, now time.Time) {
	var long []kafkaconn.OpenTransaction
	for _, found := range open {
		p := c.partitions[found.TopicPartition]
		if p == nil {
			continue
		}
		if p.transaction == nil {
			p.transaction = &openTransaction{offset: found.Offset, firstSeen: now}
		}
		isLong := now.Sub(p.transaction.firstSeen) >= longTransaction
		if isLong && !p.transaction.logged {
			p.transaction.logged = true
			long = append(long, found)
		}
	}
	if len(long) > 0 {
		c.opts.Log.Warn("an open Kafka transaction holds records back: "+kafkaconn.OpenTransactionRemedy,
			zap.Stringers("partitions", long), zap.Duration("open_at_least", longTransaction))
	}
}

// forgetEndedTransaction takes the partition's last stable offset. It needs Consumer.mu.
func (c *Consumer) forgetEndedTransaction(p *partition, stableEnd int64) {
	if p.transaction == nil || stableEnd <= p.transaction.offset {
		return
	}
	if p.transaction.logged {
		c.opts.Log.Info("the Kafka transaction has ended", zap.String("topic", p.Topic), zap.Int32("partition", p.Partition))
	}
	p.transaction = nil
}
