package mergesql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/remedy"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// maxKeyBytes keeps the keys of one query within every warehouse's limit on a request.
const maxKeyBytes = 256 << 10

// Reading is one query of a Read. It is also the destinations.RowWriter that takes the result.
type Reading struct {
	Table schemaevo.Table
	destinations.Selection
	visit func(destinations.StoredRow) error
	// Selected has the table's columns and then its bookkeeping, whose Native is empty.
	Selected []schemaevo.Column
}

// NewReadings returns the queries that read a selection, which may be none.
func NewReadings(table schemaevo.Table, which destinations.Selection, visit func(destinations.StoredRow) error) ([]Reading, error) {
	switch {
	case which.Latest < 0, which.Latest > 0 && which.Keys != nil:
		return nil, errors.New("a selection has either keys or a positive number of latest rows")
	case table.ID == "":
		return nil, nil
	}
	whole := Reading{table, which, visit, slices.Clone(table.Columns)}
	for _, field := range destinations.Bookkeeping(table.SoftDelete) {
		whole.Selected = append(whole.Selected, schemaevo.Column{Name: field.Name, Type: field.Type})
	}
	if which.Keys == nil {
		return []Reading{whole}, nil
	}
	whole.Keys = nil
	var parts []Reading
	seen := map[string]bool{}
	room := 0
	for _, key := range which.Keys {
		if len(key) != len(table.Key) || slices.ContainsFunc(key, func(v typing.Value) bool { return !v.IsSet() }) {
			return nil, fmt.Errorf("a key of table %q needs a value for each of %q", table.Name, table.Key)
		}
		var identity []byte
		for _, v := range key {
			identity = v.AppendKey(identity)
		}
		if seen[string(identity)] {
			continue
		}
		seen[string(identity)] = true
		size := len(AppendJSON(nil, key))
		room -= size
		if room < 0 {
			parts = append(parts, whole)
			room = maxKeyBytes - size
		}
		last := &parts[len(parts)-1]
		last.Keys = append(last.Keys, key)
	}
	return parts, nil
}

// StagedKey lists the columns that the query of keys must give.
func (r Reading) StagedKey() []schemaevo.Column {
	columns := r.Table.KeyColumns()
	for i := range columns {
		columns[i].Name = ValueName(i)
	}
	return columns
}

// Select is the query, in which the mirror is called t. keys is a query that gives StagedKey, and is
// used only if the selection has keys.
func (r Reading) Select(dialect *Dialect, mirror, keys string) string {
	names := make([]string, len(r.Selected))
	for i, c := range r.Selected {
		names[i] = c.Name
		if i < len(r.Table.Columns) {
			names[i] = dialect.Quote(c.Name)
		}
		names[i] = "t." + names[i] + " AS " + ValueName(i)
	}
	sql := "SELECT " + strings.Join(names, ",\n  ") + "\nFROM " + mirror + " t"
	if r.Latest > 0 {
		return sql + fmt.Sprintf("\nORDER BY t._cdc_written_at DESC NULLS LAST, t._cdc_offset DESC NULLS LAST LIMIT %d", r.Latest)
	}
	if r.Keys == nil {
		return sql
	}
	var terms []string
	for i, c := range r.Table.KeyColumns() {
		terms = append(terms, "t."+dialect.Quote(c.Name)+" = s."+ValueName(i))
	}
	return sql + "\nJOIN (\n" + keys + "\n) s ON " + strings.Join(terms, " AND ")
}

// Columns implements destinations.RowWriter.
func (Reading) Columns([]string) error { return nil }

// Row implements destinations.RowWriter.
func (r Reading) Row(cells []typing.Value) (err error) {
	values := make([]typing.Value, len(cells))
	for i, v := range cells {
		column := r.Selected[i].Type
		if v.Kind() == typing.JSON && column.Kind != typing.JSON { // how a query shows a wide integer
			v = typing.NewString(v.Raw())
		}
		if values[i], err = typing.Cast(v, column); err != nil {
			values[i] = v // the kind cannot hold it
		}
	}
	n := len(r.Table.Columns)
	bookkeeping := values[n:] // in the order of destinations.Bookkeeping
	row := destinations.StoredRow{Values: values[:n:n], Deleted: r.Table.SoftDelete && bookkeeping[6].Int() != 0}
	if bookkeeping[0].IsSet() {
		if row.Stamp.Position, err = cdc.ParsePosition(bookkeeping[0].Raw()); err != nil {
			return fmt.Errorf("column _cdc_position of table %q: %w; %s", r.Table.Name, err, remedy.Rebuild)
		}
		row.Stamp.Partition = int32(bookkeeping[1].Int())
		row.Stamp.Offset = bookkeeping[2].Int()
		row.Stamp.Loose = bookkeeping[3].Int() != 0
		row.CommitTime = bookkeeping[4].Int()
		row.WrittenAt = time.UnixMicro(bookkeeping[5].Int()).UTC()
	}
	return r.visit(row)
}
