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

// Truncate is a table's latest truncate. No row from before it is live.
// A nil *Truncate means that the table was never truncated, and lets every change pass.
type Truncate struct {
	Stamp Stamp
	// CommitTime is in Unix microseconds; 0 if the event does not say.
	CommitTime int64
}

// order says when a change happened, compared with a truncate.
type order int

// The values are those of cmp.Compare.
const (
	before       order = -1
	unknownOrder order = 0
	after        order = 1
)

// orderOf says whether a change that is written after the truncate happened before or after it at the
// source. docs/ordering.md has the rule, which also runs in SQL against stored rows.
func (t *Truncate) orderOf(s Stamp, commitTime int64) order {
	own := t.Stamp
	byPosition := order(s.Position.Compare(own.Position))
	epochsDiffer := s.Position.Epoch != own.Position.Epoch
	bothHavePositions := !s.Position.None() && !own.Position.None()
	if byPosition != unknownOrder && (epochsDiffer || bothHavePositions) {
		return byPosition
	}
	if s.Partition == own.Partition {
		if s.Offset > own.Offset {
			return after
		}
		return before
	}
	onlyOneFromKafka := min(s.Partition, own.Partition) == NoPartition
	if onlyOneFromKafka {
		return after
	}
	timesComparable := t.Timed() && s.Loose && commitTime != 0
	timeApart := max(commitTime-t.CommitTime, t.CommitTime-commitTime)
	if timesComparable && timeApart > ClockMargin {
		return order(cmp.Compare(commitTime, t.CommitTime))
	}
	return unknownOrder
}

// Timed reports whether loose rows can be ordered against the truncate by their times.
//
// That needs a stream with positions. There, every loose row is a snapshot's read, whose time is when
// the row was true. Without positions a loose row may come from a statement, dated when it began.
func (t *Truncate) Timed() bool { return t.CommitTime != 0 && !t.Stamp.Position.None() }

// Latest returns the later of two truncates. It returns t itself unless the given one is later, so
// callers can compare pointers.
func (t *Truncate) Latest(truncate Truncate) (*Truncate, error) {
	if t == nil {
		return &truncate, nil
	}
	switch t.orderOf(truncate.Stamp, 0) {
	case after:
		return &truncate, nil
	case before:
		return t, nil
	default:
		sentAgain := !t.Stamp.Position.None() && truncate.Stamp.Position == t.Stamp.Position
		if sentAgain {
			return t, nil
		}
		return nil, t.unorderedError(truncate.Stamp)
	}
}

// Screen reports whether a change is still to be written, given the truncate. Call it before Fold.Add.
//
// With hard deletes, a change from before the truncate is dropped. With soft deletes it is kept, and an
// upsert is turned into a delete that has values. The deleted row is then the same in whatever order
// the partitions are read.
func (t *Truncate) Screen(c *Change, softDelete bool) (keep bool, err error) {
	if t == nil {
		return true, nil
	}
	switch t.orderOf(c.Stamp, c.CommitTime) {
	case after:
		return true, nil
	case before:
		if softDelete && c.Op == Upsert {
			c.Op = Delete
		}
		return softDelete, nil
	default:
		if c.Op == Upsert {
			return false, t.unorderedError(c.Stamp)
		}
		return true, nil // a delete is right on either side of the truncate
	}
}

func (t *Truncate) unorderedError(s Stamp) error {
	return fmt.Errorf("offset %d of partition %d, and the truncate at offset %d of partition %d: %w",
		s.Offset, s.Partition, t.Stamp.Offset, t.Stamp.Partition, ErrUnordered)
}
