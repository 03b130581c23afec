package tablewriter

import (
	"context"
	"maps"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/keystate"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Debezium sends a change of a row's key as two halves: a delete of the old key, and a create of the new
// one. The create sends the row's TOAST values as unchanged, although the new key has no row to keep them.

// keyChangeHalf is an event that is one half of a key change.
type keyChangeHalf struct {
	event  *events.Event
	oldKey []typing.Value
}

// oldRow is what a key held, as far as its events have been followed.
type oldRow struct {
	state keystate.State
	// lastEvent is the stamp of the event that was applied last. The state may have kept a higher position.
	lastEvent cdc.Stamp
	// values go by source column. They outlast a delete.
	values map[string]typing.Value
}

// fillInKeyChanges gives each create half the unchanged values of the old key's row. It takes them only
// from a row whose delete has been seen: until then, the old key's partition may still hold a newer value.
// It also saves each deleted row, for a create half that comes in a later batch.
func (w *Writer) fillInKeyChanges(ctx context.Context, f *flush, t *target) error {
	if t.appendOnly || !events.Any(f.events, isKeyChangeHalf) {
		return nil
	}
	c := w.newCaster(t)
	halves := keyChangeHalves(f.events, c)
	oldKeys := make([][]typing.Value, len(halves))
	for i, half := range halves {
		oldKeys[i] = half.oldKey
	}
	stored, err := w.readRows(ctx, t, oldKeys)
	if err != nil {
		return err
	}
	eventsOf := eventsByKey(f.events, oldKeys, c)
	for _, half := range halves {
		id := events.KeyID(half.oldKey)
		row := w.movedRows.rows[id]
		if storedRow, found := stored[id]; found {
			row = oldRowFrom(storedRow, t.table)
		}
		row = row.followUpTo(half.event, eventsOf[id])
		if !row.wasDeletedFor(half.event) {
			continue // a create half keeps its placeholders
		}
		if half.event.Op == cdc.Delete {
			w.movedRows.keep(id, row)
		} else {
			row.fillIn(half.event)
		}
	}
	return nil
}

func isKeyChangeHalf(e *events.Event) bool { return e.NeedsOldRow() || e.BeginsKeyChange() }

// keyChangeHalves returns the halves by position. In that order, a key that changes twice passes its values along.
func keyChangeHalves(decoded []events.Event, c *caster) (halves []keyChangeHalf) {
	for i := range decoded {
		e := &decoded[i]
		if !isKeyChangeHalf(e) {
			continue
		}
		tuple := e.OldKey
		if e.Op == cdc.Delete {
			tuple = e.Key
		}
		if oldKey := c.castKey(tuple); oldKey != nil {
			halves = append(halves, keyChangeHalf{event: e, oldKey: oldKey})
		}
	}
	slices.SortStableFunc(halves, func(a, b keyChangeHalf) int { return a.event.Position.Compare(b.event.Position) })
	return halves
}

// eventsByKey returns the pending events of the given keys, by events.KeyID.
func eventsByKey(decoded []events.Event, keys [][]typing.Value, c *caster) map[string][]*events.Event {
	byKey := make(map[string][]*events.Event, len(keys))
	for _, key := range keys {
		byKey[events.KeyID(key)] = nil
	}
	for i := range decoded {
		e := &decoded[i]
		if !e.IsPending() {
			continue
		}
		id := events.KeyID(c.castKey(e.Key))
		if earlier, wanted := byKey[id]; wanted {
			byKey[id] = append(earlier, e)
		}
	}
	return byKey
}

func oldRowFrom(stored destinations.StoredRow, table schemaevo.Table) oldRow {
	row := oldRow{state: keystate.State{Presence: keystate.Live, Stamp: stored.Stamp}, values: map[string]typing.Value{}}
	if stored.Deleted {
		row.state.Presence = keystate.Deleted
	}
	if stored.WrittenAt.IsZero() { // the row was adopted, and so is older than any event
		row.state.Stamp = cdc.Stamp{Offset: -1}
	}
	row.lastEvent = row.state.Stamp
	for i, v := range stored.Values {
		row.values[table.Columns[i].Source] = v
	}
	return row
}

// followUpTo returns the row after those of its key's events that do not come after the half.
func (row oldRow) followUpTo(half *events.Event, ofKey []*events.Event) oldRow {
	values := make(map[string]typing.Value, len(row.values))
	maps.Copy(values, row.values)
	row.values = values
	for _, e := range ofKey {
		if comesAfter(e, half) {
			continue
		}
		next, effect := row.state.After(keystate.Event{Op: e.Op, Stamp: e.Stamp()})
		if effect == keystate.Stale {
			continue
		}
		if effect == keystate.ClearsValues {
			clear(row.values)
		}
		for i, v := range e.Row.Values {
			if !v.IsUnchanged() {
				row.values[e.Row.Shape.Fields[i].Name] = v
			}
		}
		row.state = next
		row.lastEvent = e.Stamp()
	}
	return row
}

func comesAfter(e, other *events.Event) bool {
	if e.Record.Partition == other.Record.Partition {
		return e.Record.Offset > other.Record.Offset
	}
	return e.Position.Compare(other.Position) > 0
}

// wasDeletedFor reports whether the row has values, and was deleted by the key change that the event is half of.
func (row oldRow) wasDeletedFor(half *events.Event) bool {
	if row.state.Presence != keystate.Deleted || len(row.values) == 0 {
		return false
	}
	// In one partition, only a tombstone lies between the halves.
	distance := half.Record.Offset - row.lastEvent.Offset
	adjacent := row.lastEvent.Partition == half.Record.Partition && distance >= 0 && distance <= 2
	samePosition := !half.Position.None() && row.lastEvent.Position == half.Position
	return adjacent || samePosition
}

// fillIn gives the create half the row's values in place of its placeholders.
func (row oldRow) fillIn(create *events.Event) {
	for i, field := range create.Row.Shape.Fields {
		value := row.values[field.Name]
		if create.Row.Values[i].IsUnchanged() && value.IsSet() {
			create.Row.Values[i] = value
		}
	}
}
