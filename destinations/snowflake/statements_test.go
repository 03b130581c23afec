package snowflake

import (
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
	"tailrace/schemaevo"
	"tailrace/typing"
)

var testNames = newNamespace("DB", "SHOP", config.Routing{}).tables("orders")

// described is a table with a column of every type, as Describe would give it.
func described(t *testing.T, softDelete bool) schemaevo.Table {
	t.Helper()
	table := schemaevo.Table{Name: "orders", Exists: true, ID: "TABLEID", Key: []string{"id", "Region"}, SoftDelete: softDelete}
	for _, c := range [][2]string{
		{"id", "NUMBER(19,0)"}, {"Region", "VARCHAR(16777216)"}, {`Order "Total"`, "NUMBER(10,2)"}, {"paid", "BOOLEAN"},
		{"weight", "FLOAT"}, {"scan", "BINARY(8388608)"}, {"due", "DATE"}, {"opens", "TIME(9)"},
		{"noted", "TIMESTAMP_NTZ(9)"}, {"placed", "TIMESTAMP_TZ(9)"}, {"body", "VARIANT"},
	} {
		table.Columns = append(table.Columns, schemaevo.Column{Name: spell(c[0]), Source: c[0], Type: parseType(c[1]), Native: c[1]})
	}
	return table
}

func testMerge(table schemaevo.Table, ops ...cdc.Op) merge {
	batch := destinations.Batch{Table: table}
	for id, op := range ops {
		values := make([]typing.Value, len(table.Columns))
		values[0], values[len(values)-1] = typing.NewInt(int64(id)), typing.Unchanged()
		batch.Rows = append(batch.Rows, cdc.Row{Change: cdc.Change{Op: op, Values: values}})
	}
	return newMerge(testNames, batch)
}

func TestStatements(t *testing.T) {
	hard, soft := described(t, false), described(t, true)
	ddl := func(table string, has catalog, columns ...[]definition) statement {
		st, _ := missingColumnsDDL(table, has, slices.Concat(columns...))
		return st
	}
	finishPlan := func(plan schemaevo.Plan) []statement {
		script, err := finalTransaction(testNames, plan, metadataRow{})
		if err != nil {
			t.Fatal(err)
		}
		return script
	}
	start := finishPlan(schemaevo.Plan{To: hard})
	read := func(which destinations.Selection) statement {
		readings, err := mergesql.NewReadings(conformance.Orders(true), which, nil)
		if err != nil {
			t.Fatal(err)
		}
		return selectRows(testNames, readings[0])
	}
	replay := testMerge(conformance.Orders(false), cdc.Delete)
	replay.Replay = true
	rowRepair := testMerge(conformance.Orders(false), cdc.Upsert, cdc.Tombstone)
	rowRepair.Staging = mergesql.NewStaging(destinations.Batch{Table: rowRepair.Table, Repair: true})
	drift := schemaevo.Plan{
		From: hard, To: hard, Widen: []schemaevo.Widening{{To: schemaevo.Column{Name: "PRICE", Type: parseType("NUMBER(38,2)")}}},
		Drop: hard.Columns[3:4], Fill: []schemaevo.Fill{{Column: hard.Columns[6], Value: typing.NewDate(1)}},
	}
	var repair []statement
	for _, text := range newNamespace("DB", "SHOP", config.Routing{}).retype(hard, "", hard.Columns[9], typing.Type{Kind: typing.String}) {
		repair = append(repair, statement{text: text})
	}
	update, err := updateMetadata(testNames, hard, nil, metadataRow{}.unchanged())
	if err != nil {
		t.Fatal(err)
	}
	bulk := newBulkStatements("FILE.json.gz")
	streamed := conformance.Orders(false)
	streamed.Streaming = schemaevo.Streamed
	keyed, err := mergesql.NewReadings(streamed, destinations.Selection{Keys: [][]typing.Value{{typing.NewInt(1)}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	scheduled := changesMerge{names: testNames, description: description{table: streamed}, tick: time.Unix(3600, 0)}
	for name, script := range map[string][]statement{
		"view": {
			createChanges(testNames), showObjects(`"DB"."SHOP"`, "ORDERS__LIVE"),
			newLiveView(testNames, hard, catalog{columns: hard.Columns}).createOrReplace(),
		},
		"merge_changes": slices.Concat([]statement{scheduled.selectOldest()}, scheduled.prepare(), scheduled.script()),
		"read_changes":  {selectRows(testNames, keyed[0])},
		"hard":          testMerge(hard, cdc.Upsert, cdc.Delete).inlineScript(1 << 20),
		"soft":          testMerge(soft, cdc.Upsert, cdc.Delete).inlineScript(1 << 20),
		"bulk":          slices.Concat([]statement{bulk.create, bulk.put, bulk.load}, testMerge(hard, cdc.Upsert).script(stagingTable, nil, nil), []statement{bulk.drop}),
		"create": append([]statement{
			ddl(testNames.mirror, catalog{}, newColumns(hard.Columns), bookkeepingColumns(false, hard.ID)),
			ddl(testNames.deletes, catalog{}, copiedColumns(hard.KeyColumns()), bookkeepingColumns(false, "")),
			createMetadataTable(testNames),
		}, start...),
		"alter": {
			selectInvalidKeys(testNames, soft), selectAnyRow(testNames),
			ddl(testNames.mirror, catalog{columns: soft.Columns[:9]}, newColumns(soft.Columns), bookkeepingColumns(true, soft.ID)),
			update, renameColumn(testNames.mirror, schemaevo.Rename{From: "REGION", To: "REGION_d3a008ef"}), endRenaming(testNames, metadataRow{}),
		},
		"row_repair": rowRepair.inlineScript(1 << 20),
		"replay":     replay.inlineScript(1 << 20),
		"log":        testMerge(conformance.Log(), cdc.Upsert).inlineScript(1 << 20),
		"read":       {read(destinations.Selection{Keys: [][]typing.Value{{typing.NewInt(1)}}}), read(destinations.Selection{Latest: 20})},
		"truncate":   slices.Concat(finishPlan(schemaevo.Plan{From: hard, To: conformance.Orders(false)}), finishPlan(schemaevo.Plan{From: soft, To: conformance.Orders(true)})),
		"drift":      slices.Concat(alterations(testNames, drift), finishPlan(drift), repair),
		"other":      {selectMetadata(testNames), describeTable(testNames.mirror), selectTypes(testNames, hard), forgetDeletes(testNames, time.Time{}), sqlf("ROLLBACK")},
	} {
		for _, st := range script {
			if marks := strings.Count(st.text, "?"); marks != len(st.args) {
				t.Errorf("%s: %.30s has %d marks and %d parameters", name, st.text, marks, len(st.args))
			}
		}
		golden.Check(t, name+".sql", joined(script).text+";\n")
	}
}

func TestInlineRequestStaysWithinItsLimit(t *testing.T) {
	m := testMerge(described(t, false), slices.Repeat([]cdc.Op{cdc.Upsert, cdc.Delete}, 100)...)
	whole := joined(m.inlineScript(1 << 20))
	size := len(whole.text)
	for _, arg := range whole.args {
		if text, isText := arg.(string); isText {
			size += len(text)
		}
	}
	if m.inlineScript(size) == nil || m.inlineScript(size-1) != nil {
		t.Errorf("the limit is not applied at the request's %d bytes", size)
	}
}
