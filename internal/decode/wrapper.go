package decode

import (
	"bytes"
	"errors"
	"slices"

	"tailrace/internal/decode/avro"
	"tailrace/internal/decode/registry"
	"tailrace/internal/decode/scan"
)

// maxSchemas is far more than a table has in use at one time.
const maxSchemas = 32

// schemaCache takes off JsonConverter's {"schema": ..., "payload": ...} wrapper. The schema is most
// of each message, so a known one is recognised by its bytes and never parsed again.
type schemaCache struct {
	compile func(schema []byte) (*layout, error)
	// compiled counts the JSON schemas that were ever compiled.
	compiled int
	// recent has the latest first.
	recent []compiledSchema
	avro   map[registry.ID]*avroSchema
	// planAvro, if set, returns the fast path for an Avro schema, or nil to leave the schema to goavro.
	planAvro func(*avro.Schema, *layout) *avro.Plan
	// lastPrefix spares the records that share it a comparison of its bytes.
	lastPrefix *SchemaPrefix
	lastLayout *layout
}

type compiledSchema struct {
	text []byte
	// prefix is all that preceded the payload in a message that had its schema first.
	prefix []byte
	layout *layout
}

// unwrap returns a nil layout for a message without a schema, and a nil payload for a null one.
func (c *schemaCache) unwrap(message []byte) (schema *layout, payload []byte, err error) {
	schema, payload, err = c.split(scan.Trim(message))
	return schema, barePayload(payload), err
}

func barePayload(payload []byte) []byte {
	payload = scan.Trim(payload)
	if string(payload) == "null" {
		return nil
	}
	if payload == nil {
		return []byte{} // blank, which is not null
	}
	return payload
}

func (c *schemaCache) split(message []byte) (*layout, []byte, error) {
	if body, closed := bytes.CutSuffix(message, []byte("}")); closed {
		for _, known := range c.recent {
			if payload, found := bytes.CutPrefix(body, known.prefix); found && known.prefix != nil {
				return known.layout, payload, nil
			}
		}
	}
	schema, payload, wrapped := cutWrapper(message)
	if !wrapped {
		return nil, message, nil
	}
	if isNull(schema) {
		return nil, payload, nil
	}
	at := slices.IndexFunc(c.recent, func(known compiledSchema) bool { return bytes.Equal(known.text, schema) })
	if at >= 0 {
		return c.recent[at].layout, payload, nil
	}
	compiled := compiledSchema{text: bytes.Clone(schema)}
	var err error
	if compiled.layout, err = c.compile(compiled.text); err != nil {
		return nil, nil, err
	}
	// Both are slices of message, so the one with less capacity starts later.
	schemaComesFirst := cap(payload) < cap(schema)
	if schemaComesFirst {
		compiled.prefix = bytes.Clone(message[:cap(message)-cap(payload)])
	}
	c.compiled++
	c.recent = slices.Insert(c.recent[:min(len(c.recent), maxSchemas-1)], 0, compiled)
	return compiled.layout, payload, nil
}

var errNotWrapper = errors.New("not a schema wrapper")

// cutWrapper splits a message into its schema and payload. It gives up at the first other member, so
// a message without a wrapper costs little.
func cutWrapper(message []byte) (schema, payload []byte, wrapped bool) {
	if !isObject(scan.Trim(message)) {
		return nil, nil, false
	}
	dec := borrowScanner(message)
	defer returnScanner(dec)
	_, err := dec.Object(func(dec *scan.Scanner, name []byte) (err error) {
		switch {
		case string(name) == "schema" && schema == nil && (dec.Next() == scan.Object || dec.Next() == scan.Null):
			schema, err = dec.Raw()
		case string(name) == "payload" && payload == nil:
			payload, err = dec.RawWithHalves()
		default:
			err = errNotWrapper
		}
		return err
	})
	return schema, payload, err == nil && schema != nil && payload != nil && dec.AtEnd()
}
