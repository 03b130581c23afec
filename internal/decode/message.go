package decode

import (
	"context"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/decode/registry"
	"tailrace/internal/decode/scan"
)

// message is a key or a value without its wrapper or framing. Avro has been converted to JSON.
type message struct {
	// layout is nil for a message without a schema.
	layout *layout
	// payload is nil for a null message.
	payload []byte
	lifted  liftedScalars
}

// layout is a compiled schema.
type layout struct {
	// image is the shape of the before and after images, if there are any.
	image *Shape
	// root is the shape of the message itself. One that is not a struct has the column "value".
	root *Shape
	// rootErr is why there is no root. An envelope can be read without one.
	rootErr  error
	isStruct bool
	// defaults are those of the row's columns, in JSON.
	defaults map[string]json.RawMessage
}

const scalarColumn = "value"

func (r valueReader) compileLayout(text []byte) (*layout, error) {
	schema, err := parseConnectSchema(text)
	if err != nil {
		return nil, unusableSchema(err)
	}
	l := &layout{isStruct: schema.Type == "struct", defaults: map[string]json.RawMessage{}}
	row := schema
	if image, found := findImage(schema); found {
		row = image
		if l.image, err = r.compileStruct(image); err != nil {
			return nil, unusableSchema(err)
		}
	}
	for _, column := range row.Fields {
		l.defaults[column.Field] = column.Default
	}
	if !l.isStruct {
		schema.Field = scalarColumn
		schema = connectSchema{Type: "struct", Fields: []connectSchema{schema}}
	}
	if l.root, err = r.compileStruct(schema); err != nil {
		l.rootErr = unusableSchema(err)
	}
	return l, nil
}

// findImage returns the schema of an envelope's rows. It also looks in a CloudEvent's data.
func findImage(schema connectSchema) (image connectSchema, found bool) {
	for _, name := range []string{"after", "before", "data"} {
		for _, field := range schema.Fields {
			if field.Field != name || field.Type != "struct" {
				continue
			}
			if name == "data" {
				return findImage(field)
			}
			return field, true
		}
	}
	return connectSchema{}, false
}

func parseConnectSchema(text []byte) (schema connectSchema, err error) {
	if !utf8.Valid(text) {
		return connectSchema{}, errNotUTF8
	}
	if err := scan.CheckCharacters(text); err != nil {
		return connectSchema{}, err
	}
	if err := checkDepth(text); err != nil {
		return connectSchema{}, err
	}
	err = json.Unmarshal(text, &schema)
	return schema, err
}

func unusableSchema(err error) error { return fmt.Errorf("the schema cannot be used: %w", err) }

func (l *layout) imageShape() *Shape {
	if l == nil {
		return nil
	}
	return l.image
}

// readColumns reads a whole message as one tuple. The layout is nil if it has no schema.
func (d *Decoder) readColumns(l *layout, object []byte, cache *shapeCache, hint *Shape) (tuple Tuple, err error) {
	var shape *Shape
	if l != nil {
		if l.rootErr != nil {
			return Tuple{}, l.rootErr
		}
		shape = l.root
	}
	err = scanAll(object, func(dec *scan.Scanner) (err error) {
		tuple, err = d.readTuple(dec, shape, cache, hint)
		return err
	})
	return tuple, err
}

// open takes off Avro's framing or JsonConverter's wrapper.
func (d *Decoder) open(ctx context.Context, part *registry.Part, topic string, raw []byte, headers []kgo.RecordHeader, cache *schemaCache) (m message, err error) {
	if raw == nil {
		return message{}, nil
	}
	id, encoded, err := part.Unframe(topic, raw, headers)
	switch {
	case err != nil:
		return message{}, err
	case id != registry.ID{}:
		return d.openAvro(ctx, id, encoded, cache)
	}
	m.layout, m.payload, err = cache.unwrap(raw)
	if err != nil {
		return m, err
	}
	return m, checkDepth(m.payload)
}

// header returns the last header of a name, or nil.
func header(record *kgo.Record, name string) (value []byte) {
	for _, h := range record.Headers {
		if h.Key == name {
			value = h.Value
		}
	}
	return value
}

// headerPayload takes off the wrapper that JsonConverter puts on headers too.
func headerPayload(value []byte) []byte {
	if isObject(value) {
		if _, payload, wrapped := cutWrapper(value); wrapped {
			return payload
		}
	}
	return value
}
