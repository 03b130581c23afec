package postgres

import (
	"fmt"

	"tailrace/destinations/internal/mergesql"
)

var dialect = &mergesql.Dialect{
	Quote:       quote,
	CatalogName: catalogName,
	TypeName:    nativeType,
	Convert:     converted,
	Placeholder: func(p mergesql.Parameter) string { return fmt.Sprint("$", p.Number) },
	Now:         "statement_timestamp()",
	InstantType: "timestamptz",
}

func quote(name string) string { return mergesql.DoubleQuote(name) }
