package tablewriter

import (
	"sync"
	"time"

	"tailrace/internal/stream"
)

// mergeQueue is what this instance knows of a table's waiting changes. It is safe for concurrent use.
// Nothing of it is stored: after a start or a rebalance, the next merge asks the warehouse.
type mergeQueue struct {
	mu sync.Mutex
	// waiting is what the next merge will take, and merging what the one in progress has taken.
	waiting, merging waitingChanges
	// mergedAt is when the last merge ended, and pause the wait that the destination asked for after it.
	pause    time.Duration
	mergedAt time.Time
	// mergeBegan is when the latest merge began. No change that was appended before mergedBefore still waits.
	mergeBegan, mergedBefore time.Time
	// clockMargin is how far the clock that stamps the changes may be ahead of this one.
	clockMargin time.Duration
}

func (env *Environment) newMergeQueue() *mergeQueue {
	return &mergeQueue{clockMargin: env.Config.WatermarkMargin}
}

// waitingChanges sums up some waiting changes.
type waitingChanges struct {
	// oldest is when the first of those that this instance knows of was appended, or zero.
	oldest time.Time
	// unknown says that a partition's earlier owner may have left others.
	unknown bool
}

func (c waitingChanges) plus(more waitingChanges) waitingChanges {
	c.unknown = c.unknown || more.unknown
	c.oldest = earlierKnown(c.oldest, more.oldest)
	return c
}

func (q *mergeQueue) add(more waitingChanges) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = q.waiting.plus(more)
}

func (q *mergeQueue) beginMerge() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.mergeBegan = time.Now()
	q.merging = q.waiting
	q.waiting = waitingChanges{}
}

func (q *mergeQueue) endMerge(result stream.MergeResult, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	left := q.merging
	if err == nil {
		left = waitingChanges{oldest: result.OldestWaiting}
		q.pause = result.Pause
		q.mergedAt = time.Now()
		q.noteMerged(result)
	}
	q.waiting = q.waiting.plus(left)
	q.merging = waitingChanges{}
}

// noteMerged also learns from a merge that did nothing, since another instance had done the work. It needs q.mu.
func (q *mergeQueue) noteMerged(result stream.MergeResult) {
	before := q.mergeBegan
	if left := earlierKnown(result.OldestWaiting, result.OldestContested); !left.IsZero() {
		waitedFor := max(q.mergeBegan.Sub(left)+q.clockMargin, 0)
		before = before.Add(-waitedFor)
	}
	if before.After(q.mergedBefore) {
		q.mergedBefore = before
	}
}

// MergeSchedule is the state of a table's waiting changes.
type MergeSchedule struct {
	// Due is when the next merge is to start, or zero if none is needed. It is in the past while one runs.
	Due time.Time
	// OldestWaiting is zero if no change is known to wait.
	OldestWaiting time.Time
	// MergedBefore, while a merge is needed, is a time before which no waiting change was appended. It may be zero.
	MergedBefore time.Time
	// Pause is the wait that the destination asked for after the last merge.
	Pause time.Duration
}

// schedule puts a merge at the first tick after both the oldest change and the destination's pause.
func (q *mergeQueue) schedule(now time.Time, interval time.Duration) MergeSchedule {
	q.mu.Lock()
	defer q.mu.Unlock()
	all := q.waiting.plus(q.merging)
	schedule := MergeSchedule{OldestWaiting: all.oldest, MergedBefore: q.mergedBefore, Pause: q.pause}
	pausedUntil := q.mergedAt.Add(q.pause)
	switch {
	case all.unknown:
		schedule.Due = now
	case all.oldest.IsZero():
	case q.pause > 0 && pausedUntil.After(all.oldest):
		schedule.Due = stream.NextTick(pausedUntil, interval)
		// After a restart, the destination asks only for what is left of the pause.
		schedule.Pause = max(q.pause, pausedUntil.Sub(all.oldest))
	default:
		schedule.Due = stream.NextTick(all.oldest, interval)
	}
	return schedule
}

func (q *mergeQueue) isUnknown() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting.unknown
}
