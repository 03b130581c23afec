package snowflake

import (
	"testing"

	"tailrace/config"
	"tailrace/internal/conformance"
	"tailrace/internal/golden"
	"tailrace/schemaevo"
)

func TestVersionsStatement(t *testing.T) {
	history, shape := conformance.History(schemaevo.Streamed)
	golden.Check(t, "versions.sql", newVersionsView(newNamespace("DB", "SHOP", config.Routing{}), history, shape).createOrReplace().text+";\n")
}
