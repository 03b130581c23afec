//go:build e2e

package bigquery

import (
	"testing"

	"tailrace/internal/conformance"
)

func TestRouting(t *testing.T) {
	t.Parallel()
	dataset := newDataset(t)
	conformance.RunRouting(t, func(settings ...string) conformance.Subject {
		return Subject(open(t, dataset.url, dataset.name, append(settings, dataset.appendsTo(), bulk)...), 1)
	})
}
