package bigquery

import "tailrace/destinations/internal/mergesql"

var dialect = &mergesql.Dialect{
	Quote:       quote,
	CatalogName: mergesql.AppendSuffix,
	TypeName:    baseType,
	Convert:     fromText,
	Placeholder: func(p mergesql.Parameter) string { return "@" + p.Name },
	Now:         "CURRENT_TIMESTAMP()",
	InstantType: "TIMESTAMP",
}
