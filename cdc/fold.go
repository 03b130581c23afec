package cdc

import (
	"slices"

	"tailrace/typing"
)

// Op is what a change does to its row.
type Op uint8

// The operations.
const (
	// Upsert inserts or replaces the row.
	Upsert Op = iota
	// Delete removes the row, or moves on the stamp of a key that is deleted already.
	Delete
	// Tombstone removes a live row, and changes nothing for a deleted key.
	Tombstone
)

// Change is one event, cast to its table's columns.
type Change struct {
	Op    Op
	Stamp Stamp
	// CommitTime is when the source committed, in Unix microseconds; 0 if the event does not say.
	CommitTime int64
	// Values has an entry per column. Unless Op is Upsert, all but the key's are unchanged,
	// except in a soft delete that Truncate.Screen made.
	Values []typing.Value
}

// Row stands for a run of one key's changes. Its Change is the last of them, with unchanged
// values filled in from the earlier ones.
//
// The stored row may be newer than part of the run, and only the destination can tell. So what
// was filled in keeps the stamp that it came with, and applies only if that stamp wins too.
type Row struct {
	Change
	// Carried is nil or has an entry per column: where a filled-in value came from, else nil.
	Carried []*Stamp
	// LastUpsert is set on a soft delete that follows an upsert in its run. If that upsert wins
	// over a deleted row, the row's old values are gone, although it ends up deleted again.
	LastUpsert *Stamp
}

// Fold reduces changes to rounds with one Row per key. Writing the rounds in order leaves the same
// table as writing each change alone, so the result never depends on where batches were cut.
//
// Changes fold together while their stamps ascend, which in a steady stream they do. One that steps
// back goes to the next round rather than being dropped: it still wins if the stored row is loose.
type Fold struct {
	key        []int
	softDelete bool
	rounds     [][]Row
	latest     map[string]place
	keyBuffer  []byte
	spare      []typing.Value
}

type place struct{ round, row int }

// NewFold returns an empty Fold for a table whose key is the columns at the given indexes.
func NewFold(key []int, softDelete bool) *Fold {
	return &Fold{key: key, softDelete: softDelete, latest: map[string]place{}}
}

// Rounds returns what to write, in order.
func (f *Fold) Rounds() [][]Row { return f.rounds }

// Add takes the next change in offset order. It does not keep c.Values.
func (f *Fold) Add(c Change) { f.add(c, true) }

// AddApart is Add for replays, which are not folded: each change of a key gets a round of its own.
// Changes of different keys still share rounds.
func (f *Fold) AddApart(c Change) { f.add(c, false) }

// AddFirst is Add for a log table. It ignores a change whose key it has had.
func (f *Fold) AddFirst(c Change) {
	if _, seen := f.find(c); !seen {
		f.open(c, 0)
	}
}

// find leaves the change's key in keyBuffer, for open.
func (f *Fold) find(c Change) (at place, seen bool) {
	f.keyBuffer = f.keyBuffer[:0]
	for _, column := range f.key {
		f.keyBuffer = c.Values[column].AppendKey(f.keyBuffer)
	}
	at, seen = f.latest[string(f.keyBuffer)]
	return at, seen
}

func (f *Fold) add(c Change, mayFold bool) {
	round := 0
	if at, seen := f.find(c); seen {
		row := &f.rounds[at.round][at.row]
		// Whether a tombstone does anything depends on the stored row, so it stands alone.
		if mayFold && row.Op != Tombstone && c.Op != Tombstone && row.Stamp.ascendsTo(c.Stamp) {
			f.extend(row, c)
			return
		}
		round = at.round + 1
	}
	f.open(c, round)
}

func (f *Fold) open(c Change, round int) {
	if round == len(f.rounds) {
		f.rounds = append(f.rounds, nil)
	}
	f.latest[string(f.keyBuffer)] = place{round, len(f.rounds[round])}
	c.Values = f.keep(c.Values)
	f.rounds[round] = append(f.rounds[round], Row{Change: c})
}

// keep copies values into memory that is allocated for many rows at a time.
func (f *Fold) keep(values []typing.Value) []typing.Value {
	if len(f.spare) < len(values) {
		f.spare = make([]typing.Value, len(values)*min(len(f.latest), 256))
	}
	kept := f.spare[:len(values):len(values)]
	f.spare = f.spare[len(values):]
	copy(kept, values)
	return kept
}

func (f *Fold) extend(row *Row, next Change) {
	if next.Op == Delete && !f.softDelete || !slices.ContainsFunc(next.Values, typing.Value.IsUnchanged) {
		copy(row.Values, next.Values)
		row.Carried, row.LastUpsert = nil, nil
	} else {
		row.carryInto(next)
	}
	row.Op, row.Stamp, row.CommitTime = next.Op, next.Stamp, next.CommitTime
}

func (row *Row) carryInto(next Change) {
	if row.Carried == nil {
		row.Carried = make([]*Stamp, len(row.Values))
	}
	previous := new(row.Stamp)
	for i, v := range next.Values {
		switch {
		case !v.IsUnchanged():
			row.Values[i], row.Carried[i] = v, nil
		case row.Op == Delete && next.Op == Upsert: // a delete cuts the carry
			row.Values[i], row.Carried[i] = typing.Value{}, previous
		case row.Carried[i] == nil && !row.Values[i].IsUnchanged():
			row.Carried[i] = previous
		}
	}
	if next.Op == Upsert {
		row.LastUpsert = nil
	} else if row.Op == Upsert {
		row.LastUpsert = previous
	}
}
