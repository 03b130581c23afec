//go:build cgo

package duckdb

import (
	"path/filepath"
	"testing"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/conformance"
)

func TestRouting(t *testing.T) {
	path := "TAILRACE_DUCKDB_PATH=" + filepath.Join(t.TempDir(), "test.duckdb")
	var dest destinations.Destination
	closeFile := func() {
		if dest == nil {
			return
		}
		if err := dest.Close(); err != nil {
			t.Error(err)
		}
	}
	defer closeFile()
	conformance.RunRouting(t, func(settings ...string) conformance.Subject {
		closeFile()
		cfg, _, err := config.Load(append(settings, path))
		if err == nil {
			dest, err = Open(cfg.DuckDB)
		}
		if err != nil {
			t.Fatal(err)
		}
		return subject(dest)
	})
}
