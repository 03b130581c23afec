package tablewriter

import (
	"fmt"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/decode"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// noColumn stands for a field that fills no column.
const noColumn = -1

// caster lays events out as rows of a table. It does no I/O.
type caster struct {
	table   schemaevo.Table
	rules   schemaevo.Rules
	options config.Table
	// history is the history table beside this one. A repair must cover it too.
	history schemaevo.Table
	// mayWiden allows the caster to ask for wider columns, in widenings.
	mayWiden  bool
	widenings []typing.Field
	// withheldWidenings would have saved values that out_of_range replaced, had their columns not been pinned.
	withheldWidenings []*columnRepair

	// appends makes castAndFold return unfolded changes, for an append, in place of rows.
	appends bool

	// hasTruncate is table.HasTruncate(), which is too slow to ask for each event.
	hasTruncate bool

	// typeChosen marks the columns whose type the user gave.
	typeChosen []bool

	columnIndexes          map[string]int
	rowLayouts, keyLayouts map[*decode.Shape]*layout
	// values has the row that was cast last.
	values []typing.Value
}

// layout relates a shape's fields to the table's columns.
type layout struct {
	// columns has each field's column, or noColumn.
	columns []int
	// absent are the columns that no field fills.
	absent []int
	// isKey marks the layout of an event's key, which in an append-only table is not the table's key.
	isKey bool
}

func (w *Writer) newCaster(t *target) *caster {
	c := &caster{
		table:         t.table,
		rules:         w.env.Destination.Rules(),
		options:       w.options,
		hasTruncate:   t.table.HasTruncate(),
		columnIndexes: columnIndexes(t.table),
		rowLayouts:    map[*decode.Shape]*layout{},
		keyLayouts:    map[*decode.Shape]*layout{},
		values:        make([]typing.Value, len(t.table.Columns)),
	}
	c.typeChosen = c.chosenTypes()
	if t == w.main && w.history != nil {
		c.history = w.history.table
	}
	return c
}

// columnIndexes maps the source's column names to places in table.Columns.
func columnIndexes(table schemaevo.Table) map[string]int {
	indexes := make(map[string]int, len(table.Columns))
	for i, c := range table.Columns {
		indexes[c.Source] = i
	}
	return indexes
}

// castAndCheck is cast, followed by a check of the warehouse's limits on a row.
func (c *caster) castAndCheck(e *events.Event) (dlq.Reason, error) {
	if err := c.cast(e); err != nil {
		return dlq.BadValue, err
	}
	if c.rules.Check == nil {
		return "", nil
	}
	if err := c.rules.Check(c.table.Columns, c.values); err != nil {
		return dlq.OverLimit, err
	}
	return "", nil
}

// cast leaves the event's row in c.values.
func (c *caster) cast(e *events.Event) (err error) {
	e.Replaced = 0
	if e.Row.Values != nil {
		err = c.castRow(e)
	} else {
		for i := range c.values {
			c.values[i] = typing.Unchanged()
		}
	}
	if e.Key.Values != nil {
		// The key's error comes first, since no setting that mends the row would help.
		keyErr := c.castTuple(e, e.Key, c.keyLayout(e.Key.Shape))
		if keyErr != nil {
			err = keyErr
		}
	}
	if c.table.Log {
		c.fillEventColumns(e)
	}
	return err
}

func (c *caster) castRow(e *events.Event) (err error) {
	rowLayout := c.rowLayout(e.Row.Shape)
	for _, column := range rowLayout.absent {
		if e.Partial {
			c.values[column] = typing.Unchanged()
			continue
		}
		c.values[column], err = c.rules.Backfill(c.table, column, e.Position)
		if err != nil {
			return fmt.Errorf("the default of column %q: %w", c.table.Columns[column].Name, err)
		}
	}
	return c.castTuple(e, e.Row, rowLayout)
}

// castTuple returns its first error, but goes on after it, so that one change of the table can widen every column.
func (c *caster) castTuple(e *events.Event, tuple decode.Tuple, tupleLayout *layout) (firstErr error) {
	for i, column := range tupleLayout.columns {
		if column == noColumn {
			continue
		}
		value, fits := fitAsItIs(tuple.Values[i], &c.table.Columns[column].Type, &c.rules.Limits)
		if fits {
			c.values[column] = value
			continue
		}
		err := c.castValue(e, tuple, tupleLayout, i)
		if firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}

// castValue puts the tuple's value at an index into c.values.
func (c *caster) castValue(e *events.Event, tuple decode.Tuple, tupleLayout *layout, i int) error {
	column := tupleLayout.columns[i]
	columnType := c.table.Columns[column].Type
	declared := tuple.Shape.Fields[i].Type
	isDocumentString := e.TextTyping == decode.TextIsDeclared && tuple.Values[i].Kind() == typing.String
	if isDocumentString && declared.Kind == typing.Unknown {
		declared.Kind = typing.String
	}
	in := columnValue{value: tuple.Values[i], column: column, declared: declared, isKey: tupleLayout.isKey, source: e.SourceShape}
	if mayBeEncodedNumber(in.value) {
		in.mayBeBareDecimal = e.MayHaveBareDecimals
		in.repeatsKey = c.table.Log && hasField(e.Key.Shape, tuple.Shape.Fields[i].Name)
		in = c.decodeNumber(in)
	}
	value, replaced, err := c.castExactly(in, columnType)
	if err != nil {
		value, replaced, err = c.resolveMisfit(in, err)
	}
	if columnType.Kind == typing.Bytes && declared.Kind == typing.String && tuple.Values[i].IsSet() {
		err = textInBytesColumn(c.table.Columns[column])
	}
	c.values[column] = value
	if replaced {
		e.Replaced++
	}
	return err
}

// nullUnchanged makes the unchanged values of the row that was cast last NULL.
func (c *caster) nullUnchanged() {
	for i, v := range c.values {
		if v.IsUnchanged() {
			c.values[i] = typing.Value{}
		}
	}
}

// castKey returns the key in the table's order, or nil if the tuple is no key of the table.
func (c *caster) castKey(tuple decode.Tuple) []typing.Value {
	if len(tuple.Values) != len(c.table.Key) {
		return nil
	}
	key := make([]typing.Value, len(c.table.Key))
	for i, field := range tuple.Shape.Fields {
		index := slices.Index(c.table.Key, field.Name)
		if index < 0 {
			return nil
		}
		in := columnValue{value: tuple.Values[i], column: c.columnIndexes[field.Name], declared: field.Type, isKey: true, mayBeBareDecimal: true}
		if mayBeEncodedNumber(in.value) {
			in = c.decodeNumber(in)
		}
		key[index], _, _ = c.castExactly(in, c.table.Columns[in.column].Type)
		if !key[index].IsSet() {
			return nil
		}
	}
	return key
}

// rowLayout leaves out the row's copy of the key, which may lack the schema that the message's key has.
func (c *caster) rowLayout(shape *decode.Shape) *layout {
	l := c.rowLayouts[shape]
	if l == nil {
		l = c.newLayout(shape, c.table.Key)
		c.rowLayouts[shape] = l
	}
	return l
}

func (c *caster) keyLayout(shape *decode.Shape) *layout {
	l := c.keyLayouts[shape]
	if l == nil {
		l = c.newLayout(shape, nil)
		l.isKey = true
		c.keyLayouts[shape] = l
	}
	return l
}

// newLayout gives no column to the skipped fields, nor to a field whose column waits for its first value.
func (c *caster) newLayout(shape *decode.Shape, skipped []string) *layout {
	l := &layout{}
	filled := make([]bool, len(c.values))
	for _, field := range shape.Fields {
		column, exists := c.columnIndexes[field.Name]
		if !exists || slices.Contains(skipped, field.Name) {
			l.columns = append(l.columns, noColumn)
			continue
		}
		l.columns = append(l.columns, column)
		filled[column] = true
	}
	for column := range filled {
		if !filled[column] {
			l.absent = append(l.absent, column)
		}
	}
	return l
}

// pick returns the values at the given indexes.
func pick(values []typing.Value, indexes []int) []typing.Value {
	picked := make([]typing.Value, len(indexes))
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}
