package bigquery

import (
	"testing"

	"tailrace/config"
	"tailrace/internal/conformance"
	"tailrace/internal/golden"
	"tailrace/schemaevo"
)

func TestVersionsStatement(t *testing.T) {
	query, err := newDataset("acme-prod", "mirror", config.Routing{}).versionsQuery(conformance.History(schemaevo.NeverStreamed))
	if err != nil {
		t.Fatal(err)
	}
	golden.Check(t, "versions.sql", query+"\n")
}
