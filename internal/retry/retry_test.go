package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var (
	errTransient = errors.New("transient")
	errPermanent = errors.New("permanent")
	errStopped   = errors.New("stopped")
)

func isTransient(err error) bool { return errors.Is(err, errTransient) }

func TestDoEndsAtSuccessOrAPermanentError(t *testing.T) {
	for name, results := range map[string][]error{
		"success at once":         {nil},
		"success after retries":   {errTransient, errTransient, nil},
		"permanent at once":       {errPermanent},
		"permanent after a retry": {errTransient, errPermanent},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var attempts, retries int
				policy := Policy{Budget: time.Hour, IsTransient: isTransient, OnRetry: func(error, time.Duration) { retries++ }}
				err := policy.Do(t.Context(), func() error {
					attempts++
					return results[attempts-1]
				})
				if !errors.Is(err, results[len(results)-1]) || attempts != len(results) || retries != attempts-1 {
					t.Errorf("got %v after %d attempts and %d retries", err, attempts, retries)
				}
			})
		})
	}
}

func TestPausesGrowUntilTheBudgetIsSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const budget = 5 * time.Minute
		var pauses []time.Duration
		policy := Policy{Budget: budget, IsTransient: isTransient, OnRetry: func(_ error, pause time.Duration) { pauses = append(pauses, pause) }}
		start := time.Now()
		err := policy.Do(t.Context(), func() error { return errTransient })
		elapsed := time.Since(start)

		// Jitter moves a pause by up to a half.
		if !errors.Is(err, errTransient) || elapsed > budget || elapsed < budget-16*time.Second {
			t.Fatalf("got %v after %s", err, elapsed)
		}
		if pauses[0] > 151*time.Millisecond || pauses[len(pauses)-1] < 5*time.Second || slices.Max(pauses) > 16*time.Second {
			t.Errorf("the pauses were %v", pauses)
		}
	})
}

func TestDoReturnsTheCauseOfAnEndedContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errStopped)
		defer cancel()
		err := Policy{Budget: time.Hour, IsTransient: isTransient}.Do(ctx, func() error { return errTransient })
		if !errors.Is(err, errStopped) {
			t.Errorf("got %v", err)
		}
	})
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errStopped)
		defer cancel()
		start := time.Now()
		if err := Sleep(ctx, time.Second); err != nil || time.Since(start) != time.Second {
			t.Errorf("a whole sleep gave %v after %s", err, time.Since(start))
		}
		if err := Sleep(ctx, time.Hour); !errors.Is(err, errStopped) || time.Since(start) != time.Minute {
			t.Errorf("an interrupted sleep gave %v after %s", err, time.Since(start))
		}
		if err := Sleep(ctx, 0); err != nil {
			t.Errorf("no sleep gave %v", err)
		}
	})
}
