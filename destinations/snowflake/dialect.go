package snowflake

import (
	"strings"

	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
)

var dialect = &mergesql.Dialect{
	Quote:       quote,
	CatalogName: func(table, suffix string) string { return strings.ToUpper(table + suffix) },
	TypeName:    func(c schemaevo.Column) string { return declaredType(c.Type) },
	Convert:     func(text string, c schemaevo.Column) string { return fromText(text, c.Type) },
	Placeholder: func(mergesql.Parameter) string { return "(?)" },
	Now:         "CURRENT_TIMESTAMP()",
	InstantType: "TIMESTAMP_TZ",
	Stream: mergesql.StreamDialect{
		Respell:  respellInfinity,
		FromText: func(text string, c schemaevo.Column) string { return fromText(text, c.Type) },
		// TO_TIMESTAMP_TZ would give the instant the time zone of whoever reads the view.
		FromMicros: func(micros string) string {
			return "DATEADD(MICROSECOND, " + micros + ", '1970-01-01T00:00:00Z'::TIMESTAMP_TZ)"
		},
		TextType: "VARCHAR",
		Literal:  literal,
		// The metadata is empty while a table is being rebuilt.
		ParseJSON: func(text string) string { return "PARSE_JSON(NULLIF(" + text + ", ''))" },
		Member:    member,
		Elements:  elements,
		WindowKey: mergesql.AsItIs,
	},
	Versions: mergesql.VersionsDialect{
		LastValue:      func(value, _ string) string { return "LAST_VALUE(" + value + ") IGNORE NULLS" },
		ComparableJSON: func(value string) string { return value },
		Declare:        mergesql.AsItIs,
	},
}

// literal keeps the text on one line.
func literal(text string) string {
	return "'" + strings.ReplaceAll(literalEscapes.Replace(text), "\n", `\n`) + "'"
}

// member relies on the cast to turn JSON's null into SQL's.
func member(object string, path ...string) string {
	return "GET_PATH(" + object + ", '" + strings.Join(path, ".") + "')::VARCHAR"
}

func elements(object, array string) (join, element string) {
	return ", LATERAL FLATTEN(INPUT => GET_PATH(" + object + ", '" + array + "')) e", "e.value"
}
