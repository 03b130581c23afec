package preflight

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/kafkaconn"
)

// OpenTransactions returns the Kafka transactions that keep ReadableEnds short of the partitions' ends.
func (s Survey) OpenTransactions() []kafkaconn.OpenTransaction {
	return kafkaconn.OpenTransactions(s.ends, s.stableEnds)
}

// AwaitTransactions waits a few seconds for the open transactions, and moves ReadableEnds past those that finish.
func (s *Survey) AwaitTransactions(ctx context.Context, client *kgo.Client) error {
	if len(s.OpenTransactions()) == 0 {
		return nil
	}
	stableEnds, err := kafkaconn.AwaitTransactions(ctx, kadm.NewClient(client), s.ends)
	if err != nil {
		return err
	}
	s.stableEnds = stableEnds
	return nil
}

// Partitions returns the topic's number of partitions.
func (s Survey) Partitions(topic string) int32 { return int32(len(s.starts[topic])) }

// StopAt lowers the partition's entry in ReadableEnds to offset.
func (s *Survey) StopAt(id kafkaconn.TopicPartition, offset int64) {
	if s.stops == nil {
		s.stops = map[kafkaconn.TopicPartition]int64{}
	}
	if earlier, found := s.stops[id]; found {
		offset = min(offset, earlier)
	}
	s.stops[id] = offset
}
