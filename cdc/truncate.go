package cdc

import (
	"cmp"
	"errors"
	"fmt"
)

// ClockMargin is how far apart, in microseconds, a snapshot's read and a truncate must be for their
// times to order them.
const ClockMargin = 5_000_000

// ErrUnordered says that nothing tells whether a row came before a truncate or after it.
var ErrUnordered = errors.New("a truncate cannot be ordered against another partition, since their positions are missing or equal: " +
	"use a topic with one partition or switch truncates off, and rebuild the table from a snapshot")

// Truncate is a table's latest truncate. Nothing from before it is live. A nil Truncate lets everything pass.
type Truncate struct {
	Stamp Stamp
	// CommitTime is in Unix microseconds; 0 if the event does not say.
	CommitTime int64
}

// place returns -1 or 1 as what is written after the floor happened before or after it, and 0 if
// that cannot be known. docs/ordering.md has the rule, which also runs in SQL against stored rows.
func (f *Truncate) place(s Stamp, commitTime int64) int {
	own := f.Stamp.Position
	byPosition := s.Position.Compare(own)
	switch {
	case byPosition != 0 && (s.Position.Epoch != own.Epoch || !s.Position.None() && !own.None()):
		return byPosition
	case s.Partition == f.Stamp.Partition:
		return cmp.Or(cmp.Compare(s.Offset, f.Stamp.Offset), -1)
	case min(s.Partition, f.Stamp.Partition) == NoPartition:
		return 1
	case f.Timed() && s.Loose && commitTime != 0 && max(commitTime-f.CommitTime, f.CommitTime-commitTime) > ClockMargin:
		return cmp.Compare(commitTime, f.CommitTime)
	}
	return 0
}

// Timed reports whether the floor's time can order loose rows. Only where the stream has positions is
// a loose row a snapshot's read, whose time is when it was true. A statement's may be when it began.
func (f *Truncate) Timed() bool { return f.CommitTime != 0 && !f.Stamp.Position.None() }

// Latest returns the later of the floor and a truncate: f itself, if it stands.
func (f *Truncate) Latest(truncate Truncate) (*Truncate, error) {
	if f == nil {
		return &truncate, nil
	}
	switch place := f.place(truncate.Stamp, 0); {
	case place > 0:
		return &truncate, nil
	case place < 0, !f.Stamp.Position.None() && truncate.Stamp.Position == f.Stamp.Position: // sent again
		return f, nil
	}
	return nil, f.unordered(truncate.Stamp)
}

// Screen reports whether a change is to be folded, and comes before Fold.Add. With soft deletes, an
// upsert from before the floor becomes a delete that has values, so that the deleted row is the same
// in whatever order the partitions are read.
func (f *Truncate) Screen(c *Change, softDelete bool) (keep bool, err error) {
	if f == nil {
		return true, nil
	}
	switch place := f.place(c.Stamp, c.CommitTime); {
	case place > 0, place == 0 && c.Op != Upsert: // a delete is right on either side
		return true, nil
	case place == 0:
		return false, f.unordered(c.Stamp)
	case softDelete && c.Op == Upsert:
		c.Op = Delete
	}
	return softDelete, nil
}

func (f *Truncate) unordered(s Stamp) error {
	return fmt.Errorf("offset %d of partition %d, and the truncate at offset %d of partition %d: %w",
		s.Offset, s.Partition, f.Stamp.Offset, f.Stamp.Partition, ErrUnordered)
}
