package snapshots

import (
	"errors"
	"math"

	"tailrace/cdc"
)

// A prune is stored as the table's latest truncate, so every rule for truncates holds for it. It lies just
// above the highest of the rows to remove. That is as low as it can be, which keeps it clear of the changes
// of a transaction that was open during the snapshot.

// pruneB is the B of a prune's position. No event has it, so no event ties with a prune.
const pruneB = math.MaxUint64

// PruneOp is the _cdc_op of a prune in a history table.
const PruneOp = "p"

// IsPrune reports whether a table's latest truncate, which may be nil, was made by a prune.
func IsPrune(t *cdc.Truncate) bool { return t != nil && t.Stamp.Position.B == pruneB }

// Tally sorts the live rows of a mirror into those that a snapshot lacks and those to keep.
type Tally struct {
	Snapshot *Snapshot
	// Lacking and Kept count the rows.
	Lacking, Kept int64

	highestLacking cdc.Position
	lowestKept     cdc.Position
	unpositioned   bool
	// latestLacking is a commit time.
	latestLacking int64
}

// Add takes a live row, and reports whether the snapshot lacks it.
func (t *Tally) Add(row Row) (lacking bool) {
	position := row.Stamp.Position
	if !row.Adopted && position.None() {
		t.unpositioned = true
	}
	if t.Snapshot.Lacks(row) {
		t.Lacking++
		t.latestLacking = max(t.latestLacking, row.CommitTime)
		if position.Compare(t.highestLacking) > 0 {
			t.highestLacking = position
		}
		return true
	}
	if t.Kept == 0 || position.Compare(t.lowestKept) < 0 {
		t.lowestKept = position
	}
	t.Kept++
	return false
}

// Prune returns the truncate that removes the lacking rows and no other, or says why there is none.
func (t *Tally) Prune() (cdc.Truncate, error) {
	stamp := t.Snapshot.earliest.Stamp
	stamp.Loose = false
	stamp.Position = t.highestLacking
	stamp.Position.B = pruneB
	switch {
	case t.unpositioned:
		return cdc.Truncate{}, errors.New("some rows came from events without a position, so nothing tells whether they are older than the snapshot: rebuild the table")
	case stamp.Position.Compare(t.Snapshot.Position) > 0:
		return cdc.Truncate{}, errors.New("some rows from before the snapshot have positions that are not below its own, so its reads of them may have been stale: " +
			"if the source was restored, start a new epoch; then take another snapshot")
	case t.Kept > 0 && t.lowestKept.Compare(stamp.Position) <= 0:
		return cdc.Truncate{}, ErrOverlap
	}
	// An event that is behind a truncate and newer than it shows a reset, so the time must not be too early.
	return cdc.Truncate{Stamp: stamp, CommitTime: max(t.Snapshot.Time, t.latestLacking)}, nil
}

// ErrOverlap says that no position divides the rows to remove from the changes to keep.
var ErrOverlap = errors.New("a change that came after the snapshot has a position among those of the rows to remove, " +
	"as when a transaction was open for long or the connector repeated itself: take another snapshot")
