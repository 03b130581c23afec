package registry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// replica has every id from the time of readyAt, if that is set.
type replica struct {
	readyAt  time.Time
	requests int
}

func (r *replica) ask(ctx context.Context, w *lagWaiter, topic string, number int) (took time.Duration, _ error) {
	start := time.Now()
	err := w.outwait(ctx, ID{kind: short, number: uint64(number), subject: subject{topic, Value}}, func() error {
		r.requests++
		if r.readyAt.IsZero() || time.Now().Before(r.readyAt) {
			return errNotFound
		}
		return nil
	})
	return time.Since(start), err
}

func (r *replica) mustBeWaitedFor(t *testing.T, w *lagWaiter, topic string, number int) {
	t.Helper()
	r.readyAt = time.Now().Add(time.Second)
	if took, err := r.ask(t.Context(), w, topic, number); err != nil {
		t.Errorf("a lag of a second gave %v after %s", err, took)
	}
	r.readyAt = time.Time{}
}

func TestAMissingIDIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, r := newLagWaiter(), &replica{}
		if took, err := r.ask(t.Context(), w, "orders", 7); !errors.Is(err, errNotFound) || took < time.Second || took > lagBudget {
			t.Errorf("got %v after %s", err, took)
		}
		r.requests = 0
		for range 2000 {
			time.Sleep(100 * time.Millisecond)
			if took, err := r.ask(t.Context(), w, "orders", 7); !errors.Is(err, errNotFound) || took > 0 {
				t.Fatalf("a further record got %v after %s", err, took)
			}
		}
		if r.requests != 200 {
			t.Errorf("200 seconds took %d requests", r.requests)
		}
		r.mustBeWaitedFor(t, w, "orders", 8)
		r.readyAt = time.Now()
		if _, err := r.ask(t.Context(), w, "orders", 7); err != nil {
			t.Errorf("once it is registered: %v", err)
		}
	})
}

func TestManyMissingIDsCostFewWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, r := newLagWaiter(), &replica{}
		var total time.Duration
		for number := range 1000 {
			took, _ := r.ask(t.Context(), w, "noise", number)
			total += took
		}
		if kept := len(w.misses[subject{"noise", Value}]); total > maxMissesWorthWaiting*lagBudget || kept > maxSubjectMisses {
			t.Errorf("waited for %s, and kept %d misses", total, kept)
		}
		r.mustBeWaitedFor(t, w, "orders", 999)
		time.Sleep(missRememberedFor)
		r.mustBeWaitedFor(t, w, "noise", 999)
	})
}

func TestAWaitThatIsCutShortIsNotTheRecordsFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, r := newLagWaiter(), &replica{}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := r.ask(ctx, w, "orders", 7); !errors.Is(err, ErrUnreachable) {
			t.Errorf("got %v", err)
		}
		r.mustBeWaitedFor(t, w, "orders", 7)
	})
}
