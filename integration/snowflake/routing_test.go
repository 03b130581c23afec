//go:build e2e

package snowflake

import (
	"testing"

	"tailrace/internal/conformance"
)

func TestRouting(t *testing.T) {
	t.Parallel()
	schema := newSchema(t)
	conformance.RunRouting(t, func(settings ...string) conformance.Subject { return open(t, schema, settings...) })
}
