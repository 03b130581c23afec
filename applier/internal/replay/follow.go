package replay

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/config"
	"tailrace/typing"
)

// staleByKey has the stale events that are not settled yet, by events.KeyID.
type staleByKey map[string][]*staleEvent

// show calls see for each stale event of the key, and drops those that are then settled.
func (byKey staleByKey) show(key []typing.Value, see func(*staleEvent)) {
	id := events.KeyID(key)
	for _, stale := range byKey[id] {
		see(stale)
	}
	byKey[id] = slices.DeleteFunc(byKey[id], (*staleEvent).isSettled)
	if len(byKey[id]) == 0 {
		delete(byKey, id)
	}
}

// followStaleEvents reads the partition from the first stale event on, and shows each what came after it.
func (r *Replayer) followStaleEvents(ctx context.Context, a *attempt, options config.Table) error {
	if len(a.staleEvents) == 0 {
		return nil
	}
	firstOffset := a.staleEvents[0].event.Record.Offset
	var lastOffset int64
	byKey := staleByKey{}
	for _, stale := range a.staleEvents {
		lastOffset = max(lastOffset, stale.lastOffset)
		id := events.KeyID(stale.event.Key.Values)
		byKey[id] = append(byKey[id], stale)
	}
	// The store still lists this attempt's own events as unapplied.
	justReplayed := map[int64]bool{}
	for _, e := range a.result.Events {
		justReplayed[e.Record.Offset] = e.IsPending()
	}

	// The table's own reader is in use again, and has given its warnings.
	reader := events.NewReader(r.Env.Config, r.Env.Decoders, options, zap.NewNop())
	var decodeErr error
	whole, err := r.Store.Read(ctx, a.batch.Topic, a.batch.Partition, firstOffset+1, lastOffset+1, func(record *kgo.Record) bool {
		later := &events.Event{Record: record}
		decodeErr = reader.Read(ctx, later)
		if decodeErr != nil {
			return false
		}
		if !later.IsPending() {
			return true
		}
		byKey.show(later.Key.Values, func(stale *staleEvent) {
			if !stale.concerns(later) {
				return
			}
			if justReplayed[record.Offset] || record.Offset == stale.lastOffset || !r.Store.Unapplied(record) {
				stale.seeApplied(later)
			} else {
				stale.seeDeadLetter(later)
			}
		})
		if later.OldKey.Values != nil {
			byKey.show(later.OldKey.Values, func(stale *staleEvent) { stale.seeCreateHalf(later) })
		}
		return len(byKey) > 0
	})
	for _, stale := range a.staleEvents {
		stale.trimmed = !whole
	}
	if decodeErr != nil {
		return decodeErr
	}
	return err
}
