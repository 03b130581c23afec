package verify

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/internal/kafkaconn"
)

// listReadableEnds returns how far each partition can be read, and the Kafka transactions that keep that
// short of its end. It waits for short transactions.
func (v *verifier) listReadableEnds(ctx context.Context, topics []string) (kadm.ListedOffsets, []kafkaconn.OpenTransaction, error) {
	ends, err := listOffsets(ctx, v.admin.ListEndOffsets, topics)
	if err != nil {
		return nil, nil, err
	}
	stableEnds, err := askKafka(ctx, "list the topics' offsets", func(ctx context.Context) (kadm.ListedOffsets, error) {
		return kafkaconn.AwaitTransactions(ctx, v.admin, ends)
	})
	return stableEnds, kafkaconn.OpenTransactions(ends, stableEnds), err
}

func (p *partition) noteTransactions(open []kafkaconn.OpenTransaction) {
	for _, transaction := range open {
		if transaction.TopicPartition == p.TopicPartition {
			p.transaction = &transaction
		}
	}
}

func (all partitions) transactionNotes() []string {
	var notes []string
	for _, p := range all {
		if p.transaction != nil {
			notes = append(notes, fmt.Sprintf("an open Kafka transaction holds back %s, which the table cannot have yet: %s",
				p.transaction, kafkaconn.OpenTransactionRemedy))
		}
	}
	return notes
}
