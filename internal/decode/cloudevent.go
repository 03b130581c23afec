package decode

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/decode/registry"
	"tailrace/internal/watermark"
)

// cloudEventSourcePrefix begins the attribute source, which goes on with the connector and the topic prefix.
const cloudEventSourcePrefix = "/debezium/"

// isCloudEvent reports whether an object is a change event from Debezium's CloudEventsConverter. One without
// extension attributes has no op to append, so an append table takes it like any other CloudEvent.
func (d *Decoder) isCloudEvent(all members) bool {
	if !all.has("specversion") {
		return false
	}
	isDebeziums := bytes.HasPrefix(textOf(all.get("source")), []byte(cloudEventSourcePrefix))
	hasData := all.has("data") || all.has("data_base64")
	// A flattened row of a table of events has the same columns.
	isFlattenedRow := all.has(deletedField) || all.has(d.factory.cfg.FlattenedPrefix+"op") || d.topic.everHadFlattenedRows()
	isChangeWithoutExtensions := isDebeziums && hasData && !isFlattenedRow && !d.options.Append
	return all.has("iodebeziumop") || isChangeWithoutExtensions
}

// readCloudEvent reads what Debezium's CloudEventsConverter writes: the envelope's images are its data,
// and the rest has become attributes.
func (d *Decoder) readCloudEvent(ctx context.Context, c *change, m message, all members) error {
	c.ID = eventID(c.record, all)
	data, err := d.openCloudEventData(ctx, c.record.Topic, m, all)
	var images members
	if err == nil && isObject(data.payload) {
		images, err = readMembers(data.payload)
	}
	if err != nil {
		return fmt.Errorf(`"data": %w`, err)
	}
	op := all.get("iodebeziumop")
	hasImage := images.has("after") || images.has("before")
	needsImage := string(textOf(op)) != "t" && string(textOf(op)) != "m"
	if needsImage && !hasImage {
		if d.options.Append { // an outbox event
			return d.readFlattened(c, m, all, &flatteningMetadata{})
		}
		return errors.New(`the CloudEvent's data has no "before" or "after"; if it is an immutable event, make the table an append table`)
	}
	var parts envelopeParts
	if images != nil {
		if err := d.readParts(data, &parts, true); err != nil {
			return fmt.Errorf(`"data": %w`, err)
		}
	}
	c.layout = data.layout
	c.value = data
	if op == nil {
		return d.readWithoutExtensions(c, all, images, &parts)
	}
	parts.op = op
	for _, attribute := range all {
		if name, found := strings.CutPrefix(attribute.name, "iodebezium"); found {
			parts.source.set(name, attribute.raw)
		}
	}
	return d.readEnvelope(c, &parts)
}

// readWithoutExtensions reads a CloudEvent from a converter with extension.attributes.enable=false.
func (d *Decoder) readWithoutExtensions(c *change, attributes, images members, parts *envelopeParts) (err error) {
	if readMetadataHeaders(c.record, parts) {
		return d.readEnvelope(c, parts)
	}
	parts.source = sourceOfAttributes(attributes)
	if parts.op, err = opOfImages(c.record, images, parts.source.kind()); err != nil {
		return err
	}
	if err := d.readEnvelope(c, parts); err != nil {
		return err
	}
	c.Origin = watermark.Untold // deletes must not move a watermark that no snapshot's read can hold back
	// The attribute time is the source's ts_ms. It is kept out of parts.source, because a MongoDB position
	// would be made of it, without the ord that orders the events of one second.
	if committed, err := time.Parse(time.RFC3339, view(textOf(attributes.get("time")))); err == nil {
		c.CommitTime = max(committed.UnixMicro(), 0)
	}
	return nil
}

// readMetadataHeaders reads the headers op and source, which a converter with metadata.source=header
// needs and leaves on the record. It reports whether it found them.
func readMetadataHeaders(record *kgo.Record, parts *envelopeParts) bool {
	op := headerPayload(header(record, "op"))
	var block source
	err := scanAll(headerPayload(header(record, "source")), block.read)
	if err != nil || block.connector == nil || !isDebeziumOp(op) {
		return false
	}
	parts.op = op
	parts.source = block
	return true
}

// sourceOfAttributes finds only the connector. The generated id has a position too, but that is safe only if
// a snapshot's read can be told from an insert: after a reset, reads would be skipped as stale.
func sourceOfAttributes(attributes members) (s source) {
	path := bytes.TrimPrefix(textOf(attributes.get("source")), []byte(cloudEventSourcePrefix))
	s.connector, _, _ = bytes.Cut(path, []byte("/"))
	return s
}

var errOpUnknown = fmt.Errorf("%w: the CloudEvent has neither an image nor an operation, so it could be a truncate or another change; "+
	"set the converter's extension.attributes.enable to true, and take a snapshot", ErrUnsupported)

// opOfImages returns the op that an event's images prove. It is nil for an upsert that may be an insert, an update or a read.
func opOfImages(record *kgo.Record, images members, from connector) ([]byte, error) {
	hasBefore := !isNull(images.get("before"))
	hasAfter := !isNull(images.get("after"))
	switch {
	case hasBefore && hasAfter, isObject(images.get("updateDescription")):
		return []byte("u"), nil
	case hasAfter && header(record, "__debezium.oldkey") != nil:
		return []byte("c"), nil
	case hasAfter:
		return nil, nil
	case from == mongoDB && images.has("updateDescription"): // early converters leave it out, even of an update
		return []byte("d"), nil
	case from != mongoDB && hasBefore:
		return []byte("d"), nil
	}
	return nil, errOpUnknown
}

// openCloudEventData opens the data, which can be JSON with a schema of its own, or Avro in base64.
func (d *Decoder) openCloudEventData(ctx context.Context, topic string, m message, all members) (message, error) {
	data := all.get("data")
	if data == nil {
		data = all.get("data_base64")
	}
	if isString(data) && strings.Contains(string(all.get("datacontenttype")), "avro") {
		var err error
		if data, err = base64.StdEncoding.AppendDecode(nil, textOf(data)); err != nil {
			return message{}, errors.New("it is not base64")
		}
	}
	opened, err := d.open(ctx, registry.Value, topic, data, nil, &d.dataSchemas)
	if opened.layout == nil {
		opened.layout = m.layout
	}
	return opened, err
}
