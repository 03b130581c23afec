//go:build cgo

package duckdb

import (
	"testing"

	"tailrace/internal/conformance"
	"tailrace/internal/golden"
	"tailrace/schemaevo"
)

func TestVersionsStatement(t *testing.T) {
	golden.Check(t, "versions.sql", warehouse.VersionsView(conformance.History(schemaevo.NeverStreamed)).CreateOrReplace()+";\n")
}

func TestVersionsConformance(t *testing.T) {
	s := subject(open(t))
	conformance.RunVersions(t, s, false)
	conformance.RunVersions(t, s, true)
}
