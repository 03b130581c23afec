package decode

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"tailrace/internal/decode/registry"
)

// readCloudEvent reads what Debezium's CloudEventsConverter writes: the envelope's images are its data,
// and the rest has become attributes.
func (d *Decoder) readCloudEvent(ctx context.Context, c *change, m message, all members) error {
	c.ID = eventID(c.record, all)
	data, err := d.openCloudEventData(ctx, m, all)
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
	parts.op = op
	c.layout = data.layout
	for _, attribute := range all {
		if name, found := strings.CutPrefix(attribute.name, "iodebezium"); found {
			parts.source.set(name, attribute.raw)
		}
	}
	return d.readEnvelope(c, &parts)
}

// openCloudEventData opens the data, which can be JSON with a schema of its own, or Avro in base64.
func (d *Decoder) openCloudEventData(ctx context.Context, m message, all members) (message, error) {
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
	opened, err := d.open(ctx, registry.Value, data, nil, &d.dataSchemas)
	if opened.layout == nil {
		opened.layout = m.layout
	}
	return opened, err
}
