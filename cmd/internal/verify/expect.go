package verify

import (
	"slices"

	"tailrace/cdc"
)

// maxVersions bounds the versions of one key that dead letters leave open.
const maxVersions = 64

// duty says whether an event has to show in the table.
type duty uint8

const (
	due duty = iota
	// perhaps is for an event that the table may have or lack, such as an open dead letter.
	perhaps
	// replayed events have landed, but perhaps only after a later event, to which they then lost.
	replayed
	// needed events are due, and known to have come too late.
	needed
)

// version is a state that a key can be in. Its cells are never changed in place, and outlast a delete.
type version struct {
	seen, deleted bool
	// truncated marks a soft-deleted row from before the floor.
	truncated bool
	// owing marks a version that a replay has yet to land on, and that the table cannot be left in.
	owing bool
	stamp cdc.Stamp
	cells []cell
}

func (v version) equal(w version) bool {
	return v.seen == w.seen && v.deleted == w.deleted && v.owing == w.owing && v.stamp == w.stamp && slices.Equal(v.cells, w.cells)
}

// after is the rule of docs/ordering.md for one event, with no folding and no SQL.
func (v version) after(e *entry, beforeFloor bool) (next version, won bool) {
	if v.seen && (e.op == cdc.Tombstone && v.deleted || !e.stamp.Beats(v.stamp)) {
		return v, false
	}
	next = version{seen: true, deleted: e.op != cdc.Upsert, truncated: beforeFloor, stamp: e.stamp, cells: slices.Clone(e.cells)}
	if v.seen && e.stamp.Position.Compare(v.stamp.Position) < 0 {
		next.stamp.Position, next.stamp.Loose = v.stamp.Position, true
	}
	for i, c := range next.cells {
		switch {
		case c.kind != unchanged:
		case !v.seen:
			next.cells[i] = cell{kind: inherited}
		case e.op == cdc.Upsert && (v.deleted || v.truncated && !beforeFloor):
			next.cells[i] = cell{kind: blank}
		case v.stamp.Partition != e.stamp.Partition: // it depends on which partition was read first
			next.cells[i] = cell{doubtful, v.cells[i].digest}
		default:
			next.cells[i] = v.cells[i]
		}
	}
	return next, true
}

// timeline follows one key of a mirror under one floor.
type timeline struct {
	floor      *cdc.Truncate
	softDelete bool
	// versions has the likeliest first.
	versions, atCommit, spare []version
}

func (t *timeline) restart() { t.versions = append(t.versions[:0], version{}) }

func isBefore(floor *cdc.Truncate, e *entry) bool {
	// What cannot be ordered stops the service before it removes anything.
	keep, err := floor.Screen(&cdc.Change{Op: e.op, Stamp: e.stamp, CommitTime: e.commitTime}, false)
	return floor != nil && e.flags&unstamped != 0 || !keep && err == nil
}

func (t *timeline) take(e *entry, d duty) {
	before := isBefore(t.floor, e)
	if before && !t.softDelete {
		return
	}
	next := t.spare[:0]
	keep := func(v version) {
		if !slices.ContainsFunc(next, v.equal) {
			next = append(next, v)
		}
	}
	for _, v := range t.versions {
		applied, won := v.after(e, before)
		// A tombstone does nothing to a row that the truncate reached first.
		if d == perhaps || e.op == cdc.Tombstone && v.truncated {
			keep(v)
		}
		if keep(applied); won && d == replayed {
			v.owing = true
			keep(v)
		}
	}
	if len(next) > maxVersions { // the two ends are "all of the letters" and "none of them"
		next = slices.Delete(next, maxVersions/2, len(next)-maxVersions/2)
	}
	t.versions, t.spare = next, t.versions
}

// overrules reports whether a committed event would have replaced a row that no event in the log wrote.
func overrules(e *entry, d duty, row *entry) bool {
	switch {
	case d == perhaps, e.op == cdc.Tombstone && row.op != cdc.Upsert:
		return false
	case row.flags&unstamped != 0:
		return true
	case row.stamp.Partition == cdc.NoPartition: // the line may have been applied afterwards
		return !row.stamp.Position.None() && e.stamp.Position.Compare(row.stamp.Position) > 0 && !e.stamp.Loose
	case d != due && e.stamp.Partition == row.stamp.Partition && e.stamp.Offset < row.stamp.Offset:
		return false
	}
	return e.stamp.Beats(row.stamp)
}
