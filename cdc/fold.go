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
	// Delete removes the row, or advances the position and offset of a key that is deleted already.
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

// Row is the result of folding consecutive changes of one key. Its Change is the last of them, with
// unchanged values filled in from the earlier ones.
//
// The stored row may be newer than some of those changes, and only the destination can tell. So a
// filled-in value keeps the stamp of its own change, and is written only if that stamp wins too.
type Row struct {
	Change
	// Carried has, for each column whose unchanged value was filled in, the stamp of the change that
	// supplied it. The entries of other columns are nil, and the slice may be nil if all would be.
	Carried []*Stamp
	// LastUpsert is set on a soft delete that was folded with an earlier upsert, and is that upsert's
	// stamp. If it beats a stored row that is deleted, the key was inserted again in between, so the
	// stored values must not be kept.
	LastUpsert *Stamp
	// Replaces is set only in a repair, and is the wrong row that the key had. It is nil if the key had none.
	Replaces *Found
}

// Found identifies a stored row as it was when it was read.
type Found struct {
	Stamp Stamp
	// Unwritten says that no event wrote the row, so that it has no stamp.
	Unwritten bool
}

// Fold reduces changes to rounds with one Row per key. Writing the rounds in order leaves the same
// table as writing each change alone, so the result never depends on where batches were cut.
//
// A key's changes are folded while their stamps ascend, as they do in a steady stream. A change that
// is out of order goes to the next round. It cannot be dropped, since it wins if the stored row is loose.
type Fold struct {
	key        []int
	softDelete bool
	rounds     [][]Row
	// latest locates the newest row of each encoded key.
	latest    map[string]rowIndex
	keyBuffer []byte
	// spare is allocated memory that no row uses yet.
	spare []typing.Value
}

// rowIndex locates a Row in Fold.rounds.
type rowIndex struct{ round, row int }

// maxRowsPerAllocation bounds the memory that Fold.spare can leave unused.
const maxRowsPerAllocation = 256

// NewFold returns an empty Fold for a table whose key is the columns at the given indexes.
func NewFold(key []int, softDelete bool) *Fold {
	return &Fold{key: key, softDelete: softDelete, latest: map[string]rowIndex{}}
}

// Rounds returns what to write, in order.
func (f *Fold) Rounds() [][]Row { return f.rounds }

// Add takes the next change in offset order. It does not keep c.Values.
func (f *Fold) Add(c Change) { f.add(c, true) }

// AddApart is Add for replays, which are not folded: each change of a key gets a round of its own.
// Changes of different keys still share rounds.
func (f *Fold) AddApart(c Change) { f.add(c, false) }

// AddFirst is Add for an append-only table. It keeps the first change of a key and ignores the rest.
func (f *Fold) AddFirst(c Change) {
	if _, seen := f.find(c); !seen {
		f.startRow(c, 0)
	}
}

// find locates the newest row of the change's key. It leaves the encoded key in keyBuffer, for startRow.
func (f *Fold) find(c Change) (at rowIndex, seen bool) {
	f.keyBuffer = f.keyBuffer[:0]
	for _, column := range f.key {
		f.keyBuffer = c.Values[column].AppendKey(f.keyBuffer)
	}
	at, seen = f.latest[string(f.keyBuffer)]
	return at, seen
}

func (f *Fold) add(c Change, mayFold bool) {
	at, seen := f.find(c)
	if !seen {
		f.startRow(c, 0)
		return
	}
	row := &f.rounds[at.round][at.row]
	// Whether a tombstone does anything depends on the stored row, so it is never folded.
	eitherIsTombstone := row.Op == Tombstone || c.Op == Tombstone
	if mayFold && !eitherIsTombstone && row.Stamp.ascendsTo(c.Stamp) {
		f.foldInto(row, c)
		return
	}
	f.startRow(c, at.round+1)
}

// startRow adds the change to a round as a new row. It must follow find for the same change.
func (f *Fold) startRow(c Change, round int) {
	if round == len(f.rounds) {
		f.rounds = append(f.rounds, nil)
	}
	f.latest[string(f.keyBuffer)] = rowIndex{round: round, row: len(f.rounds[round])}
	c.Values = f.copyValues(c.Values)
	f.rounds[round] = append(f.rounds[round], Row{Change: c})
}

// copyValues copies values into memory that is allocated for many rows at a time.
func (f *Fold) copyValues(values []typing.Value) []typing.Value {
	if len(f.spare) < len(values) {
		f.spare = make([]typing.Value, len(values)*min(len(f.latest), maxRowsPerAllocation))
	}
	copied := f.spare[:len(values):len(values)]
	f.spare = f.spare[len(values):]
	copy(copied, values)
	return copied
}

// foldInto applies the key's next change to its row.
func (f *Fold) foldInto(row *Row, next Change) {
	hardDelete := next.Op == Delete && !f.softDelete
	needsEarlierValues := !hardDelete && slices.ContainsFunc(next.Values, typing.Value.IsUnchanged)
	if needsEarlierValues {
		row.fillUnchanged(next)
	} else {
		copy(row.Values, next.Values)
		row.Carried = nil
		row.LastUpsert = nil
	}
	row.Op = next.Op
	row.Stamp = next.Stamp
	row.CommitTime = next.CommitTime
}

// fillUnchanged takes the values that next has. Where next says unchanged, it keeps the row's value
// and notes which change supplied that.
func (row *Row) fillUnchanged(next Change) {
	if row.Carried == nil {
		row.Carried = make([]*Stamp, len(row.Values))
	}
	previous := new(row.Stamp)
	reinserted := row.Op == Delete && next.Op == Upsert
	for i, v := range next.Values {
		switch {
		case !v.IsUnchanged():
			row.Values[i] = v
			row.Carried[i] = nil
		case reinserted: // no value survives a delete, so the column is NULL
			row.Values[i] = typing.Value{}
			row.Carried[i] = previous
		case row.Carried[i] == nil && !row.Values[i].IsUnchanged(): // the previous change supplied it
			row.Carried[i] = previous
		}
	}
	if next.Op == Upsert {
		row.LastUpsert = nil
	} else if row.Op == Upsert {
		row.LastUpsert = previous
	}
}
