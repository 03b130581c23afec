package verify

import (
	"slices"

	"tailrace/cdc"
	"tailrace/internal/keystate"
	"tailrace/internal/snapshots"
)

// maxVersions bounds the versions of one key. Each optional event can double them.
const maxVersions = 64

// version is one state that a key's row may be in.
type version struct {
	state keystate.State
	// commitTime is that of the latest event.
	commitTime int64
	// flags are those of the latest event.
	flags entryFlags
	// cells are never changed in place. They outlast a delete, for soft deletes and key changes.
	cells []cell
	// awaitsReplay says that a replayed event must still be applied, so this is no valid final row.
	awaitsReplay bool
}

func (v version) deleted() bool { return v.state.Presence == keystate.Deleted }

func (v version) live() bool { return v.state.Presence == keystate.Live && !v.state.BeforeTruncate }

func (v version) equal(other version) bool {
	return v.state.Presence == other.state.Presence && v.state.Stamp == other.state.Stamp &&
		v.state.BeforeTruncate == other.state.BeforeTruncate && v.awaitsReplay == other.awaitsReplay && slices.Equal(v.cells, other.cells)
}

// hasDroppedValues reports whether the version owes something to an event that is bad and has no dead letter.
func (v version) hasDroppedValues() bool {
	return v.flags&flagDropped != 0 || slices.ContainsFunc(v.cells, func(c cell) bool { return c.kind == dropped })
}

// expectation has the versions that one key of a mirror may be in, if a given truncate is the table's latest.
type expectation struct {
	// truncate is nil for a table that was never truncated.
	truncate *cdc.Truncate
	// truncates are all those of the key's shard.
	truncates *truncates
	facts     *tableFacts
	// versions has the likeliest first.
	versions []version
	// passed has the versions that the key has been in since its last committed event.
	passed []version
	// spare is memory for the next versions.
	spare []version
}

// reset starts a new key, which has had no event.
func (x *expectation) reset() {
	x.versions = append(x.versions[:0], version{})
	x.passed = x.passed[:0]
}

// after returns the version after one more event, and whether that event was applied or was stale.
func (x *expectation) after(v version, event *entry, beforeTruncate bool) (next version, applied bool) {
	// With hard deletes, events from before the truncate count only for the old rows of key changes.
	// They have no bearing on later events.
	state := v.state
	removed := !x.facts.table.SoftDelete && state.BeforeTruncate && !beforeTruncate
	if removed {
		state = keystate.State{}
	}
	repeatsRemoved := !x.facts.table.SoftDelete && beforeTruncate && state.Presence != keystate.Unseen && !state.BeforeTruncate
	state, effect := state.After(keystate.Event{Op: event.op, Stamp: event.stamp, BeforeTruncate: beforeTruncate})
	if effect == keystate.Stale || repeatsRemoved {
		return v, false
	}
	if removed {
		effect = keystate.ClearsValues
	}

	next = version{state: state, commitTime: event.commitTime, flags: event.flags, cells: slices.Clone(event.cells)}
	for column, c := range next.cells {
		if c.kind != unchanged {
			continue
		}
		filled := x.fillIn(v, column, event, effect)
		filled.placeholder = filled.placeholder || c.placeholder
		next.cells[column] = filled
	}
	return next, true
}

// fillIn returns the value of a column that the event calls unchanged.
func (x *expectation) fillIn(v version, column int, event *entry, effect keystate.Effect) cell {
	if effect == keystate.First {
		return cell{kind: beforeFirstEvent}
	}
	// A prune leaves the values of a row that later events have changed. Reading the topic again after it does not.
	if snapshots.IsPrune(x.truncate) && v.state.BeforeTruncate {
		return cell{kind: likely}
	}
	changedPartition := v.state.Stamp.Partition != event.stamp.Partition
	lacksPosition := v.state.Stamp.Position.None() || event.stamp.Position.None()
	// Kafka trims each partition by itself, so it may have lost an event between these two.
	orderUnknown := changedPartition && (lacksPosition || x.facts.lacksEvents)
	if effect == keystate.ClearsValues {
		if orderUnknown {
			return cell{kind: likely}
		}
		return cell{kind: cleared}
	}

	earlier := &entry{op: cdc.Upsert, stamp: v.state.Stamp, commitTime: v.commitTime}
	truncates := x.truncates
	truncated := anyBetween(truncates.certain, earlier, event)
	if truncated && event.op == cdc.Upsert && !orderUnknown {
		return cell{kind: cleared}
	}
	value := v.cells[column]
	mayBeTruncated := truncated || anyBetween(truncates.uncertain, earlier, event) || truncates.overflowed && v.state.BeforeTruncate
	if value.kind == exact && (orderUnknown || mayBeTruncated) {
		value.kind = likely
	} else if orderUnknown || mayBeTruncated {
		value = cell{kind: likely}
	}
	return value
}

// rememberVersions adds the present versions to those that the key has passed.
func (x *expectation) rememberVersions() { x.passed = limitVersions(append(x.passed, x.versions...)) }

// limitVersions keeps both ends: the versions with all of the optional events, and those with none.
func limitVersions(versions []version) []version {
	if len(versions) <= maxVersions {
		return versions
	}
	return slices.Delete(versions, maxVersions/2, len(versions)-maxVersions/2)
}

// apply takes every version through the event. Where the service may have left the event out, the
// version without it stays too.
func (x *expectation) apply(event *entry, need requirement) {
	beforeTruncate := isBefore(x.truncate, event)
	next := x.spare[:0]
	allow := func(v version) {
		if !slices.ContainsFunc(next, v.equal) {
			next = append(next, v)
		}
	}
	for _, without := range x.versions {
		with, applied := x.after(without, event, beforeTruncate)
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
	x.spare = x.versions
	x.versions = limitVersions(next)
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
