// Package snapshots finds the initial and blocking snapshots in a topic's events, and decides which of
// a mirror's rows a snapshot lacks. It does no I/O.
package snapshots

import (
	"cmp"
	"slices"

	"tailrace/cdc"
)

// Marker says what part an event has in an initial or blocking snapshot.
type Marker uint8

const (
	// NoRead is a streamed change, or a read of an incremental snapshot.
	NoRead Marker = iota
	// Read is any read but the table's first and last. Old connectors mark most of those as a Read too.
	Read
	// FirstRead starts a table's snapshot.
	FirstRead
	// LastRead ends a table's snapshot. A table with one row has no FirstRead before it.
	LastRead
)

// Event is what a Finder needs to know of a record.
type Event struct {
	Marker Marker
	Stamp  cdc.Stamp
	// CommitTime is the source's time, in Unix microseconds, or 0.
	CommitTime int64
	// RecordTime is the Kafka timestamp, in Unix milliseconds.
	RecordTime int64
}

// maxRuns bounds the runs that are remembered of a partition.
const maxRuns = 16

// run is one snapshot's reads in one partition.
type run struct {
	first, last Event
	reads       int64
	// highestBefore is the highest position of the partition's earlier events.
	highestBefore cdc.Position
	// followsEvent says that the partition has an earlier event.
	followsEvent bool
}

// partition is what a Finder has seen of one partition.
type partition struct {
	runs     []run
	previous Event
	highest  cdc.Position
}

// Finder collects the snapshots of one topic. The zero Finder is ready for use.
type Finder struct {
	partitions map[int32]*partition
}

// Add takes the next event of its partition. Partitions may come in any order.
func (f *Finder) Add(e Event) {
	if f.partitions == nil {
		f.partitions = map[int32]*partition{}
	}
	p, seenBefore := f.partitions[e.Stamp.Partition]
	if !seenBefore {
		p = &partition{}
		f.partitions[e.Stamp.Partition] = p
	}
	if e.Marker != NoRead {
		if !continues(p.previous, e) {
			p.startRun(run{first: e, highestBefore: p.highest, followsEvent: seenBefore})
		}
		current := &p.runs[len(p.runs)-1]
		current.last = e
		current.reads++
	}
	p.previous = e
	if e.Stamp.Position.Compare(p.highest) > 0 {
		p.highest = e.Stamp.Position
	}
}

// continues reports whether a read belongs to the same snapshot as the event before it in its partition.
// All reads of a snapshot have one position, and the connector does not stream between them.
func continues(previous, read Event) bool {
	isOpen := previous.Marker == Read || previous.Marker == FirstRead
	return isOpen && read.Marker != FirstRead && read.Stamp.Position == previous.Stamp.Position
}

func (p *partition) startRun(r run) {
	if len(p.runs) == maxRuns {
		p.runs = slices.Delete(p.runs, 0, 1)
	}
	p.runs = append(p.runs, r)
}

// Snapshots returns what was found, the latest first. Of snapshots that have the same position, it
// keeps each partition's latest reads.
func (f *Finder) Snapshots() []*Snapshot {
	byPosition := map[cdc.Position]*Snapshot{}
	var found []*Snapshot
	for number, p := range f.partitions {
		for _, r := range p.runs {
			position := r.first.Stamp.Position
			if byPosition[position] == nil {
				byPosition[position] = &Snapshot{Position: position, runs: map[int32]run{}}
				found = append(found, byPosition[position])
			}
			byPosition[position].runs[number] = r
		}
	}
	for _, s := range found {
		s.summarize()
	}
	slices.SortFunc(found, func(a, b *Snapshot) int {
		return cmp.Or(cmp.Compare(b.End, a.End), b.Position.Compare(a.Position))
	})
	for i, s := range found {
		followsUnfinished := i+1 < len(found) && !found[i+1].hasLastRead
		// Without a first read, this may be only the end of that other snapshot, at another position.
		s.Complete = s.hasLastRead && (s.HasFirstRead || !followsUnfinished)
	}
	return found
}
