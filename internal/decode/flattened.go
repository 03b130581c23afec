package decode

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
)

// deletedField keeps its name whatever the prefix is.
const deletedField = "__deleted"

// flatteningMetadata is what ExtractNewRecordState adds to a row, as fields or as headers.
type flatteningMetadata struct {
	op, deleted []byte
	source      source
}

// hasOp reports whether the metadata says what happened to the row.
func (m *flatteningMetadata) hasOp() bool { return m.op != nil || m.deleted != nil }

func (d *Decoder) readFlatteningMetadata(record *kgo.Record, fields members) (m flatteningMetadata) {
	note := func(name string, raw []byte) {
		name, prefixed := strings.CutPrefix(name, d.factory.cfg.FlattenedPrefix)
		isConnectorTime := strings.HasPrefix(name, "ts_") // the source's time is source_ts_ms
		if !prefixed || isConnectorTime {
			return
		}
		value := headerPayload(raw)
		if name != "op" {
			m.source.set(strings.TrimPrefix(name, "source_"), value)
		} else if !isNull(value) {
			m.op = textOf(value)
		}
	}
	for _, h := range record.Headers {
		note(h.Key, h.Value)
	}
	for _, field := range fields {
		note(field.name, field.raw)
		if field.name == deletedField {
			m.deleted = textOf(field.raw)
		}
	}
	return m
}

// isMetadata accepts only the names that add.fields can give, so that a column such as __v is kept.
func (d *Decoder) isMetadata(column string) bool {
	if column == deletedField {
		return true
	}
	name, prefixed := strings.CutPrefix(column, d.factory.cfg.FlattenedPrefix)
	if !prefixed {
		return false
	}
	switch name {
	case "op", "ts_ns", "name", "collection", "txId", "xmin", "origin", "origin_lsn", "server_id", "gtid", "thread",
		"query", "rs", "lsid", "txnNumber", "rs_id", "ssn", "redo_thread", "user_name", "row_id", "total_order", "data_collection_order":
		return true
	}
	return new(source).member(name) != nil || strings.HasPrefix(name, "source_") || strings.HasPrefix(name, "transaction_")
}

func (d *Decoder) withoutMetadata(row Tuple) Tuple {
	return d.without(row, "metadata", d.isMetadata)
}

// readFlattened reads an object as a row. If it has no op, findKey checks later that it repeats its key.
func (d *Decoder) readFlattened(c *change, m message, all members, metadata *flatteningMetadata) (err error) {
	c.format = formatPlain
	if metadata.hasOp() {
		c.format = formatFlattened
	}
	if c.format == formatPlain && !d.options.Append && looksLikeEnvelope(all) {
		return errors.New(`the value has parts of a change event, but no usable "op"; ` +
			`if it is a flattened row, set the transformation's add.fields to op`)
	}
	// An application's event may have fields that only look like Debezium's metadata.
	isApplicationEvent := c.format == formatPlain && d.options.Append
	if err := metadata.apply(c); err != nil && !isApplicationEvent {
		return err
	}
	if c.Ignored || c.Truncate {
		return nil
	}
	if c.Row, err = d.readColumns(m.layout, m.payload, &d.schemalessRows, nil); err != nil {
		return err
	}
	if !isApplicationEvent {
		c.Row = d.withoutMetadata(c.Row)
	}
	if c.Op == cdc.Delete {
		c.before = m.payload
		c.Row.Values = nil
		if m.layout == nil {
			c.Row.Shape = nil
		}
	}
	if c.format == formatFlattened {
		d.topic.sawFlattenedRow(c.layout)
	}
	return nil
}

func looksLikeEnvelope(all members) bool {
	hasImagesAndSource := all.has("before", "after") && isObject(all.get("source"))
	isSchemaWrapper := all.hasOnly("schema", "payload")
	hasOnlyEnvelopeMembers := all.has("op") && all.hasOnly("op", "before", "after", "source", "ts_ms", "ts_us", "ts_ns", "transaction")
	return hasImagesAndSource || isSchemaWrapper || hasOnlyEnvelopeMembers
}

// apply sets the change's operation and position.
func (m *flatteningMetadata) apply(c *change) error {
	op := m.op
	switch string(m.deleted) {
	case "true":
		op = []byte("d")
	case "false", "null", "":
	default:
		return fmt.Errorf("%q is neither true nor false", deletedField)
	}
	if op != nil {
		if err := c.setOp(op); err != nil {
			return err
		}
	}
	return m.source.setPosition(c)
}

// readTombstone reads a record with a null value. Flattening can put a position in its headers, and
// then it counts as a delete.
func (d *Decoder) readTombstone(c *change) error {
	if d.options.Append {
		c.Ignored = true
		return nil
	}
	metadata := d.readFlatteningMetadata(c.record, nil)
	c.Op = cdc.Delete
	c.DebeziumOp = 'd'
	err := metadata.source.setPosition(c)
	if c.Position.None() {
		c.Op = cdc.Tombstone
		c.DebeziumOp = 0
	}
	return err
}
