package decode

import (
	"bytes"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/decode/registry"
)

// SchemaPrefix is the start of a JSON value with a schema, up to its payload. To save memory, the
// consumer cuts it off the records that wait for their write, and a Decoder reads such packed records as
// they are. The prefix travels as the record's Context, which costs no allocation.
type SchemaPrefix struct {
	context.Context
	Bytes []byte
}

// FindSchemaPrefix returns a copy of the value's prefix, or nil if it has none. A prefix that ends in
// the wrong place only costs speed.
func FindSchemaPrefix(value []byte) *SchemaPrefix {
	const payloadMember = `,"payload":`
	if !bytes.HasPrefix(value, []byte(`{"schema":{`)) {
		return nil
	}
	_, payload, found := bytes.Cut(value, []byte(payloadMember))
	if !found || len(payload) == 0 {
		return nil
	}
	return &SchemaPrefix{Context: context.Background(), Bytes: bytes.Clone(value[:len(value)-len(payload)])}
}

// Unpack returns the record as it was in Kafka.
func Unpack(record *kgo.Record) *kgo.Record {
	prefix, isPacked := record.Context.(*SchemaPrefix)
	if !isPacked {
		return record
	}
	whole := *record
	whole.Context = nil
	whole.Value = slices.Concat(prefix.Bytes, record.Value)
	return &whole
}

// openValue is open for a value that may be packed.
func (d *Decoder) openValue(ctx context.Context, c *change) (message, error) {
	if prefix, isPacked := c.record.Context.(*SchemaPrefix); isPacked {
		known := d.valueSchemas.layoutOf(prefix)
		body, closed := bytes.CutSuffix(c.record.Value, []byte("}"))
		id, _, err := registry.Value.Unframe(c.record.Topic, prefix.Bytes, c.record.Headers)
		isJSON := err == nil && id == registry.ID{}
		if known != nil && closed && isJSON {
			m := message{layout: known, payload: barePayload(body)}
			return m, checkDepth(m.payload)
		}
		c.record = Unpack(c.record)
	}
	return d.open(ctx, registry.Value, c.record.Topic, c.record.Value, c.record.Headers, &d.valueSchemas)
}

// layoutOf returns the layout of the schema that the prefix holds, if that has been compiled.
func (c *schemaCache) layoutOf(prefix *SchemaPrefix) *layout {
	if c.lastPrefix != prefix {
		index := slices.IndexFunc(c.recent, func(known compiledSchema) bool { return bytes.Equal(known.prefix, prefix.Bytes) })
		if index < 0 {
			return nil
		}
		c.lastPrefix = prefix
		c.lastLayout = c.recent[index].layout
	}
	return c.lastLayout
}
