package verify

import (
	"context"
	"fmt"

	"tailrace/dlq"
)

type place struct {
	partitionID
	offset int64
}

// letter is the state of a dead letter before the table was read, if it existed then, and now.
type letter struct{ before, now dlq.State }

// letters has the dead letters of one table's topics.
type letters struct {
	store   *dlq.Store
	topics  []string
	entries map[place]letter
}

// refresh reads the states. Those of the first call count as from before the table was read.
func (l *letters) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*kafkaTimeout)
	defer cancel()
	first := l.entries == nil
	if first {
		l.entries = map[place]letter{}
	}
	for _, topic := range l.topics {
		for after, more := "", true; more; more = after != "" {
			entries, next, err := l.store.List(ctx, dlq.Filter{Topic: topic, State: "all"}, after, 50_000)
			if err != nil {
				return fmt.Errorf("list the dead letters: %w", err)
			}
			for _, e := range entries {
				at := place{partitionID{topic, e.Partition}, e.Offset}
				known := l.entries[at]
				if known.now = e.State; first {
					known.before = e.State
				}
				l.entries[at] = known
			}
			after = next
		}
	}
	return nil
}

// duty takes an open letter as perhaps applied: a crash before the commit has its event tried again,
// and a mirror keeps an event that its history refuses.
func (l *letters) duty(id partitionID, offset int64) duty {
	switch known, found := l.entries[place{id, offset}]; {
	case !found:
		return due
	case known.before == dlq.Replayed:
		return replayed
	case known.before == dlq.NeedsSnapshot:
		return needed
	}
	return perhaps
}

// tally also counts the entries that need a snapshot and whose events have left the log.
func (l *letters) tally(log streams) (counts DeadLetters, unseen int) {
	for at, known := range l.entries {
		switch known.now {
		case dlq.Pending, dlq.Replaying:
			counts.Pending++
		case dlq.Discarded:
			counts.Discarded++
		case dlq.Replayed:
			counts.Replayed++
		case dlq.NeedsSnapshot:
			if counts.NeedSnapshot++; log.trimmed(at) {
				unseen++
			}
		}
	}
	return counts, unseen
}
