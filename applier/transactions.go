package applier

import (
	"context"

	"go.uber.org/zap"

	"tailrace/applier/internal/preflight"
	"tailrace/internal/kafkaconn"
)

// awaitTransactions lets a run that is to catch up include the records behind a short Kafka transaction.
func (a *Applier) awaitTransactions(ctx context.Context, clients *kafkaClients, survey *preflight.Survey) error {
	return a.kafkaRetrier().Do(ctx, kafkaconn.ReachingBrokers(a.env.Config.Kafka), func(ctx context.Context) error {
		return survey.AwaitTransactions(ctx, clients.admin)
	})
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
