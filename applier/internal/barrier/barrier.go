// Package barrier keeps a key's events in order when partitions are added to its topic. The key may then
// move to another partition, and an update that leaves a value unchanged must not be written before
// the event that has the value. A barrier divides the topic at a time at which keys may have moved. No
// partition is written past it until all have been written up to it.
package barrier

import (
	"math"
	"slices"
)

// Offsets has an offset for each partition of a topic, by the partition's number.
type Offsets []int64

// firstShortOf returns the first partition whose offset is below the barrier's.
func (o Offsets) firstShortOf(barrier Offsets) (partition int32, found bool) {
	for i, offset := range barrier {
		if o[i] < offset {
			return int32(i), true
		}
	}
	return 0, false
}

// isWithin reports whether no partition is more than distance short of the barrier.
func (o Offsets) isWithin(distance int64, barrier Offsets) bool {
	for partition, offset := range barrier {
		if offset-o[partition] > distance {
			return false
		}
	}
	return true
}

func (o Offsets) raiseTo(barrier Offsets) {
	for partition, offset := range barrier {
		o[partition] = max(o[partition], offset)
	}
}

// Limits says how far each partition of one topic may be written. The zero Limits holds nothing back.
type Limits struct {
	// barriers are those not yet passed, the earliest first.
	barriers []Offsets
	written  Offsets
}

// NewLimits takes the barriers, earliest first, and how far each partition is known to be written.
func NewLimits(barriers []Offsets, written Offsets) Limits {
	l := Limits{written: slices.Clone(written)}
	for _, barrier := range barriers {
		l.barriers = append(l.barriers, slices.Clone(barrier))
	}
	// Barriers are listed one by one while records arrive. Two that crossed would wait for each other.
	for i := len(l.barriers) - 2; i >= 0; i-- {
		for partition, later := range l.barriers[i+1] {
			l.barriers[i][partition] = min(l.barriers[i][partition], later)
		}
	}
	l.dropPassed()
	return l
}

// Advance notes that a partition is written up to offset, and reports whether that passed a barrier.
func (l *Limits) Advance(partition int32, offset int64) (passed bool) {
	if !l.restricts(partition) {
		return false
	}
	l.written[partition] = max(l.written[partition], offset)
	before := len(l.barriers)
	l.dropPassed()
	return len(l.barriers) < before
}

// Limit returns the partition's first offset that may not be written yet.
func (l *Limits) Limit(partition int32) int64 {
	if !l.restricts(partition) {
		return math.MaxInt64
	}
	return l.barriers[0][partition]
}

// Awaited returns a partition that has yet to reach the next barrier, if there is a barrier.
func (l *Limits) Awaited() (partition int32, found bool) {
	if len(l.barriers) == 0 {
		return 0, false
	}
	return l.written.firstShortOf(l.barriers[0])
}

// FirstBeyond returns the earliest barrier that cannot be passed while the partition stays at offset.
func (l *Limits) FirstBeyond(partition int32, offset int64) (barrier Offsets, found bool) {
	if !l.restricts(partition) {
		return nil, false
	}
	for _, barrier := range l.barriers {
		if barrier[partition] > max(offset, l.written[partition]) {
			return barrier, true
		}
	}
	return nil, false
}

func (l *Limits) restricts(partition int32) bool {
	return len(l.barriers) > 0 && int(partition) < len(l.written)
}

func (l *Limits) dropPassed() {
	for len(l.barriers) > 0 {
		if _, waits := l.Awaited(); waits {
			return
		}
		l.barriers = l.barriers[1:]
	}
}
