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

// Gate says how far each partition of one topic may be written. The zero Gate holds nothing back.
type Gate struct {
	// barriers are those not yet passed, the earliest first.
	barriers []Offsets
	written  Offsets
}

// NewGate takes the barriers, earliest first, and how far each partition is known to be written.
func NewGate(barriers []Offsets, written Offsets) Gate {
	g := Gate{written: slices.Clone(written)}
	for _, barrier := range barriers {
		g.barriers = append(g.barriers, slices.Clone(barrier))
	}
	// Barriers are listed one by one while records arrive. Two that crossed would wait for each other.
	for i := len(g.barriers) - 2; i >= 0; i-- {
		for partition, later := range g.barriers[i+1] {
			g.barriers[i][partition] = min(g.barriers[i][partition], later)
		}
	}
	g.dropPassed()
	return g
}

// Advance notes that a partition is written up to offset, and reports whether that passed a barrier.
func (g *Gate) Advance(partition int32, offset int64) (passed bool) {
	if !g.restricts(partition) {
		return false
	}
	g.written[partition] = max(g.written[partition], offset)
	before := len(g.barriers)
	g.dropPassed()
	return len(g.barriers) < before
}

// Limit returns the partition's first offset that may not be written yet.
func (g *Gate) Limit(partition int32) int64 {
	if !g.restricts(partition) {
		return math.MaxInt64
	}
	return g.barriers[0][partition]
}

// Awaited returns a partition that has yet to reach the next barrier, if there is a barrier.
func (g *Gate) Awaited() (partition int32, found bool) {
	if len(g.barriers) == 0 {
		return 0, false
	}
	return g.written.firstShortOf(g.barriers[0])
}

// FirstBeyond returns the earliest barrier that cannot be passed while the partition stays at offset.
func (g *Gate) FirstBeyond(partition int32, offset int64) (barrier Offsets, found bool) {
	if !g.restricts(partition) {
		return nil, false
	}
	for _, barrier := range g.barriers {
		if barrier[partition] > max(offset, g.written[partition]) {
			return barrier, true
		}
	}
	return nil, false
}

func (g *Gate) restricts(partition int32) bool {
	return len(g.barriers) > 0 && int(partition) < len(g.written)
}

func (g *Gate) dropPassed() {
	for len(g.barriers) > 0 {
		if _, waits := g.Awaited(); waits {
			return
		}
		g.barriers = g.barriers[1:]
	}
}
