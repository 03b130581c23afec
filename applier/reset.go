package applier

import (
	"fmt"

	"tailrace/cdc"
	"tailrace/dlq"
)

// peak is how far a partition's stream has come. It is part of the checkpoint.
type peak struct {
	Position storedPosition `json:"position"`
	// CommitTime is the latest of all, in Unix microseconds. Some sources stamp an event with when its
	// statement began, so the highest position need not have it.
	CommitTime int64 `json:"commit_time"`
	// FellAt is the offset of the first event that showed a reset, if none has risen since.
	FellAt *int64 `json:"fell_at,omitempty"`
}

type storedPosition struct{ cdc.Position }

func (p storedPosition) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *storedPosition) UnmarshalText(text []byte) (err error) {
	p.Position, err = cdc.ParsePosition(string(text))
	return err
}

// fellFrom reports whether the event lies behind a position that was committed well before it. A
// connector that repeats itself sends old positions with old times; only a reset pairs them with new
// ones. An opening snapshot has the log's end as its position, so it can show one too.
func (e *event) fellFrom(position cdc.Position, commitTime int64) bool {
	comparable := e.Rising || e.Letter == 'r' && e.Loose && !e.Position.None()
	own := e.Position
	if !e.Rising {
		own.B = position.B // a read has none
	}
	return comparable && commitTime != 0 && e.CommitTime > commitTime+cdc.ClockMargin && own.Compare(position) < 0
}

// findReset marks the event if its source's positions have started again, and otherwise notes it.
func (r *reader) findReset(c *checkpoint, e *event) {
	switch peak := &c.Peak; {
	case r.cfg.IgnoreResets:
	case e.fellFrom(peak.Position.Position, peak.CommitTime):
		if peak.FellAt == nil {
			peak.FellAt = new(e.record.Offset)
		}
		e.markReset(peak.Position.Epoch, min(*peak.FellAt, e.record.Offset))
	case e.Rising && e.Position.Compare(peak.Position.Position) >= 0:
		peak.Position.Position, peak.CommitTime, peak.FellAt = e.Position, max(peak.CommitTime, e.CommitTime), nil
	}
}

// findResetsAt does the same against a truncate, which may be all that a quiet partition is behind.
func (r *reader) findResetsAt(floor *cdc.Truncate, events []event) {
	if floor == nil || floor.Stamp.Position.None() || r.cfg.IgnoreResets {
		return
	}
	first := map[partitionID]int64{}
	for i := range events {
		if e := &events[i]; e.pending() && e.fellFrom(floor.Stamp.Position, floor.CommitTime+truncateMargin) {
			id := partitionID{e.record.Topic, e.record.Partition}
			if _, seen := first[id]; !seen {
				first[id] = e.record.Offset
			}
			e.markReset(floor.Stamp.Position.Epoch, first[id])
		}
	}
}

// truncateMargin, in microseconds, allows for a truncate that is stamped with when it began to wait
// for its lock.
const truncateMargin = 60_000_000

func (e *event) markReset(epoch uint32, from int64) {
	remedy := fmt.Sprintf("add %s:%d:%d=%d to TAILRACE_EPOCHS, with an entry for each other partition, then replay",
		e.record.Topic, e.record.Partition, from, epoch+1)
	if e.record.Topic == "" {
		remedy = "apply the new source's events to a new table"
	} else if e.Position.Epoch < epoch {
		remedy = fmt.Sprintf("give this offset epoch %d in TAILRACE_EPOCHS, as earlier events had, then replay", epoch)
	}
	e.reason = dlq.PositionReset
	e.cause = fmt.Errorf("the event's position is behind one that was committed before it, so the source's log has started again: %s", remedy)
}
