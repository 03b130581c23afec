package decode

import (
	"bytes"
	"context"
	"fmt"

	"tailrace/cdc"
	"tailrace/typing"
)

// partialSender is a connector whose events can leave out the columns that a change did not touch.
type partialSender uint8

const (
	noPartialSender partialSender = iota
	yugabyte
	scylla
	cassandra
	// spanner has a change stream that captures the modified columns, or does not say what it captures.
	spanner
	// spannerNewValues has a change stream that captures the modified columns, and no old values.
	spannerNewValues
)

// connectorHeader names the connector from Debezium 3.4, also on a flattened event.
const connectorHeader = "__debezium.context.connectorName"

func (c *change) connectorInHeader() []byte {
	return textOf(headerPayload(header(c.record, connectorHeader)))
}

// partialSender finds the connector by its name in the source block, or else in the record's header.
func (s *source) partialSender(c *change) partialSender {
	name := s.connector
	if name == nil {
		name = c.connectorInHeader()
	}
	switch string(name) {
	case "yugabytedb", "YugabyteDB":
		return yugabyte
	case "scylla":
		return scylla
	case "cassandra":
		return cassandra
	case "spanner":
		if bytes.HasPrefix(s.captureType, []byte("NEW_ROW")) {
			return noPartialSender
		}
		if string(s.captureType) == "NEW_VALUES" {
			return spannerNewValues
		}
		return spanner
	}
	return noPartialSender
}

// readPartialRow marks the columns that the change did not touch as unchanged. It fails if a connector
// may have sent them as NULL.
func (d *Decoder) readPartialRow(ctx context.Context, c *change) error {
	if c.sender == cassandra {
		if err := checkCassandraOp(c); err != nil {
			return err
		}
	}
	if c.Ignored || c.Truncate || !d.hasDatabaseRow(c) {
		return nil
	}
	if d.mayHaveCells(c) {
		hasCells, err := d.readCells(ctx, c)
		if hasCells || err != nil {
			return err
		}
	}
	if c.sender == noPartialSender || c.Op != cdc.Upsert {
		return nil
	}
	if err := checkCollectionsWithoutCells(c); err != nil {
		return err
	}
	return d.settleNulls(c)
}

// hasDatabaseRow is false for a format that says by itself what it leaves out, and for an application's event.
func (d *Decoder) hasDatabaseRow(c *change) bool {
	if c.format == formatPlain {
		return !d.options.Append
	}
	return c.format == formatEnvelope || c.format == formatFlattened
}

// markPartial has the columns that the row lacks keep their values. It clears Created, because in some
// databases an insert sets a few columns of a row that exists.
func (c *change) markPartial() {
	c.Partial = true
	c.UnchangedMayBeNull = true
	c.Created = false
}

// settleNulls decides what each NULL means in a row that a partialSender sent without cells.
func (d *Decoder) settleNulls(c *change) error {
	// In these databases, an insert can set some columns of a row that exists. ScyllaDB's advanced format then
	// has the whole row, but nothing tells it from a legacy event that has lost its cells.
	insertMayBePartial := c.sender == cassandra || c.sender == scylla
	if c.Created && !insertMayBePartial {
		return nil
	}
	c.markPartial()
	// YBExtractNewRecordState leaves untouched columns out, but other transformations make them NULL.
	if c.sender == yugabyte && c.format != formatEnvelope && d.options.KeepAbsent {
		return nil
	}
	old, err := d.beforeImage(c)
	if err != nil {
		return err
	}
	hasOldValues := old.Values != nil && c.sender != spannerNewValues
	for i, v := range c.Row.Values {
		if v.IsSet() || v.IsUnchanged() {
			continue
		}
		column := c.Row.Shape.Fields[i].Name
		was, _ := old.get(column)
		switch {
		case !hasOldValues:
			return errDoubtfulNull(c, column)
		case !was.IsSet(): // the column is untouched, or was NULL already
			c.Row.Values[i] = typing.Unchanged()
		case c.sender == scylla: // it can send the whole old row beside a part of the new one
			return errDoubtfulNull(c, column)
		}
	}
	return nil
}

func errDoubtfulNull(c *change, column string) error {
	var remedy string
	switch c.sender {
	case yugabyte:
		remedy = "remove the connector's transformations, or flatten with YBExtractNewRecordState and set the table's option absent_columns to keep"
	case scylla:
		remedy = "set the connector's cdc.output.format to legacy, send schemas, and remove ScyllaFlattenColumns and ScyllaExtractNewRecordState"
	case cassandra:
		remedy = "remove the transformation that takes the values out of their cells"
	default:
		remedy = "set the change stream's value_capture_type to NEW_ROW, and if the events are flattened, add source.value_capture_type to add.fields"
	}
	return fmt.Errorf("%w: column %.100q is null, which from this connector may mean that the change did not touch it; %s", ErrUnsupported, column, remedy)
}

// keepAbsentColumns applies Options.KeepAbsent. A snapshot's read and the create half of a key change stay
// whole, since each takes the place of whatever row its key had.
func (d *Decoder) keepAbsentColumns(c *change) error {
	isWrite := c.Row.Values != nil && c.DebeziumOp != 'd' && c.DebeziumOp != 'r'
	if !isWrite || !d.hasDatabaseRow(c) {
		return nil
	}
	hasPlaceholder := hasUnchanged(c.Row.Values)
	mayBeKeyChange := c.OldKey.Values != nil || c.Created && hasPlaceholder
	if mayBeKeyChange {
		return nil
	}
	if err := checkFlattenedUpdate(c); err != nil {
		return err
	}
	c.markPartial()
	if c.layout == nil {
		return nil
	}
	// A column that the schema lists and the payload lacks has been read as NULL.
	sent, err := d.rowMembers(c)
	if err != nil {
		return err
	}
	for i, v := range c.Row.Values {
		if !v.IsSet() && !sent.has(c.Row.Shape.Fields[i].Name) {
			c.Row.Values[i] = typing.Unchanged()
		}
	}
	return nil
}

// rowMembers splits the JSON of an upsert's row.
func (d *Decoder) rowMembers(c *change) (members, error) {
	m, err := d.withFullJSON(c.value)
	if err != nil {
		return nil, err
	}
	all, err := readMembers(m.payload)
	if err != nil || c.format != formatEnvelope {
		return all, err
	}
	return readMembers(all.get("after"))
}
