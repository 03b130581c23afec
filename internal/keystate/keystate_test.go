package keystate

import (
	"testing"

	"tailrace/cdc"
)

// at is a streamed event's stamp in partition 0. Position 0 is none, which makes the stamp loose.
func at(position uint64, offset int64) cdc.Stamp {
	return cdc.Stamp{Position: cdc.Position{A: position}, Offset: offset, Loose: position == 0}
}

func loose(s cdc.Stamp) cdc.Stamp {
	s.Loose = true
	return s
}

func inPartition(partition int32, s cdc.Stamp) cdc.Stamp {
	s.Partition = partition
	return s
}

func inEpoch(epoch uint32, s cdc.Stamp) cdc.Stamp {
	s.Position.Epoch = epoch
	return s
}

func live(s cdc.Stamp) State      { return State{Presence: Live, Stamp: s} }
func deleted(s cdc.Stamp) State   { return State{Presence: Deleted, Stamp: s} }
func truncated(s cdc.Stamp) State { return State{Presence: Live, Stamp: s, BeforeTruncate: true} }

func upsert(s cdc.Stamp) Event    { return Event{Op: cdc.Upsert, Stamp: s} }
func deletion(s cdc.Stamp) Event  { return Event{Op: cdc.Delete, Stamp: s} }
func tombstone(s cdc.Stamp) Event { return Event{Op: cdc.Tombstone, Stamp: s} }

func upsertBeforeTruncate(s cdc.Stamp) Event {
	return Event{Op: cdc.Upsert, Stamp: s, BeforeTruncate: true}
}

// The cases are the statements of docs/ordering.md.
func TestEventsThatApply(t *testing.T) {
	bareLine := inPartition(cdc.NoPartition, at(0, 1))
	for _, c := range []struct {
		name   string
		before State
		event  Event
		after  State
		effect Effect
	}{
		{"a first upsert", State{}, upsert(at(10, 0)), live(at(10, 0)), First},
		{"a first event without a position", State{}, upsert(at(0, 0)), live(at(0, 0)), First},
		{"a first delete is remembered", State{}, deletion(at(10, 0)), deleted(at(10, 0)), First},
		{"a first tombstone is remembered", State{}, tombstone(at(0, 3)), deleted(at(0, 3)), First},

		{"a higher position", live(at(10, 5)), upsert(at(20, 6)), live(at(20, 6)), KeepsValues},
		{"a higher position at an earlier offset", live(at(10, 5)), upsert(at(20, 1)), live(at(20, 1)), KeepsValues},
		{"a higher position in another partition", live(at(10, 5)), upsert(inPartition(1, at(20, 1))), live(inPartition(1, at(20, 1))), KeepsValues},
		{"a higher epoch", live(at(90, 5)), upsert(inEpoch(1, at(10, 6))), live(inEpoch(1, at(10, 6))), KeepsValues},
		{"a tie at a later offset", live(at(10, 5)), upsert(at(10, 6)), live(at(10, 6)), KeepsValues},
		{"a higher position ends looseness", live(loose(at(10, 5))), upsert(at(20, 6)), live(at(20, 6)), KeepsValues},

		{"a later event without a position", live(at(10, 5)), upsert(at(0, 6)), live(loose(at(10, 6))), KeepsValues},
		{"a transaction that was open during the snapshot", live(loose(at(20, 5))), upsert(at(10, 6)), live(loose(at(20, 6))), KeepsValues},
		{"a bare line after an event", live(at(10, 5)), upsert(bareLine), live(inPartition(cdc.NoPartition, loose(at(10, 1)))), KeepsValues},
		{"an event after a bare line", live(bareLine), upsert(at(0, 0)), live(at(0, 0)), KeepsValues},

		{"a delete", live(at(10, 5)), deletion(at(20, 6)), deleted(at(20, 6)), KeepsValues},
		{"a second delete", deleted(at(10, 5)), deletion(at(20, 6)), deleted(at(20, 6)), KeepsValues},
		{"an upsert after a delete", deleted(at(10, 5)), upsert(at(20, 6)), live(at(20, 6)), ClearsValues},
		{"a tombstone whose delete was compacted away", live(at(10, 5)), tombstone(at(0, 7)), deleted(loose(at(10, 7))), KeepsValues},

		{"a first event from before the truncate", State{}, upsertBeforeTruncate(at(10, 5)), truncated(at(10, 5)), First},
		{"two upserts before the truncate", truncated(at(10, 5)), upsertBeforeTruncate(at(20, 6)), truncated(at(20, 6)), KeepsValues},
		{"an upsert across the truncate", truncated(at(10, 5)), upsert(at(30, 7)), live(at(30, 7)), ClearsValues},
		{"a delete across the truncate", truncated(at(10, 5)), deletion(at(30, 7)), deleted(at(30, 7)), KeepsValues},
	} {
		t.Run(c.name, func(t *testing.T) {
			after, effect := c.before.After(c.event)
			if after != c.after || effect != c.effect {
				t.Errorf("got %+v with effect %d, want %+v with effect %d", after, effect, c.after, c.effect)
			}
		})
	}
}

func TestStaleEventsChangeNothing(t *testing.T) {
	for _, c := range []struct {
		name   string
		before State
		event  Event
	}{
		{"the same event again", live(at(10, 5)), upsert(at(10, 5))},
		{"the same event without a position again", live(at(0, 5)), upsert(at(0, 5))},
		{"a tie at an earlier offset", live(at(10, 5)), upsert(at(10, 4))},
		{"a lower position at a later offset", live(at(20, 5)), upsert(at(10, 6))},
		{"a lower epoch", live(inEpoch(1, at(10, 5))), upsert(at(90, 6))},
		{"no position at an earlier offset", live(at(10, 5)), upsert(at(0, 4))},
		{"no position in another partition", live(at(10, 5)), upsert(inPartition(1, at(0, 6)))},
		{"an earlier offset than a loose row's", live(loose(at(20, 5))), upsert(at(10, 4))},
		{"another partition than a loose row's", live(loose(at(20, 5))), upsert(inPartition(1, at(10, 6)))},
		{"an old delete", live(at(20, 5)), deletion(at(10, 6))},
		{"an upsert from before a remembered delete", deleted(at(20, 5)), upsert(at(10, 6))},
		{"a tombstone of a deleted key", deleted(at(20, 5)), tombstone(at(0, 6))},
		{"a tombstone from before the row", live(at(20, 5)), tombstone(at(0, 4))},
		{"an upsert from before the truncate, for a row from after it", live(at(30, 7)), upsertBeforeTruncate(at(10, 8))},
	} {
		t.Run(c.name, func(t *testing.T) {
			after, effect := c.before.After(c.event)
			if after != c.before || effect != Stale {
				t.Errorf("got %+v with effect %d, want no change", after, effect)
			}
		})
	}
}
