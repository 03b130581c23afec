package replay

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/typing"
)

// doubtfulByKey has the doubtful events that are not settled yet, by events.KeyID.
type doubtfulByKey map[string][]*doubtfulEvent

// show calls see for each doubtful event of the key, and drops those that are then settled.
func (byKey doubtfulByKey) show(key []typing.Value, see func(*doubtfulEvent)) {
	id := events.KeyID(key)
	for _, doubtful := range byKey[id] {
		see(doubtful)
	}
	byKey[id] = slices.DeleteFunc(byKey[id], (*doubtfulEvent).isSettled)
	if len(byKey[id]) == 0 {
		delete(byKey, id)
	}
}

// followDoubtfulEvents reads the partition from the first doubtful event on, and shows each what came after it.
func (r *Replayer) followDoubtfulEvents(ctx context.Context, a *attempt, writer *tablewriter.Writer) error {
	if len(a.doubtfulEvents) == 0 {
		return nil
	}
	firstOffset := a.doubtfulEvents[0].event.Record.Offset
	var lastOffset int64
	byKey := doubtfulByKey{}
	for _, doubtful := range a.doubtfulEvents {
		lastOffset = max(lastOffset, doubtful.lastOffset)
		id := events.KeyID(doubtful.event.Key.Values)
		byKey[id] = append(byKey[id], doubtful)
	}
	// The store still lists this attempt's own events as unapplied.
	justReplayed := map[int64]bool{}
	for _, e := range a.result.Events {
		justReplayed[e.Record.Offset] = e.IsPending()
	}

	// The table's own reader is in use again, and has given its warnings.
	reader := events.NewReader(r.Env.Config, r.Env.Decoders, writer.Options(), writer.SourceColumn(), zap.NewNop())
	reader.ReadLike(a.doubtfulEvents[0].event)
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
		byKey.show(later.Key.Values, func(doubtful *doubtfulEvent) {
			if !doubtful.concerns(later) {
				return
			}
			if justReplayed[record.Offset] || record.Offset == doubtful.lastOffset || !r.Store.Unapplied(record) {
				doubtful.seeApplied(later)
			} else {
				doubtful.seeDeadLetter(later)
			}
		})
		if later.OldKey.Values != nil {
			byKey.show(later.OldKey.Values, func(doubtful *doubtfulEvent) { doubtful.seeCreateHalf(later) })
		}
		return len(byKey) > 0
	})
	for _, doubtful := range a.doubtfulEvents {
		doubtful.trimmed = !whole
	}
	if decodeErr != nil {
		return decodeErr
	}
	return err
}
