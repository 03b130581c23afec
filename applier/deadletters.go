package applier

import (
	"context"
	"time"

	"go.uber.org/zap"

	"tailrace/dlq"
	"tailrace/internal/metrics"
)

const deadLetterSyncInterval = 5 * time.Second

// deadLetterWatcher keeps the counts of open dead letters up to date. Failing at that stops nothing.
type deadLetterWatcher struct {
	store *dlq.Store
	log   *zap.Logger
}

func (w deadLetterWatcher) watch(ctx context.Context) {
	repeatAndWarn(ctx, deadLetterSyncInterval, w.log, "dead letters cannot be listed or counted", w.store.Sync)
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
