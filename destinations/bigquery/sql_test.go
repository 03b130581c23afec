package bigquery

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/conformance"
	"tailrace/internal/golden"
	"tailrace/internal/tablelayout"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func column(name string, kind typing.Kind) schemaevo.Column {
	return schemaevo.Column{Name: name, Source: name, Type: store(typing.Type{Kind: kind})}
}

func row(op cdc.Op, values ...typing.Value) cdc.Row {
	return cdc.Row{Change: cdc.Change{Op: op, Values: values}}
}

func TestStatements(t *testing.T) {
	s := newDataset("acme-prod", "mirror", config.Routing{})
	orders := schemaevo.Table{Name: "orders", Key: []string{"id"}, Columns: []schemaevo.Column{column("id", typing.Int), column("note", typing.String)}}
	soft := orders
	soft.SoftDelete = true
	typed := schemaevo.Table{Name: "typed", Key: []string{"bytes", "text", "date"}, Columns: []schemaevo.Column{
		{Name: "t", Source: "t", Type: numeric},
	}}
	for kind := typing.Bool; kind <= typing.JSON; kind++ {
		typed.Columns = append(typed.Columns, column(kind.String(), kind))
	}
	sample := make([]typing.Value, len(typed.Columns))
	sample[0], _ = typing.ParseNumber("1.25")
	sample[typing.Bytes], sample[typing.String], sample[typing.Date] = typing.NewBytes("b"), typing.NewString("a"), typing.NewDate(1)

	upsert := row(cdc.Upsert, typing.NewInt(10), typing.NewString("a"))
	mixed := []cdc.Row{upsert, row(cdc.Upsert, typing.NewInt(9), typing.Unchanged()), row(cdc.Delete, typing.NewInt(-3), typing.Unchanged())}
	paid := receipt{At: time.Unix(1_700_000_000, 0).UTC(), Estimate: minimumBilled, Level: 1 << 30, Tables: 2}
	writeClaim := claimFence(fence{metadata: "RECORD"}).withReceipt(writeReceiptColumn, paid)
	mergeClaim := claimFence(fence{metadata: "RECORD"}).withReceipt(mergeReceiptColumn, paid)
	write := func(table schemaevo.Table, lines string, rows ...cdc.Row) statement {
		batch := destinations.Batch{Table: table, Rows: rows}
		staging, _ := mergesql.NewStaging(batch).SharingStamps(rows)
		return s.writeScript(batch, staging, lines, writeClaim)
	}
	repair := func(table schemaevo.Table) statement {
		batch := destinations.Batch{Table: table, Rows: mixed, Repair: true}
		return s.writeScript(batch, mergesql.NewStaging(batch), linesParameter, writeClaim)
	}
	existingKey := []schemaevo.Column{{Name: "depot", Native: "STRING"}, {Name: "id", Native: "INT64"}}
	truncated, log := conformance.Orders(false), conformance.Log()
	replay := destinations.Batch{Table: orders, Rows: mixed[2:], Replay: true}
	finalTransaction := func(plan schemaevo.Plan) statement {
		st, err := s.finalTransaction(plan, fence{metadata: "OLD"})
		if err != nil {
			t.Fatal(err)
		}
		return st
	}
	read := func(table schemaevo.Table, which destinations.Selection) statement {
		readings, err := mergesql.NewReadings(table, which, nil)
		if err != nil {
			t.Fatal(err)
		}
		return s.selectRows(readings[0])
	}
	view := func(table schemaevo.Table) statement {
		query, err := s.liveQuery(table, plannedColumns(table))
		if err != nil {
			t.Fatal(err)
		}
		return statement{sql: query}
	}
	floatKeyed := typed
	floatKeyed.Key = []string{"float"}
	floatKeyed.SoftDelete = true
	streamed := truncated
	streamed.Streaming = schemaevo.Streamed
	for name, statement := range map[string]statement{
		"write_upserts":      write(orders, linesParameter, upsert),
		"write_scattered":    write(orders, linesParameter, upsert, row(cdc.Upsert, typing.NewInt(9_000_000), typing.NewString("b"))),
		"write_hard":         write(orders, linesParameter, mixed...),
		"write_soft":         write(soft, linesParameter, mixed...),
		"write_bulk":         write(orders, s.qualified("orders__stage_x"), mixed...),
		"write_types":        write(typed, linesParameter, row(cdc.Upsert, sample...)),
		"write_replay":       s.writeScript(replay, mergesql.NewStaging(replay), linesParameter, writeClaim),
		"write_repair_hard":  repair(orders),
		"write_repair_soft":  repair(soft),
		"write_log":          write(log, linesParameter, row(cdc.Upsert, typing.NewString("0/7"), typing.NewString("u"), typing.Unchanged())),
		"read_keys":          read(truncated, destinations.Selection{Keys: [][]typing.Value{{typing.NewInt(7)}, {typing.NewInt(3)}}}),
		"read_latest":        read(truncated, destinations.Selection{Latest: 20}),
		"truncate_hard":      finalTransaction(schemaevo.Plan{To: truncated}),
		"truncate_soft":      finalTransaction(schemaevo.Plan{To: conformance.Orders(true)}),
		"backfill":           finalTransaction(schemaevo.Plan{To: orders, Fill: []schemaevo.Fill{{Column: column("due", typing.Date), Value: typing.NewDate(1)}}}),
		"widen_column":       s.widenColumn("orders", column("count", typing.Decimal)),
		"drop_column":        s.dropColumn("orders", orders.Columns[1]),
		"repair":             {sql: s.retype(orders, "", tablelayout.Layout{}, orders.Columns[0], orders.Columns[1].Type)[0]},
		"forget_deletes":     s.forgetDeletes("orders", time.Unix(1_700_000_000, 0)),
		"create_table":       s.createTable("typed", slices.Concat(typed.Columns, bookkeeping(true)), typed.KeyColumns()),
		"add_columns":        s.addColumns("orders", []schemaevo.Column{column("Order Total", typing.Decimal), column("select", typing.JSON)}),
		"rename_column":      s.renameColumn("orders", schemaevo.Rename{From: "Note", To: "Note_d8da2c49"}),
		"find_faulty_key":    s.findInvalidKey("orders", existingKey),
		"find_any_row":       s.findInvalidKey("orders", orders.KeyColumns()),
		"fence_create":       s.createFence("orders"),
		"changes_create":     s.createChanges("orders"),
		"changes_probe":      s.removeProbe("orders", "PROBE"),
		"changes_oldest":     s.selectOldest("orders"),
		"live_hard":          view(orders),
		"live_soft":          view(soft),
		"live_log":           view(log),
		"live_types":         view(typed),
		"live_float_key":     view(floatKeyed),
		"live_read_keys":     read(streamed, destinations.Selection{Keys: [][]typing.Value{{typing.NewInt(7)}}}),
		"merge_hard":         s.mergeScript(truncated, mergeClaim.unlessMergedSince("RECEIPT")),
		"merge_soft":         s.mergeScript(soft, mergeClaim),
		"merge_log":          s.mergeScript(log, mergeClaim),
		"merge_types":        s.mergeScript(typed, mergeClaim),
		"fence_add_receipts": s.addReceipts("orders"),
		"fence_select":       s.selectFence("orders"),
		"fence_move":         s.moveFence("orders", fence{metadata: "OLD"}, fence{"NEW", "RENAMES"}),
		"fence_clear":        s.moveFence("orders", fence{metadata: "OLD"}, fence{}, s.clearDeletes("orders")),
		"fence_adopt_softly": s.moveFence("orders", fence{}, fence{metadata: "NEW"}, mergesql.ForgetStamps(s.qualified("orders")), s.markLive("orders")),
	} {
		var text strings.Builder
		for _, p := range statement.parameters {
			fmt.Fprintf(&text, "-- @%s = %q\n", p.Name, p.ParameterValue.Value)
		}
		golden.Check(t, name+".sql", text.String()+statement.sql+"\n")
	}
}
