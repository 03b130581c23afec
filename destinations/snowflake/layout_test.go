package snowflake

import (
	"slices"
	"testing"

	"tailrace/internal/golden"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func TestClusteredTableStatements(t *testing.T) {
	columns := newColumns([]schemaevo.Column{
		{Name: "id", Type: typing.Type{Kind: typing.Int}},
		{Name: `sales "region"`, Type: typing.Type{Kind: typing.String}},
	})
	create, _ := missingColumnsDDL(testNames.mirror, catalog{}, columns, `sales "region"`, "id")
	adopt, _ := missingColumnsDDL(testNames.mirror, catalog{columns: []schemaevo.Column{{Name: "ID"}}}, columns, "id")
	golden.Check(t, "layout.sql", create.text+";\n\n"+adopt.text+";\n\n"+showTables(`"DB"."SHOP"`, "ORDERS").text+";\n")
}

func TestClusteringKeyIsRead(t *testing.T) {
	for text, want := range map[string][]string{
		"":                             nil,
		"LINEAR(C1, C2)":               {"C1", "C2"},
		`LINEAR( id , "a, ""b""" )`:    {"ID", `a, "b"`},
		"LINEAR(CAST(C1 AS DATE), C2)": {"LINEAR(CAST(C1 AS DATE), C2)"},
	} {
		if got := parseClusteringKey(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
