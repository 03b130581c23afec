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

// followedRow is what a key holds, as far as its events have been followed.
type followedRow struct {
	state keystate.State
	// lastEvent is the stamp of the event that was applied last. The state may have kept a higher position.
	lastEvent cdc.Stamp
	// values go by source column. They outlast a delete.
	values map[string]typing.Value
}

// fillInKeyChanges gives each create half the unchanged values of the old key's row. It follows the
// keys through the events, from their stored rows on. It takes values only from a row whose delete has
// been seen: until then, the old key's partition may still hold a newer value. It also saves each
// deleted row, for a create half that comes in a later batch.
func (w *Writer) fillInKeyChanges(ctx context.Context, f *flush, t *target, part []events.Event) error {
	if t.appendOnly || !events.Any(part, isKeyChangeHalf) {
		return nil
	}
	// A key that does not fit its column yet could not be followed.
	if err := w.rescale(ctx, f, t, part); err != nil {
		return err
	}
	c := w.newCaster(t)
	if keyChangesAreComplete(part, c) {
		return nil
	}
	rows, err := w.readFollowedRows(ctx, t, part, c)
	if err != nil {
		return err
	}
	for i := range part {
		e := &part[i]
		if e.NeedsOldRow() {
			oldKey := events.KeyID(c.castKey(e.OldKey))
			rows[oldKey].fillIn(e)
			w.movedRows.find(oldKey, e.Position).fillIn(e)
		}
		change, makesRow, err := c.changeOf(e)
		if err != nil || !makesRow { // the fold reports the error
			continue
		}
		key := events.KeyID(c.castKey(e.Key))
		row, isFollowed := rows[key]
		if !isFollowed {
			continue
		}
		// At the row's own position, the create is a repeat, and keeps what was filled in the first time.
		e.ReplacesOlderRow = e.IsUnfilledCreate() && row.state.Stamp.Position.Compare(e.Position) < 0
		row.apply(change, e)
		if e.BeginsKeyChange() && row.wasDeletedFor(e) {
			w.movedRows.keep(key, e.Position, row)
		}
	}
	return nil
}

func isKeyChangeHalf(e *events.Event) bool {
	return e.NeedsOldRow() || e.BeginsKeyChange() || e.IsUnfilledCreate()
}

// keyChangesAreComplete reports whether each delete half has its create half here, and no create lacks a value.
// Then no row need be read, which would cost a query and could wake a warehouse.
func keyChangesAreComplete(part []events.Event, c *caster) bool {
	unmatchedDeletes := map[keyChange]int{}
	for i := range part {
		e := &part[i]
		switch {
		case e.NeedsOldRow() || e.IsUnfilledCreate():
			return false
		case e.BeginsKeyChange():
			unmatchedDeletes[keyChange{events.KeyID(c.castKey(e.Key)), e.Position}]++
		case e.OldKey.Values != nil && e.IsPending():
			unmatchedDeletes[keyChange{events.KeyID(c.castKey(e.OldKey)), e.Position}]--
		}
	}
	return !slices.ContainsFunc(slices.Collect(maps.Values(unmatchedDeletes)), func(count int) bool { return count > 0 })
}

// readFollowedRows returns a row for the old and the new key of each half, by events.KeyID. A key that
// has no stored row gets an empty one.
func (w *Writer) readFollowedRows(ctx context.Context, t *target, part []events.Event, c *caster) (map[string]*followedRow, error) {
	rows := map[string]*followedRow{}
	var keys [][]typing.Value
	for i := range part {
		e := &part[i]
		if !isKeyChangeHalf(e) {
			continue
		}
		for _, key := range [][]typing.Value{c.castKey(e.Key), c.castKey(e.OldKey)} {
			if key != nil {
				keys = append(keys, key)
				rows[events.KeyID(key)] = &followedRow{values: map[string]typing.Value{}}
			}
		}
	}
	stored, err := w.readRows(ctx, t, keys)
	for id, row := range stored {
		rows[id] = followedRowFrom(row, t.table)
	}
	return rows, err
}

func followedRowFrom(stored destinations.StoredRow, table schemaevo.Table) *followedRow {
	row := &followedRow{state: keystate.State{Presence: keystate.Live, Stamp: stored.Stamp}, values: map[string]typing.Value{}}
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

// apply does to the row what the write of the event's change will do.
func (row *followedRow) apply(change cdc.Change, e *events.Event) {
	next, effect := row.state.After(keystate.Event{Op: change.Op, Stamp: change.Stamp})
	if effect == keystate.Stale {
		return
	}
	row.state = next
	row.lastEvent = change.Stamp
	if effect == keystate.ClearsValues || e.ReplacesOlderRow {
		clear(row.values)
	}
	for i, v := range e.Row.Values {
		if !v.IsUnchanged() {
			row.values[e.Row.Shape.Fields[i].Name] = v
		}
	}
}

// wasDeletedFor reports whether the row has values, and was deleted by the key change that the event is half of.
func (row *followedRow) wasDeletedFor(half *events.Event) bool {
	if row == nil || row.state.Presence != keystate.Deleted || len(row.values) == 0 {
		return false
	}
	if !half.Position.None() && row.lastEvent.Position == half.Position {
		return true
	}
	// In one partition, only a tombstone lies between the halves.
	distance := half.Record.Offset - row.lastEvent.Offset
	return row.lastEvent.Partition == half.Record.Partition && distance >= 0 && distance <= 2
}

// fillIn gives the create half the row's values in place of its placeholders, if the row is the one
// that its delete half removed. The row may be nil.
func (row *followedRow) fillIn(create *events.Event) {
	if !row.wasDeletedFor(create) {
		return
	}
	for i, field := range create.Row.Shape.Fields {
		value := row.values[field.Name]
		if create.Row.Values[i].IsUnchanged() && value.IsSet() {
			create.Row.Values[i] = value
		}
	}
}
