package decode

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/typing"
)

// Some connectors wrap each value in a cell, such as {"value":7,"set":true}. A cell whose value is null
// is a NULL, and a null in place of the cell is a column that the change did not touch.

// rowSchema is nil for a record without a schema.
func (c *change) rowSchema() *Shape {
	switch {
	case c.layout == nil:
		return nil
	case c.format == formatEnvelope:
		return c.layout.image
	}
	return c.layout.root
}

// mayHaveCells spares an ordinary row the cost of readCells, by looking only at its schema or its first value.
func (d *Decoder) mayHaveCells(c *change) bool {
	if c.sender != noPartialSender {
		return true
	}
	if schema := c.rowSchema(); schema != nil {
		return schema.mayHaveCells
	}
	if c.Op == cdc.Delete {
		return mayBeginWithCell(c.before)
	}
	for _, v := range c.Row.Values {
		if v.IsSet() {
			return v.Kind() == typing.JSON && strings.Contains(v.Raw(), `"set"`)
		}
	}
	return false
}

// readCells reads the change again with its values out of their cells, if it has any.
func (d *Decoder) readCells(ctx context.Context, c *change) (hasCells bool, err error) {
	var row members
	if c.Op == cdc.Upsert {
		row, err = d.rowMembers(c)
	} else if isObject(c.before) {
		row, err = readMembers(c.before)
	}
	if err != nil {
		return false, err
	}
	style, wrapped, err := d.findCells(ctx, c, row)
	if style == noCell || err != nil {
		return false, err
	}
	plain, untouched := unwrapCells(row, style)
	if err := checkCollectionsInCells(c, style, plain, wrapped); err != nil {
		return true, err
	}
	if !d.tableHoldsCells(wrapped) {
		d.topic.sawCells()
		if err := d.unwrapChange(c, plain, style); err != nil {
			return true, err
		}
	}
	// A snapshot reads whole rows.
	if c.Op != cdc.Upsert || c.DebeziumOp == 'r' {
		return true, nil
	}
	c.markPartial()
	// A schema lists the untouched columns too, and so still shows which ones the source has dropped.
	c.Partial = c.layout == nil
	for i, field := range c.Row.Shape.Fields {
		if !row.has(field.Name) || slices.Contains(untouched, field.Name) {
			c.Row.Values[i] = typing.Unchanged()
		}
	}
	return true, nil
}

// findCells returns the style of the row's cells, and the columns that have it.
func (d *Decoder) findCells(ctx context.Context, c *change, row members) (_ cellStyle, wrapped []string, err error) {
	styles := d.stylesOfColumns(c.rowSchema(), row)
	if styles.allFlagged() && d.mayHaveKeyInRow(c, row) {
		return flaggedCell, styles.fitting(flaggedCell), nil
	}
	found, err := d.hasScyllaCells(ctx, c, &styles)
	if !found || err != nil {
		return noCell, nil, err
	}
	return valueOnlyCell, styles.fitting(valueOnlyCell), nil
}

// mayHaveKeyInRow is false for a flattened row that has left its key to a message key without cells.
// What remains of such a row can be a struct that only looks like a cell.
func (d *Decoder) mayHaveKeyInRow(c *change, row members) bool {
	if c.format == formatEnvelope || c.sender != noPartialSender || bytes.Contains(c.record.Key, []byte(`"set"`)) {
		return true
	}
	key, err := readMembers(c.record.Key)
	if err != nil {
		return true
	}
	if key.hasOnly("schema", "payload") {
		key, _ = readMembers(key.get("payload")) // a scalar names no column
	}
	return len(key) == 0 || slices.ContainsFunc(key, func(column member) bool { return row.has(column.name) })
}

// unwrapCells returns the row with values in place of its cells, and the columns that have no value.
func unwrapCells(row members, style cellStyle) (plain members, untouched []string) {
	for _, column := range row {
		switch styleOfValue(column.raw) {
		case nullCell:
			untouched = append(untouched, column.name)
		case style:
			cell, _ := readMembers(column.raw) // it has just been read
			column.raw = cell.get(cellValue)
			if string(cell.get(cellFlag)) == "false" {
				column.raw = []byte("null")
				untouched = append(untouched, column.name)
			}
		}
		plain = append(plain, column)
	}
	return plain, untouched
}

// unwrapChange gives the change the schema, row and old row that it would have without cells.
func (d *Decoder) unwrapChange(c *change, row members, style cellStyle) error {
	schema, err := d.unwrapSchema(c.rowSchema(), style)
	if err != nil {
		return err
	}
	if schema != nil {
		c.layout = &layout{image: schema, root: schema, isStruct: true}
		d.topic.typeKeysBy(schema)
	}
	if isObject(c.before) {
		old, err := readMembers(c.before)
		if err != nil {
			return fmt.Errorf(`"before": %w`, err)
		}
		old, _ = unwrapCells(old, style)
		c.before = old.object()
	}
	if c.Row, err = d.readColumns(c.layout, row.object(), &d.schemalessRows, nil); err != nil {
		return err
	}
	if c.format != formatEnvelope {
		c.Row = d.withoutMetadata(c.Row)
	}
	c.Row = d.without(c.Row, "range", isRangeBound)
	if c.Op == cdc.Delete {
		c.Row.Values = nil
		if schema == nil {
			c.Row.Shape = nil
		}
	}
	return nil
}

// unwrapSchema gives each column the type of its cell's value. It returns nil for nil.
func (d *Decoder) unwrapSchema(schema *Shape, style cellStyle) (_ *Shape, err error) {
	if schema == nil {
		return nil, nil
	}
	schema.mutex.Lock()
	defer schema.mutex.Unlock()
	if schema.unwrapped != nil {
		return schema.unwrapped, nil
	}
	columns := slices.Clone(schema.schemas)
	for i, column := range columns {
		if column.cellStyle() == style {
			at := slices.IndexFunc(column.Fields, func(f connectSchema) bool { return f.Field == cellValue })
			columns[i] = column.Fields[at]
			columns[i].Field = column.Field
		}
	}
	if schema.unwrapped, err = d.values.compileStruct(connectSchema{Type: "struct", Fields: columns}); err != nil {
		return nil, unusableSchema(err)
	}
	schema.unwrapped.unmarked = nil // cells say whether a value is unchanged
	return schema.unwrapped, nil
}

// unwrapKey takes a message key out of its cells, if it has any and its table's key has none.
func (d *Decoder) unwrapKey(key message) (_ message, err error) {
	if !mayBeginWithCell(key.payload) {
		return key, nil
	}
	var schema *Shape
	if key.layout != nil {
		schema = key.layout.root
	}
	columns, err := readMembers(key.payload)
	isStruct := err == nil // if not, the key is a scalar, or reading it reports the error
	styles := d.stylesOfColumns(schema, columns)
	// The value is read first, so a key's row has settled the matter. A tombstone may have to go by the table.
	if !isStruct || !styles.allFlagged() || d.tableHoldsCellsOfKey(styles[flaggedCell]) {
		return key, nil
	}
	if len(d.tableColumns) == 0 { // a tombstone can create the table
		d.topic.sawCells()
	}
	if schema, err = d.unwrapSchema(schema, flaggedCell); err != nil {
		return message{}, err
	}
	if schema != nil {
		key.layout = &layout{root: schema, isStruct: true}
	}
	columns, _ = unwrapCells(columns, flaggedCell)
	key.payload = columns.object()
	return key, nil
}
