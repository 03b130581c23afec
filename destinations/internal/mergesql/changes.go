package mergesql

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/remedy"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// ChangeColumns lists the columns of <table>__changes, a stored format. They are the same for every
// table, so the source's DDL never touches them. The last, appended_at, is best left to a default.
func ChangeColumns() []schemaevo.Column {
	column := func(name string, kind typing.Kind) schemaevo.Column {
		return schemaevo.Column{Name: name, Type: typing.Type{Kind: kind}}
	}
	return []schemaevo.Column{
		column("table_id", typing.String), // a rebuilt table ignores the changes of the one before it
		column("topic", typing.String),
		column("kafka_partition", typing.Int),
		column("kafka_offset", typing.Int),
		column("source_position", typing.String),
		column("loose", typing.Bool),
		column("operation", typing.String),
		column("commit_us", typing.Int),
		column("cells", typing.JSON),
		column("appended_at", typing.Instant),
	}
}

// AppendedColumns are those of ChangeColumns that an append sends: all but appended_at.
func AppendedColumns() []schemaevo.Column {
	columns := ChangeColumns()
	return columns[:len(columns)-1]
}

// IsChangesTable reports whether a table with these columns is one that Tailrace made for changes.
func IsChangesTable(catalog []schemaevo.Column) bool {
	return slices.EqualFunc(catalog, ChangeColumns(), func(found, own schemaevo.Column) bool {
		return schemaevo.NormalizeName(found.Name) == own.Name
	})
}

// ChangesGone is the error for a streamed table whose changes table was dropped.
func ChangesGone(table string) error {
	return fmt.Errorf("table %q is gone, and with it any changes that waited for a merge into %q: %s",
		table+destinations.ChangesSuffix, table, remedy.Rebuild)
}

var operations = [...]string{cdc.Upsert: "upsert", cdc.Delete: "delete", cdc.Tombstone: "tombstone"}

// cellName is the name under which a source column's value is kept in a change's cells. It depends on
// nothing else, so all instances agree on it whatever they know of the table. It is short because
// every change repeats it, and needs no quoting in any JSON path.
func cellName(source string) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	sum := sha256.Sum256([]byte(source))
	hash := binary.BigEndian.Uint64(sum[:])
	var name [7]byte
	for i := range name {
		name[i] = letters[hash%uint64(len(letters))]
		hash /= uint64(len(letters))
	}
	return string(name[:])
}

// ChangeEncoder gives changes the form of rows of the changes table.
type ChangeEncoder struct {
	tableID string
	respell func(typing.Value) typing.Value
	// openings has, for each column, its member of the cells up to the opening quote of the value.
	openings []string
	cells    []byte
}

// NewChangeEncoder returns an encoder for changes that were cast to the table's columns.
func NewChangeEncoder(dialect *Dialect, table schemaevo.Table) (*ChangeEncoder, error) {
	e := &ChangeEncoder{tableID: table.ID, respell: dialect.Stream.Respell}
	sources := make(map[string]string, len(table.Columns))
	for _, c := range table.Columns {
		name := cellName(c.Source)
		if other, taken := sources[name]; taken {
			return nil, fmt.Errorf("the names of columns %q and %q of table %q have the same hash, so stream mode cannot tell them apart: "+
				"exclude one, or set the table's write_mode to merge", other, c.Source, table.Name)
		}
		sources[name] = c.Source
		e.openings = append(e.openings, `"`+name+`":"`)
	}
	return e, nil
}

// AppendRow appends the change's value for each of AppendedColumns. A value that is not set is NULL.
func (e *ChangeEncoder) AppendRow(row []typing.Value, change *stream.Change) []typing.Value {
	var commitTime typing.Value
	if change.CommitTime != 0 {
		commitTime = typing.NewInt(change.CommitTime)
	}
	e.cells = e.appendCells(e.cells[:0], change.Values)
	return append(row,
		typing.NewString(e.tableID),
		typing.NewString(change.Topic),
		typing.NewInt(int64(change.Stamp.Partition)),
		typing.NewInt(change.Stamp.Offset),
		typing.NewString(change.Stamp.Position.String()),
		typing.NewBool(change.Stamp.Loose),
		typing.NewString(operations[change.Op]),
		commitTime,
		typing.NewJSON(string(e.cells)))
}

// appendCells appends a JSON object of texts: "=" and the value, or "" for NULL. An unchanged value is left
// out. So is a column that this instance does not know yet, which therefore keeps its value too.
func (e *ChangeEncoder) appendCells(b []byte, values []typing.Value) []byte {
	b = append(b, '{')
	empty := len(b)
	for i := range values {
		v := &values[i]
		if v.IsUnchanged() {
			continue
		}
		if len(b) > empty {
			b = append(b, ',')
		}
		b = append(b, e.openings[i]...)
		if v.IsSet() {
			b = escapedOnce.appendText(append(b, '='), e.respell(*v))
		}
		b = append(b, '"')
	}
	return append(b, '}')
}
