package tablewriter

import (
	"context"
	"errors"
	"maps"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/typing"
)

var errAmbiguousTombstone = errors.New("the tombstone's key has no schema, and read in another format it names another row of the table; " +
	"set the connector's key.converter.schemas.enable to true, and delete the row by hand if the source no longer has it")

// markAmbiguousTombstones marks the tombstones that would name another live row if their key had another
// format. Such a tombstone could miss its row, or remove the wrong one.
func (w *Writer) markAmbiguousTombstones(ctx context.Context, decoded []events.Event, t *target) error {
	hasOtherKeys := func(e *events.Event) bool { return e.IsPending() && len(e.OtherKeys) > 0 }
	if t.appendOnly || !events.Any(decoded, hasOtherKeys) {
		return nil
	}
	c := w.newCaster(t)
	rivals := map[*events.Event][]string{}
	keys := map[string][]typing.Value{}
	for i := range decoded {
		e := &decoded[i]
		if !hasOtherKeys(e) {
			continue
		}
		own := events.KeyID(c.castKey(e.Key))
		for _, other := range e.OtherKeys {
			key := c.castKey(other)
			id := events.KeyID(key)
			if key != nil && id != own {
				rivals[e] = append(rivals[e], id)
				keys[id] = key
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	stored, err := w.readRows(ctx, t, slices.Collect(maps.Values(keys)))
	if err != nil {
		return err
	}
	live := map[string]bool{}
	for id, row := range stored {
		live[id] = !row.Deleted
	}
	// The batch's earlier events count as written, so that it does not matter where the batch began.
	for i := range decoded {
		e := &decoded[i]
		if slices.ContainsFunc(rivals[e], func(id string) bool { return live[id] }) {
			e.MarkBad(dlq.NoKey, errAmbiguousTombstone)
		}
		if e.IsPending() && !e.Truncate {
			live[events.KeyID(c.castKey(e.Key))] = e.Op == cdc.Upsert
		}
	}
	return nil
}
