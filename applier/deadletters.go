package applier

import (
	"context"
	"time"

	"go.uber.org/zap"

	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
)

const deadLetterSyncInterval = 5 * time.Second

// deadLetterWatcher keeps the counts of open dead letters up to date. Failing at that stops nothing.
type deadLetterWatcher struct {
	store *dlq.Store
	log   *zap.Logger
}

func (w deadLetterWatcher) watch(ctx context.Context) {
	var logged string
	kafkaconn.Every(ctx, deadLetterSyncInterval, func(ctx context.Context) {
		err := w.store.Sync(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			w.log.Warn("dead letters cannot be listed or counted", zap.Error(err))
		}
	})
}

func (w deadLetterWatcher) fillStatus(s *metrics.Status) {
	open, known := w.store.Open()
	s.DeadLettersKnown = known
	for name, counts := range open {
		t := s.Table(name)
		t.Pending = counts.Pending
		t.NeedSnapshot = counts.NeedSnapshot
	}
}
