package verify

import (
	"slices"

	"tailrace/cdc"
	"tailrace/internal/keystate"
)

// maxVersions bounds the versions of one key. Each optional event can double them.
const maxVersions = 64

// version is one state that a key's row may be in.
type version struct {
	state keystate.State
	// cells are never changed in place. They outlast a delete, for soft deletes and key changes.
	cells []cell
	// awaitsReplay says that a replayed event must still be applied, so this is no valid final row.
	awaitsReplay bool
}

func (v version) deleted() bool { return v.state.Presence == keystate.Deleted }

func (v version) equal(other version) bool {
	return v.state.Presence == other.state.Presence && v.state.Stamp == other.state.Stamp &&
		v.awaitsReplay == other.awaitsReplay && slices.Equal(v.cells, other.cells)
}

// after returns the version after one more event, and whether that event was applied or was stale.
func (v version) after(event *entry, beforeTruncate bool) (next version, applied bool) {
	state, effect := v.state.After(keystate.Event{Op: event.op, Stamp: event.stamp, BeforeTruncate: beforeTruncate})
	if effect == keystate.Stale {
		return v, false
	}
	next = version{state: state, cells: slices.Clone(event.cells)}
	for column, c := range next.cells {
		if c.kind == unchanged {
			next.cells[column] = v.fillIn(column, event, effect)
		}
	}
	return next, true
}

// fillIn returns the value of a column that the event calls unchanged.
func (v version) fillIn(column int, event *entry, effect keystate.Effect) cell {
	switch {
	case effect == keystate.First:
		return cell{kind: beforeFirstEvent}
	case effect == keystate.ClearsValues:
		return cell{kind: cleared}
	case v.state.Stamp.Partition != event.stamp.Partition:
		// The value depends on which partition the service read first.
		return cell{kind: likely, digest: v.cells[column].digest}
	}
	return v.cells[column]
}

// expectation has the versions that one key of a mirror may be in, if a given truncate is the table's latest.
type expectation struct {
	// truncate is nil for a table that was never truncated.
	truncate   *cdc.Truncate
	softDelete bool
	// versions has the likeliest first.
	versions []version
	// committed has the versions as they were after the last committed event.
	committed []version
	// spare is memory for the next versions.
	spare []version
}

// reset starts a new key, which has had no event.
func (x *expectation) reset() { x.versions = append(x.versions[:0], version{}) }

// apply takes every version through the event. Where the service may have left the event out, the
// version without it stays too.
func (x *expectation) apply(event *entry, need requirement) {
	beforeTruncate := isBefore(x.truncate, event)
	if beforeTruncate && !x.softDelete {
		return
	}

	next := x.spare[:0]
	allow := func(v version) {
		if !slices.ContainsFunc(next, v.equal) {
			next = append(next, v)
		}
	}
	for _, without := range x.versions {
		with, applied := without.after(event, beforeTruncate)
		// A tombstone does nothing to a row that the truncate has already marked as deleted.
		mayBeIgnored := event.op == cdc.Tombstone && without.state.BeforeTruncate
		if need == optional || mayBeIgnored {
			allow(without)
		}
		allow(with)
		if need == replayed && applied {
			// A later event may have been written before the replay. Only such an event makes this version valid.
			without.awaitsReplay = true
			allow(without)
		}
	}
	if len(next) > maxVersions {
		// Keep both ends: the versions with all of the dead letters, and those with none.
		next = slices.Delete(next, maxVersions/2, len(next)-maxVersions/2)
	}
	x.spare = x.versions
	x.versions = next
}

// isBefore reports whether a row or an event is from before the truncate, which may be nil.
func isBefore(truncate *cdc.Truncate, e *entry) bool {
	if truncate != nil && e.has(flagUnwritten) {
		return true
	}
	keep, err := truncate.Screen(&cdc.Change{Op: e.op, Stamp: e.stamp, CommitTime: e.commitTime}, false)
	// If the two cannot be ordered, the service stops before it removes anything.
	return err == nil && !keep
}

// mustReplace reports whether a committed event has to replace a row whose own event is not in Kafka.
func mustReplace(event *entry, need requirement, row *entry) bool {
	repeatsDelete := event.op == cdc.Tombstone && row.op != cdc.Upsert
	if need == optional || repeatsDelete {
		return false
	}
	if row.has(flagUnwritten) {
		return true
	}
	if row.stamp.Partition == cdc.NoPartition {
		// The row is from a bare line given to `apply`, perhaps after the event. Only a position is certain.
		higherPosition := !row.stamp.Position.None() && event.stamp.Position.Compare(row.stamp.Position) > 0
		return higherPosition && !event.stamp.Loose
	}
	// A replay never beats a later offset of its own partition.
	rowIsLater := event.stamp.Partition == row.stamp.Partition && event.stamp.Offset < row.stamp.Offset
	if need != required && rowIsLater {
		return false
	}
	return event.stamp.Beats(row.stamp)
}
