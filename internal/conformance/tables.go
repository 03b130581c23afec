package conformance

import (
	"tailrace/schemaevo"
	"tailrace/typing"
)

func column(name, source string, kind typing.Kind) schemaevo.Column {
	return schemaevo.Column{Name: name, Source: source, Type: typing.Type{Kind: kind}}
}

// Orders describes a mirror that has been truncated, for a destination's golden files.
func Orders(softDelete bool) schemaevo.Table {
	return schemaevo.Table{
		Name: "orders", Exists: true, ID: "TABLEID", Key: row("id"), SoftDelete: softDelete, Floor: &truncateAt(50, 7).Truncates[0], Revision: 1,
		Columns: []schemaevo.Column{column("id", "id", typing.Int), column("note", "note", typing.String)},
	}
}

// Log describes an append-only table, for a destination's golden files.
func Log() schemaevo.Table {
	return schemaevo.Table{
		Name: "orders", Exists: true, ID: "TABLEID", Key: row(schemaevo.EventID), Log: true,
		Columns: []schemaevo.Column{
			column("_cdc_event_id", schemaevo.EventID, typing.String), column("_cdc_op", schemaevo.EventOp, typing.String), column("note", "note", typing.String),
		},
	}
}
