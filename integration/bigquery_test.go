//go:build e2e

package integration

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"tailrace/integration/bigquery"
)

func TestPostgresIsMirroredIntoBigQuery(t *testing.T) {
	boundedSize.run(t, newBigQuery)
}

// newBigQuery returns a dataset in an emulator of its own, since one uses a single core.
func newBigQuery(t *testing.T) destination {
	t.Helper()
	emulator, err := bigquery.StartEmulator(t.Context(), servers, "../.tools")
	must(t, err)
	t.Cleanup(emulator.Kill)
	dataset, err := emulator.NewDataset(t.Context())
	must(t, err)
	// With this threshold the snapshots and backlogs take the bulk path, and the rest the small one.
	env := append(emulator.Settings(dataset), "TAILRACE_BIGQUERY_BULK_BYTES=256KiB")
	into := destination{env: env, quote: bigquery.Quote, restore: func(r row) {
		const forbidden = `say "hi"`
		sum := sha256.Sum256([]byte(forbidden))
		stored := fmt.Sprintf("say _hi__%x", sum[:4])
		if value, exists := r[stored]; exists {
			r[forbidden] = value
			delete(r, stored)
		}
		for _, name := range []string{"c_json", "c_jsonb"} {
			if text, isSet := r[name].(string); isSet {
				r[name] = decodeRow(t, []byte(`{"value":`+text+`}`))["value"]
			}
		}
	}}
	// The edge rows have numbers that BigQuery's JSON cannot hold. This is the manual's remedy.
	newTailrace("setup", into).query(t, "CREATE TABLE typed (id INT64, c_json STRING, c_jsonb STRING) CLUSTER BY id")
	return into
}
