package postgres

import (
	"testing"

	"tailrace/config"
	"tailrace/internal/conformance"
	"tailrace/internal/golden"
	"tailrace/schemaevo"
)

func TestVersionsStatement(t *testing.T) {
	view := newNamespace(config.Postgres{Schema: "mirror"}).warehouse().VersionsView(conformance.History(schemaevo.Streamed))
	golden.Check(t, "versions.sql", view.CreateOrReplace()+";\n")
}
