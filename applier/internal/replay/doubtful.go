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

// doubtfulEvent is a replayed event whose values its row may lack. As a rule it is stale, and the row is
// newer and has other values, or is gone. Or it is the create half of a key change, whose unchanged values
// could not be filled in. Either later events set those values and all is well, or they sent them as
// unchanged and a row lacks them. Only the topic can tell.
type doubtfulEvent struct {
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

// findDoubtfulEvents picks the events that need a look at the topic. nextOffset is the partition's first unwritten one.
func findDoubtfulEvents(comparisons []tablewriter.Comparison, nextOffset int64) (found []*doubtfulEvent) {
	for _, c := range comparisons {
		d := &doubtfulEvent{
			event:      c.Event,
			lastOffset: nextOffset - 1,
			rowGone:    c.Row == nil || c.Row.Deleted,
			unsettled:  map[string]columnFate{},
			key:        keystate.State{Presence: keystate.Live, Stamp: c.Event.Stamp()},
		}
		if !d.rowGone {
			if c.Row.Stamp.Partition != c.Event.Record.Partition {
				continue
			}
			d.lastOffset = c.Row.Stamp.Offset
		}
		for _, column := range c.Differing {
			d.unsettled[column] = notMentioned
		}
		if d.lastOffset <= c.Event.Record.Offset { // no later event has had a say
			clear(d.unsettled)
		}
		for _, column := range c.Unfilled {
			d.unsettled[column] = calledUnchanged
		}
		if !d.isSettled() {
			found = append(found, d)
		}
	}
	return found
}

// isSettled reports whether later events have set every column that differs, so that nothing is lost.
func (d *doubtfulEvent) isSettled() bool { return len(d.unsettled) == 0 }

// concerns reports whether an event of the same key lies between this one and its row.
func (d *doubtfulEvent) concerns(later *events.Event) bool {
	offset := later.Record.Offset
	return d.keyChange == keyKept && offset > d.event.Record.Offset && offset <= d.lastOffset
}

// seeApplied takes a later event of the key that the table has applied.
func (d *doubtfulEvent) seeApplied(later *events.Event) {
	next, effect := d.key.After(keystate.Event{Op: later.Op, Stamp: later.Stamp()})
	if effect == keystate.Stale { // the connector repeated itself
		return
	}
	d.key = next
	switch {
	case later.Op == cdc.Upsert:
		d.noteUnchanged(later)
		d.settleSetColumns(later)
	case later.BeginsKeyChange():
		d.keyChange = oldKeyDeleted
	default:
		clear(d.unsettled)
	}
}

// seeDeadLetter takes a later event of the key that is itself an open dead letter, and so has set nothing.
func (d *doubtfulEvent) seeDeadLetter(later *events.Event) {
	_, effect := d.key.After(keystate.Event{Op: later.Op, Stamp: later.Stamp()})
	if effect != keystate.Stale && later.Op == cdc.Upsert {
		d.noteUnchanged(later)
	}
}

// seeCreateHalf takes the create half of a key change that names this key as its old one.
func (d *doubtfulEvent) seeCreateHalf(create *events.Event) {
	if d.keyChange == oldKeyDeleted && create.Position == d.key.Stamp.Position {
		d.keyChange = newKeyCreated
		d.noteUnchanged(create)
		d.settleSetColumns(create)
	}
}

func (d *doubtfulEvent) noteUnchanged(later *events.Event) {
	for column := range d.unsettled {
		if leavesUnchanged(later, column) {
			d.unsettled[column] = calledUnchanged
		}
	}
}

func (d *doubtfulEvent) settleSetColumns(later *events.Event) {
	maps.DeleteFunc(d.unsettled, func(column string, _ columnFate) bool { return !leavesUnchanged(later, column) })
}

func leavesUnchanged(e *events.Event, column string) bool {
	index := slices.IndexFunc(e.Row.Shape.Fields, func(f typing.Field) bool { return f.Name == column })
	if index < 0 {
		return e.Partial
	}
	return e.Row.Values[index].IsUnchanged()
}

// checkValuesKept returns an error if the row lacks, or may lack, a value that only this event held.
func (d *doubtfulEvent) checkValuesKept() error {
	const remedy = "take a snapshot of the row or its table, then discard the entry"
	unsettled := slices.Sorted(maps.Keys(d.unsettled))
	lost := slices.DeleteFunc(slices.Clone(unsettled), func(column string) bool { return d.unsettled[column] != calledUnchanged })
	size := 0
	for _, v := range d.event.Row.Values {
		size += len(v.Raw())
	}
	rowLivesOn := !d.rowGone || d.keyChange != keyKept
	sourceOmitsValues := d.event.MayHavePlaceholders || d.event.Partial
	neverHadValues := d.event.Created && slices.ContainsFunc(lost, func(column string) bool { return leavesUnchanged(d.event, column) })
	switch {
	case neverHadValues && rowLivesOn:
		return fmt.Errorf("the event gave a row a new key and sent large values as unchanged, but the old key's row is gone, so the row lacks %q: %s", lost, remedy)
	case len(lost) > 0 && rowLivesOn:
		return fmt.Errorf("the event is stale, but later events called %q unchanged, so the row lacks the values that it held: %s", lost, remedy)
	case d.keyChange == oldKeyDeleted && size >= toastRowBytes:
		return fmt.Errorf("the event is stale, and its row has since got a key in another partition, where it may lack the values of %q: %s", unsettled, remedy)
	case d.trimmed && len(unsettled) > 0 && !d.rowGone && sourceOmitsValues:
		return fmt.Errorf("the event is stale, and the topic no longer shows whether later events set %q or called them unchanged: %s", unsettled, remedy)
	}
	return nil
}
