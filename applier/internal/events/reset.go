package events

import (
	"fmt"

	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
)

// truncateMargin, in microseconds, allows for a truncate whose time is when it began to wait for its lock.
const truncateMargin = 60_000_000

// highestPosition is how far a partition has come in the source's log. It is part of the Checkpoint.
type highestPosition struct {
	Position storedPosition `json:"position"`
	// CommitTime is the latest of all events', in Unix microseconds. Some sources give an event the time at
	// which its statement began, so the event with the highest position need not have the latest time.
	CommitTime int64 `json:"commit_time"`
	// FirstResetOffset is that of the first event that showed a reset, unless the position has risen since.
	FirstResetOffset *int64 `json:"fell_at,omitempty"`
}

type storedPosition struct{ cdc.Position }

func (p storedPosition) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *storedPosition) UnmarshalText(text []byte) (err error) {
	p.Position, err = cdc.ParsePosition(string(text))
	return err
}

// observe takes the partition's next event, and marks it as bad if the source's log has started again.
func (h *highestPosition) observe(e *Event) {
	if e.showsResetFrom(h.Position.Position, h.CommitTime) {
		if h.FirstResetOffset == nil {
			h.FirstResetOffset = new(e.Record.Offset)
		}
		e.markReset(h.Position.Epoch, min(*h.FirstResetOffset, e.Record.Offset))
		return
	}
	if e.PositionsIncrease && e.Position.Compare(h.Position.Position) >= 0 {
		h.Position.Position = e.Position
		h.CommitTime = max(h.CommitTime, e.CommitTime)
		h.FirstResetOffset = nil
	}
}

// MarkResetsSince marks the events that show a reset against the table's latest truncate. For a quiet
// partition, that may be the only position to compare with.
func (r *Reader) MarkResetsSince(truncate *cdc.Truncate, events []Event) {
	if truncate == nil || truncate.Stamp.Position.None() || r.cfg.IgnoreResets {
		return
	}
	firstOffsets := map[kafkaconn.TopicPartition]int64{}
	for i := range events {
		e := &events[i]
		if !e.IsPending() || !e.showsResetFrom(truncate.Stamp.Position, truncate.CommitTime+truncateMargin) {
			continue
		}
		partition := kafkaconn.PartitionOf(e.Record)
		if _, seen := firstOffsets[partition]; !seen {
			firstOffsets[partition] = e.Record.Offset
		}
		e.markReset(truncate.Stamp.Position.Epoch, firstOffsets[partition])
	}
}

// showsResetFrom reports whether the event lies behind a position that was committed well before it. A
// connector that repeats itself sends old positions with old times. Only a reset pairs them with new times.
func (e *Event) showsResetFrom(position cdc.Position, commitTime int64) bool {
	// An initial snapshot has the end of the source's log as its position, so it can show a reset too.
	fromInitialSnapshot := e.DebeziumOp == 'r' && e.Loose && !e.Position.None()
	if !e.PositionsIncrease && !fromInitialSnapshot {
		return false
	}
	own := e.Position
	if !e.PositionsIncrease {
		own.B = position.B // a snapshot's read has no B
	}
	committedLater := commitTime != 0 && e.CommitTime > commitTime+cdc.ClockMargin
	return committedLater && own.Compare(position) < 0
}

// markReset takes the epoch that the source had, and the partition's first offset after the reset.
func (e *Event) markReset(epoch uint32, firstOffset int64) {
	var remedy string
	switch {
	case e.Record.Topic == "":
		remedy = "apply the new source's events to a new table"
	case e.Position.Epoch < epoch:
		remedy = fmt.Sprintf("give this offset epoch %d in TAILRACE_EPOCHS, as earlier events had, then replay", epoch)
	default:
		remedy = fmt.Sprintf("add %s:%d:%d=%d to TAILRACE_EPOCHS, with an entry for each other partition, then replay",
			e.Record.Topic, e.Record.Partition, firstOffset, epoch+1)
	}
	e.MarkBad(dlq.PositionReset,
		fmt.Errorf("the event's position is behind one that was committed before it, so the source's log has started again: %s", remedy))
}
