package decode

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/typing"
)

// cachedKeyFormat is the latest result of keyFormat, with the shapes that it was made from.
type cachedKeyFormat struct {
	key, row *Shape
	text     string
}

// keyFormat describes a key so that a tombstone can be read after a restart, before any row has come.
// The result is stored. It is a JSON list of the Kafka Connect schemas of the key's columns, in which
// a column has only its name unless it takes the row's schema to read it from a key without one.
func (d *Decoder) keyFormat(key Tuple) string {
	row := d.topic.rowSchema()
	if row != d.lastKeyFormat.row && !keyNeedsSchema(key, row) {
		row = nil // so that a change in another column keeps the cached text
	}
	if cached := d.lastKeyFormat; cached.key == key.Shape && cached.row == row {
		return cached.text
	}
	columns := make([]connectSchema, len(key.Values))
	for i, field := range key.Shape.Fields {
		if schema := neededSchema(key, i, row); schema != nil {
			columns[i] = schema.encoding()
		}
		columns[i].Field = field.Name
	}
	slices.SortFunc(columns, func(a, b connectSchema) int { return strings.Compare(a.Field, b.Field) })
	text, _ := json.Marshal(columns) // it came from JSON
	d.lastKeyFormat = cachedKeyFormat{key: key.Shape, row: row, text: string(text)}
	return d.lastKeyFormat.text
}

// neededSchema returns the row's schema for a column of the key, or nil if the column reads the same without it.
func neededSchema(key Tuple, column int, row *Shape) *connectSchema {
	at, inRow := row.find(key.Shape.Fields[column].Name)
	if inRow && (needsSchema(key.Values[column].Kind()) || row.schemas[at].Type == "bytes") {
		return &row.schemas[at]
	}
	return nil
}

func keyNeedsSchema(key Tuple, row *Shape) bool {
	for i := range key.Values {
		if neededSchema(key, i, row) != nil {
			return true
		}
	}
	return false
}

// encoding leaves out what has no bearing on how a value is read.
func (s connectSchema) encoding() connectSchema {
	bare := connectSchema{Type: s.Type, Name: s.Name, Field: s.Field, Parameters: maps.Clone(s.Parameters)}
	maps.DeleteFunc(bare.Parameters, func(name string, _ any) bool { return name != "scale" && name != "length" })
	for _, field := range s.Fields {
		bare.Fields = append(bare.Fields, field.encoding())
	}
	nested := func(s *connectSchema) *connectSchema {
		if s == nil {
			return nil
		}
		return new(s.encoding())
	}
	bare.Items = nested(s.Items)
	bare.Keys = nested(s.Keys)
	bare.Values = nested(s.Values)
	return bare
}

// compiledKeyFormat is a KeyFormat that is ready for reading keys.
type compiledKeyFormat struct {
	columns []typing.Field
	// schema has the columns that need one. It is nil if none does.
	schema *Shape
}

// DecodeTombstone is Decode for a record with a null value. If its key has no schema, it is read in the given
// format, which is the KeyFormat of some earlier event. What is remembered of the topic stays as it is.
func (d *Decoder) DecodeTombstone(ctx context.Context, record *kgo.Record, keyFormat string) (Event, error) {
	format, err := d.compileKeyFormat(keyFormat)
	if err != nil {
		return Event{Removal: NullValue}, fmt.Errorf("%w: the key format in the table metadata is damaged (%w); rebuild the table", ErrNoKey, err)
	}
	remembered := d.topic
	defer func() { d.topic = remembered }()
	d.topic.assumeKeyFormat(format)
	return d.Decode(ctx, record)
}

// WithoutSchema returns the format that keys have once the converter's schemas are switched off.
func WithoutSchema(keyFormat string) string {
	var columns []connectSchema
	if json.Unmarshal([]byte(keyFormat), &columns) != nil {
		return keyFormat
	}
	for i, column := range columns {
		columns[i] = connectSchema{Field: column.Field}
	}
	text, _ := json.Marshal(columns) // it came from JSON
	return string(text)
}

func (d *Decoder) compileKeyFormat(text string) (format compiledKeyFormat, err error) {
	if cached, found := d.keyFormats[text]; found {
		return cached, nil
	}
	var columns []connectSchema
	if err := json.Unmarshal([]byte(text), &columns); err != nil {
		return compiledKeyFormat{}, err
	}
	for _, column := range columns {
		format.columns = append(format.columns, typing.Field{Name: column.Field, Type: typing.Type{Kind: typing.String}})
	}
	typedColumns := slices.DeleteFunc(columns, func(c connectSchema) bool { return c.Type == "" })
	if len(typedColumns) > 0 {
		format.schema, err = d.values.compileStruct(connectSchema{Type: "struct", Fields: typedColumns})
		if err != nil {
			return compiledKeyFormat{}, err
		}
	}
	if d.keyFormats == nil || len(d.keyFormats) >= maxShapes {
		d.keyFormats = map[string]compiledKeyFormat{}
	}
	d.keyFormats[text] = format
	return format, nil
}
