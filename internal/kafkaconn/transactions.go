package kafkaconn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/internal/retry"
)

// OpenTransactionRemedy says what to do about a transaction that stays open.
const OpenTransactionRemedy = "check the connector or other producer that began it; the brokers abort it after its transaction.timeout.ms, " +
	"and if they do not, use kafka-transactions.sh find-hanging and abort"

const (
	// shortTransaction is how long AwaitTransactions waits.
	shortTransaction    = 5 * time.Second
	transactionInterval = 200 * time.Millisecond
)

// OpenTransaction is a Kafka transaction that is neither committed nor aborted. No record from its
// first one on can be read, whoever produced it.
type OpenTransaction struct {
	TopicPartition
	// Offset is that of its first record. HeldBack counts the offsets from there to the partition's end.
	Offset, HeldBack int64
}

func (t OpenTransaction) String() string {
	return fmt.Sprintf("%d record(s) from offset %d of partition %d of topic %q", t.HeldBack, t.Offset, t.Partition, t.Topic)
}

// OpenTransactions compares end offsets with last stable offsets. The ends must have been listed first,
// or records that were produced in between would look held back.
func OpenTransactions(ends, stableEnds kadm.ListedOffsets) []OpenTransaction {
	var open []OpenTransaction
	stableEnds.Each(func(stable kadm.ListedOffset) {
		end, found := ends.Lookup(stable.Topic, stable.Partition)
		known := found && end.Err == nil && stable.Err == nil
		if known && stable.Offset < end.Offset {
			id := TopicPartition{Topic: stable.Topic, Partition: stable.Partition}
			open = append(open, OpenTransaction{TopicPartition: id, Offset: stable.Offset, HeldBack: end.Offset - stable.Offset})
		}
	})
	slices.SortFunc(open, func(a, b OpenTransaction) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return open
}

// AwaitTransactions gives the transactions that began before the ends a few seconds to finish.
// It then returns the last stable offsets.
func AwaitTransactions(ctx context.Context, admin *kadm.Client, ends kadm.ListedOffsets) (stableEnds kadm.ListedOffsets, err error) {
	topics := slices.Collect(maps.Keys(ends))
	deadline := time.Now().Add(shortTransaction)
	for {
		stableEnds, err = AllListed(admin.ListCommittedOffsets(ctx, topics...))
		if err != nil {
			return nil, err
		}
		if len(OpenTransactions(ends, stableEnds)) == 0 || time.Now().After(deadline) {
			return stableEnds, nil
		}
		if err := retry.Sleep(ctx, transactionInterval); err != nil {
			return nil, err
		}
	}
}
