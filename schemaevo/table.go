// Package schemaevo plans the schema changes that a table needs to take a batch of events.
// It does no I/O.
package schemaevo

import (
	"reflect"
	"slices"

	"tailrace/cdc"
	"tailrace/typing"
)

// Column is a column of a warehouse table.
type Column struct {
	// Name is the column's name in the warehouse.
	Name string
	// Source is the source column that feeds it. It has no meaning in Table.Others.
	Source string
	// Type has kind Unknown if Tailrace cannot write the warehouse's type.
	Type typing.Type
	// Native is the warehouse's own spelling of the type, once the column exists.
	Native string
	// Pinned says that an index, a constraint or the table's layout keeps the column from being altered.
	Pinned bool
}

// Table describes a table as the destination holds it, without its bookkeeping columns.
type Table struct {
	Name   string
	Exists bool
	// ID tells this table from any other of its name. It is empty until Tailrace creates or adopts it.
	ID string
	// Topics are those that feed the table.
	Topics     []string
	Provenance Provenance
	// TopicStarts is keyed by topic. A table that an earlier release wrote may lack entries.
	TopicStarts map[string]TopicStart
	// Key has the source's names of the key columns.
	Key []string
	// UnsignedKey has the columns of the events' key whose negative values stand for unsigned 64-bit integers.
	// A key's own schema does not say so. It is fixed when the table is made, so that a key always finds its row.
	UnsignedKey []string
	// KeyMask is a fingerprint of how the key is masked, and empty if it is not.
	KeyMask    string
	SoftDelete bool
	// Log says that this is an append-only table: an append or history table. Its key is EventID, and
	// its rows are only ever inserted.
	Log bool
	// Streaming says whether changes may wait beside the table.
	Streaming Streaming
	// Floor is the latest truncate, or nil. A table that has no ID yet can have one.
	Floor *cdc.Truncate
	// SourceColumn, unless empty, is the Source of the column that holds each row's topic. In a mirror it is
	// part of the key, and Shards has the truncates in place of Floor.
	SourceColumn string
	Shards       []Shard
	// Revision rises with each change that makes earlier descriptions of the table unsafe to write with.
	Revision int64
	// Columns are fed by the source.
	Columns []Column
	// Others are the user's own columns, which writes leave alone.
	Others []Column
	// Dropped are source columns that the table metadata lists and the table no longer has.
	Dropped []string
	// Lineage is what the events have shown of the source's columns over time, as compact JSON that only
	// the applier understands. It is empty if there is nothing to remember.
	Lineage string

	// columnStates is keyed by source column.
	columnStates map[string]columnState
}

// Streaming is a table's part in stream mode. Its values are stored.
type Streaming string

const (
	// NeverStreamed has no changes table and no live view.
	NeverStreamed Streaming = ""
	// Streamed is whole only in its live view.
	Streamed Streaming = "on"
	// FormerlyStreamed is back in merge mode. It keeps its changes table and its live view until the user
	// drops them, since an instance that is still in stream mode may append there.
	FormerlyStreamed Streaming = "off"
)

// DeletesSuffix, added to a mirror's name, names the table that remembers its hard deletes.
const DeletesSuffix = "__deletes"

// KeepsDeletes reports whether the table has a side table of remembered deletes.
func (t Table) KeepsDeletes() bool { return !t.SoftDelete && !t.Log }

// Equal reports whether two descriptions are the same.
func (t Table) Equal(u Table) bool { return reflect.DeepEqual(t, u) }

// Index returns the index in Columns of the given source column, or -1.
func (t Table) Index(source string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Source == source })
}

// KeyIndexes returns the indexes in Columns of the key's columns.
func (t Table) KeyIndexes() []int {
	indexes := make([]int, len(t.Key))
	for i, source := range t.Key {
		indexes[i] = t.Index(source)
	}
	return indexes
}

// KeyColumns returns the columns of the key.
func (t Table) KeyColumns() (columns []Column) {
	for _, i := range t.KeyIndexes() {
		columns = append(columns, t.Columns[i])
	}
	return columns
}
