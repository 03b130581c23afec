// Package events turns one table's Kafka records into events. It decodes them, applies the user's
// masks and choice of columns, pairs tombstones with their deletes and detects position resets. What a
// partition must remember for that is its Checkpoint.
package events

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/internal/decode"
	"tailrace/typing"
)

// newKeyHeader is set by Debezium on the delete half of a key change.
const newKeyHeader = "__debezium.newkey"

// Event is a record on its way to a table.
type Event struct {
	decode.Event
	Record *kgo.Record
	// SourceShape has the row's columns before any option but rename changed them. A delete with a schema has it too.
	SourceShape *decode.Shape
	// OtherKeys are the keys that a tombstone without a schema would have in the table's other key formats.
	OtherKeys []decode.Tuple
	// Replaced counts the values that were clamped or nulled.
	Replaced int32
	// ReplacesOlderRow marks a create whose key still has a row from an earlier position, as when the
	// truncate that removed it is in another partition. Its unchanged values are not that row's.
	ReplacesOlderRow bool
	// Reason and Cause are set once the event is found to be bad.
	Reason dlq.Reason
	Cause  error
	// hasSourceColumn says that Key and OldKey end in the table's source column.
	hasSourceColumn bool
}

// IsPending reports whether the event is still to be written.
func (e *Event) IsPending() bool { return !e.Ignored && e.Cause == nil }

// IsBad reports whether the event is to be dead-lettered.
func (e *Event) IsBad() bool { return e.Cause != nil }

// IsKeylessTombstone reports whether the event is a tombstone that is bad because it lacks the key option's columns.
func (e *Event) IsKeylessTombstone() bool { return errors.Is(e.Cause, decode.ErrTombstoneLacksKey) }

// MarkBad keeps the event from being written.
func (e *Event) MarkBad(reason dlq.Reason, cause error) {
	e.Reason = reason
	e.Cause = cause
}

// Stamp places the event among the others of its key.
func (e *Event) Stamp() cdc.Stamp {
	return cdc.Stamp{Position: e.Position, Partition: e.Record.Partition, Offset: e.Record.Offset, Loose: e.Loose}
}

// HasPlaceholder reports whether the row has Debezium's placeholder for an unchanged value.
func (e *Event) HasPlaceholder() bool {
	return !e.NoneUnchanged && slices.ContainsFunc(e.Row.Values, typing.Value.IsUnchanged)
}

// HasUnchangedValues reports whether the event leaves some column as it is, by a placeholder or by leaving it out.
func (e *Event) HasUnchangedValues() bool { return e.Partial || e.HasPlaceholder() }

// BeginsKeyChange reports whether the event is the delete half of a key change, from a connector that sends placeholders.
func (e *Event) BeginsKeyChange() bool {
	return e.Op == cdc.Delete && e.MayHavePlaceholders && e.IsPending() &&
		slices.ContainsFunc(e.Record.Headers, func(h kgo.RecordHeader) bool { return h.Key == newKeyHeader })
}

// NeedsOldRow reports whether the event is the create half of a key change, with values that only the old key's row has.
func (e *Event) NeedsOldRow() bool {
	return e.OldKey.Values != nil && e.IsPending() && e.HasPlaceholder()
}

// IsUnfilledCreate reports whether the event creates a row, and yet has a placeholder.
func (e *Event) IsUnfilledCreate() bool { return e.Created && e.IsPending() && e.HasPlaceholder() }

// Any reports whether the condition holds for some event. It copies none, since an Event is large.
func Any(events []Event, holds func(*Event) bool) bool {
	for i := range events {
		if holds(&events[i]) {
			return true
		}
	}
	return false
}

// ColumnNames returns the names of a shape's columns.
func ColumnNames(shape *decode.Shape) []string {
	names := make([]string, len(shape.Fields))
	for i, field := range shape.Fields {
		names[i] = field.Name
	}
	return names
}

// KeyID returns text that is equal for equal keys, for use in a map.
func KeyID(key []typing.Value) string { return string(appendValues(nil, key)) }

func appendValues(b []byte, values []typing.Value) []byte {
	for _, v := range values {
		b = v.AppendKey(b)
	}
	return b
}
