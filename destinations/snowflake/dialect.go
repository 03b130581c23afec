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
}
