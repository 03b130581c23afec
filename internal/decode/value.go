package decode

import (
	"context"
	"errors"
	"fmt"
)

// readValue finds the record's format, and fills in all of the change but its key.
func (d *Decoder) readValue(ctx context.Context, c *change) error {
	m, err := d.openValue(ctx, c)
	if err != nil {
		return err
	}
	c.layout = m.layout
	c.value = m
	if m.payload == nil {
		return d.readTombstone(c)
	}
	if !isObject(m.payload) {
		if d.options.Append {
			return d.readScalarRow(c, m)
		}
		return errors.New("the value is neither a JSON object nor an Avro record, so it is not a change event")
	}

	// Envelopes are the common format, and are read in one pass.
	var parts envelopeParts
	partsErr := d.readParts(m, &parts, false)
	if partsErr == nil && d.isClearlyEnvelope(&parts) {
		if err := m.lifted.fillIn(parts.after); err == nil {
			return d.readEnvelope(c, &parts)
		}
	}

	// Anything else is read again from the start, which also gives a bad envelope its error.
	if m, err = d.withFullJSON(m); err != nil {
		return err
	}
	all, err := readMembers(m.payload)
	if err != nil {
		return fmt.Errorf("the value is not a change event in JSON: %w", err)
	}
	enveloped, err := d.isEnvelope(ctx, c, all)
	if err != nil {
		return err
	}
	if enveloped {
		parts = envelopeParts{}
		if err := d.readParts(m, &parts, true); err != nil {
			return fmt.Errorf("the value is not a Debezium change event: %w", err)
		}
		return d.readEnvelope(c, &parts)
	}
	if d.isCloudEvent(all) {
		return d.readCloudEvent(ctx, c, m, all)
	}
	return d.readWithoutEnvelope(ctx, c, m, all)
}

// readWithoutEnvelope reads a flattened row, a Phoenix event, or a heartbeat or other notice.
func (d *Decoder) readWithoutEnvelope(ctx context.Context, c *change, m message, all members) error {
	metadata := d.readFlatteningMetadata(c.record, all)
	id := eventID(c.record, all)
	if metadata.hasOp() {
		c.ID = id
		return d.readFlattened(c, m, all, &metadata)
	}

	// Only its key tells a heartbeat or a Phoenix delete from a row.
	var key messageKey
	if all.has("ts_ms") || all.has("event_type") {
		var err error
		if key, err = d.readMessageKey(ctx, c.record); errors.Is(err, ErrRegistryUnreachable) {
			return err
		}
	}
	if id == "" && isHeartbeat(all, key) {
		c.Ignored = true
		return nil
	}
	if id == "" && isDebeziumNotice(all) {
		if d.topic.everHadFlattenedRows() {
			return errors.New("the value could be one of Debezium's transaction, schema change or notification messages, " +
				"or one of the table's flattened rows; if it is a row, set the transformation's add.fields to op")
		}
		c.Ignored = true
		return nil
	}
	event, extra, err := d.findPhoenix(c, all, key)
	if err != nil {
		return err
	}
	if event != nil {
		return d.readPhoenix(c, event, extra)
	}
	c.ID = id
	return d.readFlattened(c, m, all, &metadata)
}

// isClearlyEnvelope asks for more evidence on an append table, where an application's own events may
// have an "op" too.
func (d *Decoder) isClearlyEnvelope(parts *envelopeParts) bool {
	if !parts.isEnvelope() {
		return false
	}
	return !d.options.Append || isDebeziumOp(parts.op) && parts.source.connector != nil
}

func isHeartbeat(all members, key messageKey) bool {
	hasOnlyTime := len(all) == 1 && all.has("ts_ms")
	return hasOnlyTime && (key.absent() || key.hasColumn("serverName"))
}

// isDebeziumNotice recognises transaction boundaries, schema changes and snapshot notifications. To
// be mistaken for one, a row would need all of the same columns, and next to no others.
func isDebeziumNotice(all members) bool {
	switch {
	case all.has("status", "id", "event_count", "data_collections"):
		const mostMembers = 7 // some connectors add their own
		status := string(textOf(all.get("status")))
		return (status == "BEGIN" || status == "END") && len(all) <= mostMembers
	case all.has("ddl") && isObject(all.get("source")):
		return all.hasOnly("ddl", "source", "ts_ms", "ts_us", "ts_ns", "databaseName", "schemaName", "tableChanges", "position")
	case all.has("aggregate_type", "type", "additional_data"):
		about := string(textOf(all.get("aggregate_type")))
		isAboutSnapshot := about == "Initial Snapshot" || about == "Incremental Snapshot"
		return isAboutSnapshot && all.hasOnly("id", "aggregate_type", "type", "additional_data", "timestamp")
	}
	return false
}
