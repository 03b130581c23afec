package bigquery

import (
	"strconv"
	"strings"

	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

var dialect = &mergesql.Dialect{
	Quote:       quote,
	CatalogName: mergesql.AppendSuffix,
	TypeName:    baseType,
	Convert:     fromText,
	Placeholder: func(p mergesql.Parameter) string { return "@" + p.Name },
	Now:         "CURRENT_TIMESTAMP()",
	InstantType: "TIMESTAMP",
	Stream: mergesql.StreamDialect{
		Respell:    func(v typing.Value) typing.Value { return v },
		FromText:   fromText,
		FromMicros: func(micros string) string { return "TIMESTAMP_MICROS(" + micros + ")" },
		TextType:   "STRING",
		// Every escape of Go's means the same in GoogleSQL, as long as the text is valid UTF-8.
		Literal: strconv.Quote,
		// JSON_VALUE takes text too. The metadata is empty while a table is being rebuilt.
		ParseJSON: func(text string) string { return "NULLIF(" + text + ", '')" },
		Member:    member,
		Elements:  elements,
		WindowKey: windowKey,
	},
	Versions: mergesql.VersionsDialect{
		LastValue:      mergesql.LastValueIgnoringNulls,
		ComparableJSON: func(value string) string { return "IF(" + value + " IS NULL, NULL, TO_JSON_STRING(" + value + "))" },
		// The query then changes when a column is widened, and with it the schema that BigQuery stores for the view.
		Declare: func(value string, c schemaevo.Column) string { return "CAST(" + value + " AS " + baseType(c) + ")" },
	},
}

func member(object string, path ...string) string {
	return "JSON_VALUE(" + object + ", '$." + strings.Join(path, ".") + "')"
}

// windowKey spells out a FLOAT64, by which BigQuery partitions no window. Adding zero turns -0 into 0, which it equals.
func windowKey(key string, c schemaevo.Column) string {
	if c.Type.Kind == typing.Float {
		return "CAST(" + key + " + 0 AS STRING)"
	}
	return key
}

func elements(object, array string) (join, element string) {
	return " CROSS JOIN UNNEST(JSON_QUERY_ARRAY(" + object + ", '$." + array + "')) AS item", "item"
}
