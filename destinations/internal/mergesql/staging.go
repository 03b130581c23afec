// Package mergesql holds what the destinations' SQL has in common: how a batch is staged, the
// ordering rule, and the guarded MERGE. What differs between warehouses is in a Dialect.
//
// A stamp, here as in cdc.Stamp, is an event's position and offset, by which events are ordered.
package mergesql

import (
	"fmt"
	"strings"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Staging is the flat form in which a batch's rows reach the warehouse. The table's columns go by
// number, so that no name of the user's can clash with ours.
type Staging struct {
	Table schemaevo.Table
	// Partial says, for each column, whether some row's value depends on the stored row. Such a
	// column is staged with the stamp that its value came from, or with none if it is unchanged.
	Partial []bool
	Replay  bool
	Repair  bool
	// stampOf is nil, or has for each partial column the one whose staged stamp it uses.
	stampOf []int
}

// NewStaging returns the staging for a batch, or for any part of it.
func NewStaging(batch destinations.Batch) Staging {
	partial := make([]bool, len(batch.Table.Columns))
	for _, row := range batch.Rows {
		hardDelete := row.Op != cdc.Upsert && !batch.Table.SoftDelete
		if batch.Table.Log || batch.Repair || hardDelete {
			continue
		}
		for i, v := range row.Values {
			filledIn := row.Carried != nil && row.Carried[i] != nil
			partial[i] = partial[i] || v.IsUnchanged() || filledIn
		}
	}
	return Staging{Table: batch.Table, Partial: partial, Replay: batch.Replay || batch.Repair, Repair: batch.Repair}
}

// ValueName is the staged name of the table's column i.
func ValueName(i int) string { return fmt.Sprintf("v%d", i) }

// SameKey is the condition that joins a table's row to a staged one. Both are given by their aliases.
func (s Staging) SameKey(dialect *Dialect, table, staged string) string {
	var terms []string
	for _, i := range s.Table.KeyIndexes() {
		terms = append(terms, fmt.Sprintf("%s.%s = %s.%s", table, dialect.Quote(s.Table.Columns[i].Name), staged, ValueName(i)))
	}
	return strings.Join(terms, " AND ")
}

// UpsertStamp is the suffix of the staged stamp of a soft delete's last upsert. That of a partial
// column is its number, and that of the row itself is empty.
const UpsertStamp = "_upsert"

// Columns lists the staged columns. Those that hold values have their own column's types.
func (s Staging) Columns() (columns []schemaevo.Column) {
	add := func(kind typing.Kind, names ...string) {
		for _, name := range names {
			columns = append(columns, schemaevo.Column{Name: name, Type: typing.Type{Kind: kind}})
		}
	}
	addStamp := func(suffix string) {
		add(typing.String, "pos"+suffix)
		add(typing.Int, "off"+suffix)
	}
	addStamp("")
	add(typing.Int, "part")
	add(typing.Bool, "loose", "unpositioned", "deleted", "tombstone")
	add(typing.Instant, "commit_ts")
	if s.Table.SoftDelete {
		addStamp(UpsertStamp)
	}
	if s.Repair {
		add(typing.String, "found_pos")
		add(typing.Int, "found_part", "found_off")
	}
	for i, c := range s.Table.Columns {
		columns = append(columns, schemaevo.Column{Name: ValueName(i), Type: c.Type, Native: c.Native})
		if s.hasStamp(i) {
			addStamp(fmt.Sprint(i))
		}
	}
	return columns
}

// AppendCells appends the row's value for each of Columns. A cell that is not set is NULL.
func (s Staging) AppendCells(cells []typing.Value, row *cdc.Row) []typing.Value {
	position := typing.NewString(row.Stamp.Position.String())
	offset := typing.NewInt(row.Stamp.Offset)
	var commitTime typing.Value
	if row.CommitTime != 0 {
		commitTime = typing.NewInstant(row.CommitTime)
	}
	cells = append(cells, position, offset, typing.NewInt(int64(row.Stamp.Partition)),
		typing.NewBool(row.Stamp.Loose), typing.NewBool(row.Stamp.Position.None()),
		typing.NewBool(row.Op != cdc.Upsert), typing.NewBool(row.Op == cdc.Tombstone), commitTime)
	if s.Table.SoftDelete {
		cells = appendStamp(cells, row.LastUpsert)
	}
	if s.Repair {
		cells = appendFound(cells, row.Replaces)
	}
	for i, v := range row.Values {
		cells = append(cells, v)
		switch {
		case !s.hasStamp(i):
		case v.IsUnchanged():
			cells = appendStamp(cells, nil)
		case row.Carried != nil && row.Carried[i] != nil:
			cells = appendStamp(cells, row.Carried[i])
		default:
			cells = append(cells, position, offset)
		}
	}
	return cells
}

func appendStamp(cells []typing.Value, stamp *cdc.Stamp) []typing.Value {
	if stamp == nil {
		return append(cells, typing.Value{}, typing.Value{})
	}
	return append(cells, typing.NewString(stamp.Position.String()), typing.NewInt(stamp.Offset))
}
