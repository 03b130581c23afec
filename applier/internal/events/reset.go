package events

import (
	"tailrace/cdc"
	"tailrace/schemaevo"
)

// truncateMargin, in microseconds, allows for a truncate whose time is when it began to wait for its lock.
const truncateMargin = 60_000_000

// highestPosition is how far a partition has come in the source's log. It is part of the Checkpoint.
type highestPosition struct {
	// Position is the highest of the events that are not loose.
	Position storedPosition `json:"position,omitzero"`
	// CommitTime is the latest of all events', in Unix microseconds. Some sources give an event the time at
	// which its statement began, so the event with the highest position need not have the latest time.
	CommitTime int64 `json:"commit_time,omitempty"`
	// Fall is the latest run of events that showed a reset, until a new epoch begins.
	Fall fall `json:"fall,omitzero"`
	// Snapshot is the latest initial snapshot, until Position has reached it.
	Snapshot snapshotPosition `json:"snapshot,omitzero"`
	// LastRead is the position of the latest snapshot read that was not loose.
	LastRead storedPosition `json:"read,omitzero"`
	// Repeated is the position of the latest streamed event, while the connector repeats itself.
	Repeated storedPosition `json:"repeated,omitzero"`
	// CoversReads is set if Position takes in the partition's snapshot reads. A commit may lack them.
	CoversReads bool `json:"covers_reads,omitempty"`
}

// fall is a run of events that are behind the highest position, although they were committed later.
type fall struct {
	First logPoint       `json:"first"`
	Last  storedPosition `json:"last"`
	// Stage says what has followed the first run.
	Stage fallStage `json:"stage,omitempty"`
}

// fallStage is stored, so its values must not change.
type fallStage uint8

const (
	// stillBehind is what a reset looks like.
	stillBehind fallStage = iota
	// risenAgain follows an event past the highest position: the new source has caught up, or the old one goes on.
	risenAgain
	// alternating follows a return to the low positions, so there are two servers.
	alternating
)

// add takes the next event that is behind the given position.
func (f *fall) add(next logPoint, highest cdc.Position) {
	switch {
	case f.Last.None():
		*f = fall{First: next}
	case f.Stage == stillBehind:
	case f.isContinuedBy(next.Position.Position, highest):
		f.Stage = alternating
	default: // a reset of its own
		*f = fall{First: next}
	}
	f.Last = next.Position
}

// isContinuedBy reports whether a position follows on from the low ones, and is nearer to them than to the highest.
func (f *fall) isContinuedBy(next, highest cdc.Position) bool {
	return next.Compare(f.Last.Position) >= 0 && wholeA(next).Cmp(halfWay(f.Last.Position, highest)) <= 0
}

// noteRise takes the position of an event that is not behind.
func (f *fall) noteRise(position cdc.Position) {
	switch {
	case f.Last.None():
	case position.Epoch > f.Last.Epoch:
		*f = fall{}
	case f.Stage == stillBehind:
		f.Stage = risenAgain
	}
}

// snapshotPosition is kept apart from the highest position, since a change can rightly lie behind it.
type snapshotPosition struct {
	Position storedPosition `json:"position"`
	// Time is when the snapshot was taken, in Unix microseconds.
	Time int64 `json:"time"`
	// OpenCommitTime identifies the transaction that is taken to have been open during the snapshot.
	OpenCommitTime int64 `json:"open_commit_time,omitempty"`
}

type storedPosition struct{ cdc.Position }

func (p storedPosition) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *storedPosition) UnmarshalText(text []byte) (err error) {
	p.Position, err = cdc.ParsePosition(string(text))
	return err
}

// observe takes the partition's next event, and reports whether it shows that the source's log has started again.
func (h *highestPosition) observe(e *Event) (reset resetError, isReset bool) {
	if e.Position.None() || h.isRepeatedRead(e) {
		return reset, false
	}
	if e.showsResetFrom(h.Position.Position, h.CommitTime) {
		return h.noteReset(e, logPoint{h.Position, h.CommitTime}), true
	}
	if e.showsResetFrom(h.Snapshot.Position.Position, h.Snapshot.Time) && !h.Snapshot.admitOpenTransaction(e) {
		return h.noteReset(e, logPoint{h.Snapshot.Position, h.Snapshot.Time}), true
	}
	h.noteProgress(e)
	return reset, false
}

func (h *highestPosition) noteProgress(e *Event) {
	if e.Loose {
		h.noteInitialSnapshot(e)
		return
	}
	if e.isRead() {
		h.LastRead.Position = e.Position
	}
	switch {
	case !e.isBehind(h.Position.Position):
		h.raise(e.Position, e.CommitTime)
		h.Fall.noteRise(e.Position)
		h.Repeated = storedPosition{}
	case e.PositionsIncrease && e.CommitTime <= h.CommitTime:
		h.Repeated.Position = e.Position
	}
}

func (h *highestPosition) raise(position cdc.Position, commitTime int64) {
	if position.Compare(h.Position.Position) > 0 {
		h.Position.Position = position
	}
	h.CommitTime = max(h.CommitTime, commitTime)
	if h.Position.Compare(h.Snapshot.Position.Position) >= 0 {
		h.Snapshot = snapshotPosition{}
	}
}

func (h *highestPosition) noteInitialSnapshot(e *Event) {
	isHighest := e.Position.Compare(h.Position.Position) > 0 && e.Position.Compare(h.Snapshot.Position.Position) >= 0
	if isHighest {
		h.Snapshot = snapshotPosition{Position: storedPosition{e.Position}, Time: max(h.Snapshot.Time, h.CommitTime, e.CommitTime)}
		h.Fall.noteRise(e.Position)
	}
}

// isRepeatedRead reports whether a connector that repeats itself explains why a read is behind. Such a
// read has the stream's old position, but the time at which it was made again.
func (h *highestPosition) isRepeatedRead(e *Event) bool {
	if !e.isRead() || e.Loose || !e.isBehind(h.Position.Position) {
		return false
	}
	followsRepeatedChange := !h.Repeated.None() && !e.isBehind(h.Repeated.Position)
	return followsRepeatedChange || e.Position == h.LastRead.Position
}

// admitOpenTransaction reports whether an event that is behind the snapshot can be from a transaction that
// was open then, and remembers that transaction. Every transaction but the first that is streamed names a previous
// commit, which is past the snapshot. The first names one of its own changes if the connector restarts in it.
func (s *snapshotPosition) admitOpenTransaction(e *Event) bool {
	if !e.MayPredateSnapshot {
		return false
	}
	if s.OpenCommitTime == 0 {
		s.OpenCommitTime = e.CommitTime
	}
	return !e.HasPreviousCommit || e.CommitTime == s.OpenCommitTime
}

func (h *highestPosition) noteReset(e *Event, lastOld logPoint) resetError {
	h.Fall.add(e.logPoint(), lastOld.Position.Position)
	return resetError{lastOld: lastOld, firstNew: h.Fall.First, severalServers: h.Fall.Stage == alternating}
}

// IncludeRow takes in a row of the mirror that an earlier event of the partition wrote.
func (h *highestPosition) IncludeRow(stamp cdc.Stamp, commitTime int64) {
	// A loose row may have one event's position and another's time, and makes no later event stale.
	if !stamp.Loose && !stamp.Position.None() {
		h.raise(stamp.Position, commitTime)
	}
}

// MarkResetsSince marks the events that show a reset against the latest truncate of their table or shard. For a
// quiet partition, that may be the only position to compare with.
func (r *Reader) MarkResetsSince(table schemaevo.Table, events []Event) {
	if !table.HasTruncate() || r.cfg.IgnoreResets {
		return
	}
	firstNew := map[*cdc.Truncate]logPoint{}
	for i := range events {
		e := &events[i]
		truncate := table.TruncateOf(e.Record.Topic)
		if truncate == nil || truncate.Stamp.Position.None() {
			continue
		}
		lastOld := logPoint{storedPosition{truncate.Stamp.Position}, truncate.CommitTime + truncateMargin}
		if !e.IsPending() || !e.showsResetFrom(lastOld.Position.Position, lastOld.Time) {
			continue
		}
		if _, isKnown := firstNew[truncate]; !isKnown {
			firstNew[truncate] = e.logPoint()
		}
		r.markReset(e, resetError{lastOld: lastOld, firstNew: firstNew[truncate]})
	}
}

// showsResetFrom reports whether the event lies behind a position that was committed well before it. A
// connector that repeats itself sends old positions with old times. Only a reset pairs them with new times.
func (e *Event) showsResetFrom(position cdc.Position, commitTime int64) bool {
	if e.Position.None() {
		return false
	}
	committedLater := commitTime != 0 && e.CommitTime > commitTime+cdc.ClockMargin
	return committedLater && e.isBehind(position)
}

// isRead reports whether the event is a snapshot's read with a position, which is how far the source's log
// or the connector had come.
func (e *Event) isRead() bool {
	// Old MySQL connectors send reads as inserts. A flattened row without an op may be a read too.
	return !e.PositionsIncrease && !e.Position.None()
}

func (e *Event) isBehind(position cdc.Position) bool {
	own := e.reached()
	if !e.PositionsIncrease {
		own.B = position.B // a snapshot's read has no B
	}
	return own.Compare(position) < 0
}

// reached is how far the source's log had come at the event. For a read, that can be past its position.
func (e *Event) reached() cdc.Position {
	position := e.Position
	if !e.PositionsIncrease {
		position.A = max(position.A, e.StreamLSN)
	}
	return position
}

func (e *Event) logPoint() logPoint { return logPoint{storedPosition{e.reached()}, e.CommitTime} }
