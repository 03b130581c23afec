package snapshots

import (
	"fmt"
	"slices"
	"time"

	"tailrace/cdc"
	"tailrace/schemaevo"
)

// RecordMargin is how far, in milliseconds, the Kafka timestamps of different partitions may be out of order.
const RecordMargin = 5_000

// Snapshot is an initial or blocking snapshot of one table, as far as its topic shows it.
type Snapshot struct {
	Position cdc.Position
	// Time is the source's time of the earliest read, in Unix microseconds, or 0.
	Time int64
	// Start and End are the Kafka timestamps of the earliest and the latest read, in Unix milliseconds.
	Start, End int64
	Reads      int64
	// Complete says that the connector got to the table's last row.
	Complete     bool
	HasFirstRead bool

	hasLastRead bool
	earliest    Event
	runs        map[int32]run
}

func (s *Snapshot) summarize() {
	var latestRunStart int64
	for _, r := range s.runs {
		isEarlier := r.first.RecordTime < s.Start || r.first.RecordTime == s.Start && r.first.Stamp.Partition < s.earliest.Stamp.Partition
		if s.Reads == 0 || isEarlier {
			s.earliest = r.first
			s.Start = r.first.RecordTime
			s.Time = r.first.CommitTime
		}
		s.End = max(s.End, r.last.RecordTime)
		s.Reads += r.reads
		s.HasFirstRead = s.HasFirstRead || r.first.Marker == FirstRead
		latestRunStart = max(latestRunStart, r.first.RecordTime)
	}
	for _, r := range s.runs {
		// A last read that is older than some partition's reads ended an earlier snapshot at this position.
		if r.last.Marker == LastRead && r.last.RecordTime+RecordMargin >= latestRunStart {
			s.hasLastRead = true
		}
	}
}

// String names the snapshot for messages.
func (s *Snapshot) String() string {
	return fmt.Sprintf("the snapshot of %s (%d row(s))", time.UnixMilli(s.Start).UTC().Format(time.RFC3339), s.Reads)
}

// Offsets returns those of the snapshot's first and last read in a partition, if it has any there.
func (s *Snapshot) Offsets(partition int32) (first, last int64, found bool) {
	r, found := s.runs[partition]
	return r.first.Stamp.Offset, r.last.Stamp.Offset, found
}

// ShowsStart reports whether the partition is known to have had no read of the snapshot before those that were found.
func (s *Snapshot) ShowsStart(partition int32) bool {
	r := s.runs[partition]
	return r.followsEvent || r.first.Marker == FirstRead
}

// EndsIn reports whether the partition has the snapshot's last read.
func (s *Snapshot) EndsIn(partition int32) bool { return s.runs[partition].last.Marker == LastRead }

// IsBehindStream reports whether an earlier event of some partition has a higher position, which makes
// the read of its key stale.
func (s *Snapshot) IsBehindStream() bool {
	for _, r := range s.runs {
		if r.highestBefore.Compare(s.Position) > 0 {
			return true
		}
	}
	return false
}

// SpeakFor reports whether one snapshot covers all rows of the table: a mirror that one source table feeds.
func SpeakFor(table schemaevo.Table) bool {
	isRouted := table.Provenance.OtherSourceTable != "" || slices.ContainsFunc(table.Key, cdc.IsRouterColumn)
	return !table.Log && len(table.Topics) == 1 && !isRouted && table.SourceColumn == ""
}

// Row is what decides whether a snapshot lacks a live row of the mirror.
type Row struct {
	Stamp      cdc.Stamp
	CommitTime int64
	// Adopted says that no event has written the row.
	Adopted bool
}

// Lacks reports whether the row's last event came before the snapshot. Once the snapshot is wholly
// written, that leaves only the rows that it did not contain.
//
// A lower position alone does not tell: a PostgreSQL transaction that was open during the snapshot has one too.
func (s *Snapshot) Lacks(row Row) bool {
	if row.Adopted {
		return true
	}
	isBehind := row.Stamp.Position.Compare(s.Position) < 0
	r, hasReads := s.runs[row.Stamp.Partition]
	if !hasReads {
		return isBehind && row.CommitTime <= s.Time
	}
	// The offset can be one of an earlier topic of the same name.
	committedLongBefore := row.CommitTime != 0 && row.CommitTime < s.Time-cdc.ClockMargin
	return row.Stamp.Offset < r.first.Stamp.Offset || isBehind && committedLongBefore
}

// Includes reports whether an event is one of the snapshot's reads, or came after the start of them.
func (s *Snapshot) Includes(e Event) bool {
	if r, hasReads := s.runs[e.Stamp.Partition]; hasReads {
		return e.Stamp.Offset >= r.first.Stamp.Offset
	}
	return e.RecordTime >= s.Start
}
