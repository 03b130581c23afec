package registry

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tailrace/internal/retry"
)

const (
	// lagBudget is how long a replica gets to learn of a schema that another has just registered.
	lagBudget = 5 * time.Second
	// missFreshFor is how long a missing id is reported as missing without a request.
	missFreshFor = time.Second
	// missRememberedFor is how long a missing id is asked for only once per call, without waiting.
	missRememberedFor = time.Minute
	// maxSubjectMisses bounds the memory that one subject's misses take.
	maxSubjectMisses = 100
	// maxMissesWorthWaiting is the number of missing ids from which a subject is taken to hold something other than Avro.
	maxMissesWorthWaiting = 3
)

// lagWaiter asks again for an id that the registry lacks. It remembers where that was in vain, so
// that a run of bad records costs neither a wait nor a request for each.
type lagWaiter struct {
	budget time.Duration

	mutex sync.Mutex
	// misses has an entry for each id, the oldest first.
	misses map[subject][]miss
}

type miss struct {
	id  ID
	at  time.Time
	err error
}

func newLagWaiter() *lagWaiter {
	return &lagWaiter{budget: lagBudget, misses: map[subject][]miss{}}
}

// outwait repeats fetch while the id is missing, for up to the budget. After a recent miss it calls
// fetch once or not at all. It returns the last error.
func (w *lagWaiter) outwait(ctx context.Context, id ID, fetch func() error) error {
	last, deservesWait := w.recall(id)
	if last.err != nil && time.Since(last.at) < missFreshFor {
		return last.err
	}
	isWorthRepeating := func(err error) bool { return deservesWait && IsMissing(err) }
	err := retry.Policy{Budget: w.budget, IsTransient: isWorthRepeating}.Do(ctx, fetch)
	switch {
	case err != nil && ctx.Err() != nil: // a wait that was cut short says nothing about the record
		return fmt.Errorf("%w: %w", ErrUnreachable, context.Cause(ctx))
	case IsMissing(err):
		w.remember(miss{id: id, at: time.Now(), err: err})
	}
	return err
}

// recall returns the id's last miss, which is zero if none is remembered.
func (w *lagWaiter) recall(id ID) (last miss, deservesWait bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	remembered := 0
	for _, m := range w.misses[id.subject] {
		if time.Since(m.at) >= missRememberedFor {
			continue
		}
		if m.id == id {
			return m, false
		}
		remembered++
	}
	return miss{}, remembered < maxMissesWorthWaiting
}

func (w *lagWaiter) remember(latest miss) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	misses := slices.DeleteFunc(w.misses[latest.id.subject], func(m miss) bool { return m.id == latest.id })
	if len(misses) == maxSubjectMisses {
		misses = slices.Delete(misses, 0, 1)
	}
	w.misses[latest.id.subject] = append(misses, latest)
}
