package bigquery

import (
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery"

	"tailrace/schemaevo"
	"tailrace/typing"
)

var (
	numeric    = typing.Type{Kind: typing.Decimal, Precision: 38, Scale: 9}
	bigNumeric = typing.Type{Kind: typing.Decimal, Precision: 76, Scale: 38}
)

// nativeTypes has BigQuery's types by their names in the API.
var nativeTypes = map[bigquery.FieldType]struct {
	sql   string
	holds typing.Type
}{
	bigquery.BooleanFieldType:    {"BOOL", typing.Type{Kind: typing.Bool}},
	bigquery.IntegerFieldType:    {"INT64", typing.Type{Kind: typing.Int}},
	bigquery.FloatFieldType:      {"FLOAT64", typing.Type{Kind: typing.Float}},
	bigquery.NumericFieldType:    {"NUMERIC", numeric},
	bigquery.BigNumericFieldType: {"BIGNUMERIC", bigNumeric},
	bigquery.StringFieldType:     {"STRING", typing.Type{Kind: typing.String}},
	bigquery.BytesFieldType:      {"BYTES", typing.Type{Kind: typing.Bytes}},
	bigquery.DateFieldType:       {"DATE", typing.Type{Kind: typing.Date}},
	bigquery.TimeFieldType:       {"TIME", typing.Type{Kind: typing.Time}},
	bigquery.DateTimeFieldType:   {"DATETIME", typing.Type{Kind: typing.Timestamp}},
	bigquery.TimestampFieldType:  {"TIMESTAMP", typing.Type{Kind: typing.Instant}},
	bigquery.JSONFieldType:       {"JSON", typing.Type{Kind: typing.JSON}},
}

func (d *destination) Rules() schemaevo.Rules {
	retype := func(table schemaevo.Table, suffix string, c schemaevo.Column, to typing.Type) []string {
		return d.retype(table, suffix, d.lastLayout(table.Name+suffix), c, to)
	}
	return schemaevo.Rules{Spell: spell, Store: store, Limits: typing.PortableLimits(), Check: checkRow, Widen: widen, Retype: retype, Layout: layoutRules}
}

// store returns the type in which BigQuery stores t. It sets no precision of its own,
// so a source column can widen without a change here.
func store(t typing.Type) typing.Type {
	fits := func(in typing.Type) bool { return t.Scale <= in.Scale && t.Precision-t.Scale <= in.Precision-in.Scale }
	switch {
	case t.Kind != typing.Decimal:
		return typing.Type{Kind: t.Kind}
	case t.Precision != 0 && fits(numeric):
		return numeric
	case fits(bigNumeric):
		return bigNumeric
	}
	return typing.Type{Kind: typing.String}
}

// describeColumn gives kind Unknown to a type that Tailrace cannot write.
func describeColumn(field *bigquery.FieldSchema) schemaevo.Column {
	native, known := nativeTypes[field.Type]
	c := schemaevo.Column{Name: field.Name, Type: native.holds, Native: native.sql}
	switch {
	case field.Repeated:
		c.Type = typing.Type{}
		c.Native = "ARRAY"
	case !known:
		c.Native = string(field.Type)
	case field.Precision != 0:
		c.Type.Precision = int(field.Precision)
		c.Type.Scale = int(field.Scale)
		c.Native += fmt.Sprintf("(%d, %d)", field.Precision, field.Scale)
	case field.MaxLength != 0:
		c.Native += fmt.Sprintf("(%d)", field.MaxLength)
	}
	return c
}

// baseType is the column's type without its parameters, which a cast cannot have.
func baseType(c schemaevo.Column) string {
	if base, _, _ := strings.Cut(c.Native, "("); base != "" {
		return base
	}
	for _, native := range nativeTypes {
		if native.holds == c.Type {
			return native.sql
		}
	}
	return ""
}

// fromText turns the SQL for a value's canonical text into the SQL for the value.
func fromText(text string, c schemaevo.Column) string {
	switch c.Type.Kind {
	case typing.String:
		return text
	case typing.Bytes:
		return "FROM_BASE64(" + text + ")"
	case typing.JSON:
		// checkValue lets no number through that would be rounded. The exact mode also refuses some
		// that would not, when BigQuery prints their double in other digits.
		return "PARSE_JSON(" + text + ", wide_number_mode => 'round')"
	}
	return "CAST(" + text + " AS " + baseType(c) + ")"
}
