package watermark

import (
	"strings"
	"time"
)

const (
	// maxNameBytes keeps a commit's metadata small. No topic's name is longer.
	maxNameBytes = 249
	// maxClockLead is how far a commit time may be ahead of its record's timestamp. A later one is wrong, and
	// would have the watermark claim the future.
	maxClockLead = time.Minute
	// chunkPauses is the number of margins without a read after which an incremental snapshot is taken to have
	// ended. Its events do not say so.
	chunkPauses = 3
)

// Log names a sequence of changes that reach Kafka in the order of their commits.
type Log struct {
	Connector string `json:"connector,omitempty"`
	// Database is set if the connector reads each database by itself.
	Database string `json:"database,omitempty"`
	// Guessed says that no event names the log, and that Connector is a topic's name.
	Guessed bool `json:"guessed,omitempty"`
}

// join returns the log of a topic whose events have shown both. A name replaces a guess, since a connector's
// format may change.
func (l Log) join(other Log) (joined Log, isOne bool) {
	switch {
	case l == Log{} || l.Guessed && !other.Guessed:
		return other, true
	case other.Guessed && !l.Guessed:
		return l, true
	}
	return l, l == other
}

// String is also how the names of the log's topics begin, unless they are routed.
func (l Log) String() string {
	if l.Database == "" {
		return l.Connector
	}
	return l.Connector + "." + l.Database
}

// Origin says where the connector took an event from.
type Origin uint8

// The origins.
const (
	// Untold is for a record that does not say.
	Untold Origin = iota
	Streamed
	// SnapshotRead is part of an initial or blocking snapshot, during which nothing is streamed.
	SnapshotRead
	IncrementalRead
	// Unordered is for a connector that is not known to keep to the order of commits.
	Unordered
)

// Event is what the watermark needs of one.
type Event struct {
	// Log is zero if the event does not name it.
	Log    Log
	Origin Origin
	// CommitTime is in Unix microseconds, or 0.
	CommitTime int64
	Topic      string
	RecordTime time.Time
}

// Source is what a partition's events have shown of their source. The times are Unix microseconds.
type Source struct {
	Log
	// Unordered says that the events come from several logs, or from none that keeps an order. The
	// partition's watermark then stands still.
	Unordered bool `json:"unordered,omitempty"`
	// Streamed is the latest commit time of a streamed event.
	Streamed int64 `json:"streamed,omitempty"`
	// SnapshotUntil is the time that the log must have passed before the latest snapshot counts as ended.
	SnapshotUntil int64 `json:"snapshot_until,omitempty"`
}

// Observe takes the partition's next good event.
func (s *Source) Observe(e Event, margin time.Duration) {
	if e.Origin == Untold || s.Unordered {
		return
	}
	log, isOne := s.join(e.log())
	isTooLong := len(log.Connector)+len(log.Database) > maxNameBytes
	if e.Origin == Unordered || !isOne || isTooLong {
		*s = Source{Unordered: true}
		return
	}
	if s.Log != log { // the event's strings share its record's memory
		s.Log = Log{Connector: strings.Clone(log.Connector), Database: strings.Clone(log.Database), Guessed: log.Guessed}
		s.Streamed = 0
	}

	produced := e.RecordTime.UnixMicro()
	if produced <= 0 {
		produced = e.CommitTime
	}
	switch e.Origin {
	case SnapshotRead:
		s.SnapshotUntil = max(s.SnapshotUntil, min(e.CommitTime, produced))
	case IncrementalRead:
		s.SnapshotUntil = max(s.SnapshotUntil, produced+chunkPauses*margin.Microseconds())
	case Streamed:
		if e.CommitTime <= produced+maxClockLead.Microseconds() {
			s.Streamed = max(s.Streamed, e.CommitTime)
		}
	}
}

// log falls back on the topic itself. Its name does not tell which other topics share its connector, since
// a router may have chosen it.
func (e Event) log() Log {
	if e.Log.Connector != "" {
		return e.Log
	}
	return Log{Connector: e.Topic, Guessed: true}
}

// admits reports whether a partition with this source may be called complete as far as the head.
func (s Source) admits(head Head) bool {
	log, isOne := s.join(head.Log)
	isOfLog := isOne && log == head.Log
	return isOfLog && !s.Unordered && head.Time >= s.SnapshotUntil
}
