package replay

import (
	"fmt"
	"maps"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/cdc"
	"tailrace/internal/keystate"
	"tailrace/typing"
)

// toastRowBytes is about the size of row below which PostgreSQL stores no value out of line.
const toastRowBytes = 1900

// staleEvent is a replayed event whose row is newer and has other values, or is gone. Either later
// events set those values and all is well, or they sent them as unchanged and a row lacks them. Only
// the topic can tell.
type staleEvent struct {
	event *events.Event
	// lastOffset is that of the last event that can have made the row what it is.
	lastOffset int64
	// rowGone says that the key has no live row.
	rowGone bool

	// The rest follows the later events, as they are seen.

	// unsettled has the columns that differ from the row's and that no later event is known to have set.
	unsettled map[string]columnFate
	// key is the state that the key would have had.
	key       keystate.State
	keyChange keyChange
	// trimmed says that some of the later events are no longer in the topic.
	trimmed bool
}

// columnFate is what later events have said of a column.
type columnFate uint8

const (
	notMentioned columnFate = iota
	calledUnchanged
)

// keyChange says whether a later event gave the row another key.
type keyChange uint8

const (
	keyKept keyChange = iota
	// oldKeyDeleted follows the delete half. The create half may be in another partition.
	oldKeyDeleted
	// newKeyCreated follows the create half.
	newKeyCreated
)

// findStaleEvents picks the events that need a look at the topic. nextOffset is the partition's first unwritten one.
func findStaleEvents(comparisons []tablewriter.Comparison, nextOffset int64) (found []*staleEvent) {
	for _, c := range comparisons {
		s := &staleEvent{
			event:      c.Event,
			lastOffset: nextOffset - 1,
			rowGone:    c.Row == nil || c.Row.Deleted,
			unsettled:  map[string]columnFate{},
			key:        keystate.State{Presence: keystate.Live, Stamp: c.Event.Stamp()},
		}
		if !s.rowGone {
			if c.Row.Stamp.Partition != c.Event.Record.Partition {
				continue
			}
			s.lastOffset = c.Row.Stamp.Offset
		}
		for _, column := range c.Differing {
			s.unsettled[column] = notMentioned
		}
		if s.lastOffset > c.Event.Record.Offset && len(s.unsettled) > 0 {
			found = append(found, s)
		}
	}
	return found
}

// isSettled reports whether later events have set every column that differs, so that nothing is lost.
func (s *staleEvent) isSettled() bool { return len(s.unsettled) == 0 }

// concerns reports whether an event of the same key lies between this one and its row.
func (s *staleEvent) concerns(later *events.Event) bool {
	offset := later.Record.Offset
	return s.keyChange == keyKept && offset > s.event.Record.Offset && offset <= s.lastOffset
}

// seeApplied takes a later event of the key that the table has applied.
func (s *staleEvent) seeApplied(later *events.Event) {
	next, effect := s.key.After(keystate.Event{Op: later.Op, Stamp: later.Stamp()})
	if effect == keystate.Stale { // the connector repeated itself
		return
	}
	s.key = next
	switch {
	case later.Op == cdc.Upsert:
		s.noteUnchanged(later)
		s.settleSetColumns(later)
	case later.BeginsKeyChange():
		s.keyChange = oldKeyDeleted
	default:
		clear(s.unsettled)
	}
}

// seeDeadLetter takes a later event of the key that is itself an open dead letter, and so has set nothing.
func (s *staleEvent) seeDeadLetter(later *events.Event) {
	_, effect := s.key.After(keystate.Event{Op: later.Op, Stamp: later.Stamp()})
	if effect != keystate.Stale && later.Op == cdc.Upsert {
		s.noteUnchanged(later)
	}
}

// seeCreateHalf takes the create half of a key change that names this key as its old one.
func (s *staleEvent) seeCreateHalf(create *events.Event) {
	if s.keyChange == oldKeyDeleted && create.Position == s.key.Stamp.Position {
		s.keyChange = newKeyCreated
		s.noteUnchanged(create)
		s.settleSetColumns(create)
	}
}

func (s *staleEvent) noteUnchanged(later *events.Event) {
	for column := range s.unsettled {
		if leavesUnchanged(later, column) {
			s.unsettled[column] = calledUnchanged
		}
	}
}

func (s *staleEvent) settleSetColumns(later *events.Event) {
	maps.DeleteFunc(s.unsettled, func(column string, _ columnFate) bool { return !leavesUnchanged(later, column) })
}

func leavesUnchanged(e *events.Event, column string) bool {
	index := slices.IndexFunc(e.Row.Shape.Fields, func(f typing.Field) bool { return f.Name == column })
	if index < 0 {
		return e.Partial
	}
	return e.Row.Values[index].IsUnchanged()
}

// checkValuesKept returns an error if the row lacks, or may lack, a value that only this event held.
func (s *staleEvent) checkValuesKept() error {
	const remedy = "take a snapshot of the row or its table, then discard the entry"
	unsettled := slices.Sorted(maps.Keys(s.unsettled))
	lost := slices.DeleteFunc(slices.Clone(unsettled), func(column string) bool { return s.unsettled[column] != calledUnchanged })
	size := 0
	for _, v := range s.event.Row.Values {
		size += len(v.Raw())
	}
	rowLivesOn := !s.rowGone || s.keyChange != keyKept
	sourceOmitsValues := s.event.MayHavePlaceholders || s.event.Partial
	switch {
	case len(lost) > 0 && rowLivesOn:
		return fmt.Errorf("the event is stale, but later events called %q unchanged, so the row lacks the values that it held: %s", lost, remedy)
	case s.keyChange == oldKeyDeleted && size >= toastRowBytes:
		return fmt.Errorf("the event is stale, and its row has since got a key in another partition, where it may lack the values of %q: %s", unsettled, remedy)
	case s.trimmed && len(unsettled) > 0 && !s.rowGone && sourceOmitsValues:
		return fmt.Errorf("the event is stale, and the topic no longer shows whether later events set %q or called them unchanged: %s", unsettled, remedy)
	}
	return nil
}
