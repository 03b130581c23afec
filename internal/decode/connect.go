package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tailrace/typing"
)

// connectSchema is a Kafka Connect schema as JsonConverter writes it.
type connectSchema struct {
	Type       string          `json:"type,omitempty"`
	Name       string          `json:"name,omitempty"`
	Field      string          `json:"field,omitempty"`
	Parameters map[string]any  `json:"parameters,omitempty"`
	Fields     []connectSchema `json:"fields,omitempty"`
	Items      *connectSchema  `json:"items,omitempty"`
	Keys       *connectSchema  `json:"keys,omitempty"`
	Values     *connectSchema  `json:"values,omitempty"`
	Default    json.RawMessage `json:"default,omitempty"`
}

const (
	connectName  = "org.apache.kafka.connect.data."
	debeziumTime = "io.debezium.time."
	debeziumData = "io.debezium.data."
)

func (r valueReader) compileStruct(schema connectSchema) (*Shape, error) {
	if schema.Type != "struct" {
		return nil, fmt.Errorf("it describes a value of type %.20q where columns are expected", schema.Type)
	}
	fields := make([]typing.Field, len(schema.Fields))
	readers := make([]reader, len(schema.Fields))
	for i, field := range schema.Fields {
		var err error
		fields[i].Name = field.Field
		if fields[i].Type, readers[i], err = r.compile(field); err != nil {
			return nil, fmt.Errorf("column %.100q: %w", field.Field, err)
		}
	}
	shape, err := newShape(fields, readers)
	if err != nil {
		return nil, err
	}
	shape.schemas = schema.Fields
	shape.mayHaveCells = slices.ContainsFunc(schema.Fields, connectSchema.mayBeCell)
	shape.defaults = readDefaults(schema.Fields, readers)
	for i, field := range schema.Fields {
		if field.lacksPlaceholder() {
			shape.unmarked = append(shape.unmarked, i)
		}
	}
	return shape, nil
}

// textKinds are the logical types that arrive as text. They stay text until they are cast, so a
// text column can take even values that a column of their own kind would refuse.
var textKinds = map[string]typing.Kind{
	debeziumTime + "ZonedTimestamp": typing.Instant,
	debeziumTime + "IsoDate":        typing.Date,
	debeziumTime + "IsoTime":        typing.Time,
	debeziumTime + "IsoTimestamp":   typing.Timestamp,
	debeziumData + "Json":           typing.JSON,
}

// compile picks a column's type and reader. An unknown logical type counts as its wire type.
func (r valueReader) compile(schema connectSchema) (typing.Type, reader, error) {
	of := func(kind typing.Kind) typing.Type { return typing.Type{Kind: kind} }
	if known, ok := integerTimes[schema.Name]; ok {
		return of(known.kind), known.read, nil
	}
	if kind, ok := textKinds[schema.Name]; ok {
		return of(kind), r.text, nil
	}
	if strings.HasPrefix(schema.Name, debeziumTime+"Structured") {
		for _, known := range structuredTimes {
			if strings.HasPrefix(schema.Name, known.name) {
				return of(known.kind), structuredReader(known.kind, known.write), nil
			}
		}
	}
	switch schema.Name {
	case debeziumData + "Bits":
		return of(typing.String), r.bitsReader(schema), nil
	case connectName + "Decimal":
		return compileDecimal(schema)
	case debeziumData + "VariableScaleDecimal":
		return of(typing.Decimal), reader{json: readVariableDecimal}, nil
	}
	if schema.isUnsigned64() {
		return UnsignedType, int64Reader(typing.NewInt), nil
	}
	switch schema.Type {
	case "boolean":
		return of(typing.Bool), boolReader, nil
	case "int8", "int16", "int32", "int64":
		return of(typing.Int), int64Reader(typing.NewInt), nil
	case "float", "double", "float32", "float64":
		return of(typing.Float), floatReader, nil
	case "string":
		return of(typing.String), r.text, nil
	case "bytes":
		return of(typing.Bytes), r.bytes, nil
	case "map":
		read, err := r.compileMap(schema)
		return of(typing.JSON), read, err
	case "struct":
		shape, err := r.compileStruct(schema)
		return of(typing.JSON), structReader(shape), err
	case "array":
		if schema.Items == nil {
			return typing.Type{}, reader{}, errors.New("the array has no item type")
		}
		itemType, readItem, err := r.compile(*schema.Items)
		return of(typing.JSON), r.arrayReader(itemType, readItem), err
	}
	return typing.Type{}, reader{}, fmt.Errorf("type %.20q is not one of Kafka Connect's", schema.Type)
}

func compileDecimal(schema connectSchema) (typing.Type, reader, error) {
	scale, err := strconv.ParseInt(fmt.Sprint(schema.Parameters["scale"]), 10, 16)
	if err != nil {
		return typing.Type{}, reader{}, errors.New("the decimal has no scale")
	}
	// A scale without a precision, as money has, gets the widest portable one.
	t := typing.Type{Kind: typing.Decimal, Precision: typing.PortablePrecision, Scale: int(scale)}
	if precision, err := strconv.ParseUint(fmt.Sprint(schema.Parameters["connect.decimal.precision"]), 10, 16); err == nil && precision > 0 {
		t.Precision = int(precision)
	}
	// PostgreSQL keeps a scale of -1000 to 1000 in 11 bits, which Debezium reads without their sign.
	if scale >= 2048-1000 && scale < 2048 {
		t.Scale -= 2048
	}
	return t, decimalReader(int(scale)), nil
}
