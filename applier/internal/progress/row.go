// Package progress keeps the progress table, which tells the warehouse's readers how far each table is complete.
// The table is an ordinary mirror whose rows come from the group's commits, so it needs no SQL of its own.
package progress

import (
	"time"

	"tailrace/cdc"
	"tailrace/internal/watermark"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Uncounted stands for the dead letters of a group that may not read them. It is stored as NULL.
const Uncounted = -1

// Key names a mirrored table.
type Key struct{ Schema, Table string }

// Row is what the progress table says of one table.
type Row struct {
	watermark.Table
	// OpenDeadLetters must have been counted after the watermark was read, or it may lack some that lie before it.
	OpenDeadLetters int64
}

// Reading is the group's progress at one moment.
type Reading struct {
	// At is when the reading began.
	At time.Time
	// Rows lacks the tables of which nothing can be said.
	Rows map[Key]Row
	// HasStreamedTables says that some table of the group is in stream mode.
	HasStreamedTables bool
}

// changedSince returns the rows that say something new. A time that has gone back, or is now unknown, stands still.
func changedSince(sent, rows map[Key]Row) map[Key]Row {
	changed := map[Key]Row{}
	for key, row := range rows {
		before, wasSent := sent[key]
		row.CompleteThrough = later(row.CompleteThrough, before.CompleteThrough)
		row.LiveThrough = later(row.LiveThrough, before.LiveThrough)
		if !wasSent || !row.equal(before) {
			changed[key] = row
		}
	}
	return changed
}

func (r Row) equal(other Row) bool {
	sameTimes := r.CompleteThrough.Equal(other.CompleteThrough) && r.LiveThrough.Equal(other.LiveThrough)
	return sameTimes && r.OpenDeadLetters == other.OpenDeadLetters
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// fields are a stored format. The first two are the key.
var fields = []typing.Field{
	{Name: "table_schema", Type: typing.Type{Kind: typing.String}},
	{Name: "table_name", Type: typing.Type{Kind: typing.String}},
	{Name: "complete_through", Type: typing.Type{Kind: typing.Instant}},
	{Name: "live_through", Type: typing.Type{Kind: typing.Instant}},
	{Name: "open_dead_letters", Type: typing.Type{Kind: typing.Int}},
	{Name: "updated_at", Type: typing.Type{Kind: typing.Instant}},
}

// change takes the watermark for its position, so the ordering rule keeps a late writer from moving a row back.
// The clock only decides between two counts of dead letters at one watermark, both of which cover it.
func (r Row) change(table schemaevo.Table, key Key, readAt time.Time) cdc.Change {
	var deadLetters typing.Value
	if r.OpenDeadLetters != Uncounted {
		deadLetters = typing.NewInt(r.OpenDeadLetters)
	}
	inFieldOrder := []typing.Value{
		typing.NewString(key.Schema), typing.NewString(key.Table),
		instant(r.CompleteThrough), instant(r.LiveThrough), deadLetters, instant(readAt),
	}
	values := make([]typing.Value, len(table.Columns))
	for i, field := range fields {
		values[table.Index(field.Name)] = inFieldOrder[i]
	}
	position := cdc.Position{A: micros(r.CompleteThrough), B: micros(r.LiveThrough)}
	return cdc.Change{Op: cdc.Upsert, Stamp: cdc.Stamp{Position: position, Offset: readAt.UnixMicro()}, Values: values}
}

func instant(at time.Time) typing.Value {
	if at.IsZero() {
		return typing.Value{}
	}
	return typing.NewInstant(at.UnixMicro())
}

// micros is 0 for an unknown time.
func micros(at time.Time) uint64 { return uint64(max(at.UnixMicro(), 0)) }
