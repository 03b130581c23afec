package applier

import (
	"context"

	"go.uber.org/zap"

	"tailrace/applier/internal/barrier"
	"tailrace/applier/internal/preflight"
	"tailrace/internal/kafkaconn"
)

// awaitTransactions lets a run that is to catch up include the records behind a short Kafka transaction.
func (a *Applier) awaitTransactions(ctx context.Context, clients *kafkaClients, survey *preflight.Survey) error {
	err := a.kafkaRetrier().Do(ctx, kafkaconn.ReachingBrokers(a.env.Config.Kafka), func(ctx context.Context) error {
		return survey.AwaitTransactions(ctx, clients.admin)
	})
	if err != nil {
		return err
	}
	return a.stopAtBarriers(ctx, clients, survey)
}

// stopAtBarriers keeps the run from waiting at a barrier that an open transaction keeps a partition from reaching.
func (a *Applier) stopAtBarriers(ctx context.Context, clients *kafkaClients, survey *preflight.Survey) error {
	limitsOf := map[string]barrier.Limits{}
	for _, open := range survey.OpenTransactions() {
		if a.env.Config.TableFor(open.Topic).Append {
			continue
		}
		limits, known := limitsOf[open.Topic]
		if !known {
			var err error
			limits, _, err = a.barriers(clients).NewFinder(open.Topic).Look(ctx, survey.Partitions(open.Topic), false)
			if err != nil {
				return err
			}
			limitsOf[open.Topic] = limits
		}
		unreachable, _ := limits.FirstBeyond(open.Partition, open.Offset)
		for partition, offset := range unreachable {
			survey.StopAt(kafkaconn.TopicPartition{Topic: open.Topic, Partition: int32(partition)}, offset)
		}
	}
	return nil
}

// warnOfHeldBackRecords says what a run that has caught up did not wait for.
func (a *Applier) warnOfHeldBackRecords(survey preflight.Survey) {
	open := survey.OpenTransactions()
	if len(open) == 0 {
		return
	}
	a.env.Log.Warn("caught up only as far as an open Kafka transaction, so the tables may lack the records that it held back; "+
		"run again once it has ended: "+kafkaconn.OpenTransactionRemedy, zap.Stringers("partitions", open))
}
