//go:build cgo

package duckdb

import (
	"fmt"
	"strings"

	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

var dialect = &mergesql.Dialect{
	Quote:       quote,
	CatalogName: mergesql.AppendSuffix,
	TypeName:    nativeType,
	Convert:     converted,
	Placeholder: placeholder,
	Now:         "now()",
	InstantType: "TIMESTAMPTZ",
	Stream: mergesql.StreamDialect{
		Respell:    respellFarYear,
		FromText:   fromText,
		FromMicros: func(micros string) string { return "make_timestamptz(" + micros + ")" },
		TextType:   "VARCHAR",
		Literal:    literal,
		ParseJSON:  func(text string) string { return text },
		Member:     member,
		Members:    members,
		Elements:   elements,
		WindowKey:  mergesql.AsItIs,
	},
	Versions: mergesql.VersionsDialect{
		LastValue:      mergesql.LastValueIgnoringNulls,
		ComparableJSON: func(value string) string { return "CAST(" + value + " AS VARCHAR)" },
		Declare:        mergesql.AsItIs,
	},
}

// mainSchema is the default schema.
const mainSchema = "main"

func quote(name string) string { return mergesql.DoubleQuote(name) }

func placeholder(p mergesql.Parameter) string {
	return fmt.Sprintf("CAST($%d AS %s)", p.Number, stagedType(p.Type.Kind))
}

// converted turns an expression of the column's staged type into one of its own type.
func converted(value string, c schemaevo.Column) string {
	switch kind := c.Type.Kind; kind {
	case typing.Date:
		return orInfinite(value, kind, "DATE '1970-01-01' + CAST("+value+" AS INTEGER)")
	case typing.Time:
		return "CASE WHEN " + value + " = 86400000000 THEN TIME '24:00:00' ELSE CAST(make_timestamp(" + value + ") AS TIME) END"
	case typing.Timestamp:
		return orInfinite(value, kind, "make_timestamp("+value+")")
	case typing.Instant:
		return orInfinite(value, kind, "make_timestamptz("+value+")")
	}
	return "CAST(" + value + " AS " + nativeType(c) + ")"
}

// orInfinite covers the two numbers that stand for infinity, which DuckDB's functions refuse.
func orInfinite(value string, kind typing.Kind, finite string) string {
	return fmt.Sprintf("CASE %s WHEN %d THEN 'infinity' WHEN -%[2]d THEN '-infinity' ELSE %s END", value, typing.Infinity(kind, 1).Int(), finite)
}

func fromText(text string, c schemaevo.Column) string {
	if c.Type.Kind == typing.Bytes {
		return "from_base64(" + text + ")"
	}
	return "CAST(" + text + " AS " + nativeType(c) + ")"
}

// respellFarYear leaves out the plus sign of a year after 9999, which DuckDB does not read.
func respellFarYear(v typing.Value) typing.Value {
	if !mergesql.HasFarYear(v) {
		return v
	}
	return typing.NewString(strings.TrimPrefix(v.Text(), "+"))
}

// literal spells NUL apart, since it would end the statement.
func literal(text string) string {
	return "'" + strings.NewReplacer("'", "''", "\x00", "' || chr(0) || '").Replace(text) + "'"
}

func member(object string, path ...string) string {
	return "json_extract_string(" + object + ", '$." + strings.Join(path, ".") + "')"
}

func members(object string, names []string) string {
	return "json_extract_string(" + object + ", ['$." + strings.Join(names, "', '$.") + "'])"
}

func elements(object, array string) (join, element string) {
	return " CROSS JOIN unnest(json_extract(" + object + ", '$." + array + "[*]')) AS e(item)", "e.item"
}
