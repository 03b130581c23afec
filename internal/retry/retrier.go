package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
)

// ErrTransient marks an error that trying again may get past.
var ErrTransient = errors.New("transient error")

// ErrTimedOut marks a write that ran into the warehouse's time limit. The caller should repeat it with
// fewer rows. A caller that cannot do so treats it as any other transient error.
var ErrTimedOut = fmt.Errorf("%w: the statement ran into its time limit", ErrTransient)

// ErrBusy marks an error that goes away by waiting, such as a lock or a quota that refills.
// It is retried without a limit, and the retry budget starts afresh at the next other failure.
var ErrBusy = fmt.Errorf("%w: the warehouse is busy", ErrTransient)

// ErrRotation marks a refused login whose secret may be in the middle of being replaced. See config.Secret.MayBeRotating.
var ErrRotation = fmt.Errorf("%w: a login that worked before has failed, as it would while its secret's file is being rotated", ErrTransient)

// Retrier is the Policy of a running applier: it retries errors that are marked ErrTransient, and logs each retry.
type Retrier struct {
	// Budget is TAILRACE_RETRY_BUDGET.
	Budget time.Duration
	Log    *zap.Logger
}

// Do repeats attempt within the budget, and calls onRetry before each pause. An error begins with
// what, which says what was tried.
func (r Retrier) Do(ctx context.Context, what string, onRetry func(error), attempt func() error) error {
	policy := Policy{
		Budget:         r.Budget,
		WaitsWhileBusy: true,
		IsTransient:    func(err error) bool { return errors.Is(err, ErrTransient) },
		OnRetry: func(err error, pause time.Duration) {
			onRetry(err)
			r.Log.Warn("will try again", zap.String("what", what), zap.Error(err), zap.Duration("in", pause.Round(time.Millisecond)))
		},
	}
	err := policy.Do(ctx, attempt)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrTransient):
		return r.BudgetSpent(what, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// BudgetSpent returns the error with which to stop once a transient error has lasted through the budget.
func (r Retrier) BudgetSpent(what string, err error) error {
	return fmt.Errorf("%s: %w; it lasted through TAILRACE_RETRY_BUDGET (%s), so fix the cause and start Tailrace again", what, err, r.Budget)
}
