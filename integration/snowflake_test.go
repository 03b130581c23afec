//go:build e2e

package integration

import (
	"strings"
	"testing"

	"tailrace/integration/snowflake/emulator"
)

func TestPostgresIsMirroredIntoSnowflake(t *testing.T) {
	boundedSize.run(t, newSnowflake)
}

// newSnowflake returns a schema in an emulator of its own, since one uses a single core.
func newSnowflake(t *testing.T) destination {
	t.Helper()
	fakesnow, err := emulator.Start(t.Context(), servers, "../.tools")
	must(t, err)
	t.Cleanup(fakesnow.Kill)
	return destination{
		// Low enough that the snapshots and the backlog after a kill take the bulk path.
		env:   append(fakesnow.NewSchema(), "TAILRACE_SNOWFLAKE_BULK_BYTES=64KiB"),
		quote: func(identifier string) string { return doubleQuote(strings.ToUpper(identifier)) },
	}
}
