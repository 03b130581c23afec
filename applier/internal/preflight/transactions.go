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
