//go:build unix

package snowflake

import (
	"encoding/json"
	"testing"

	"tailrace/destinations/internal/encodebench"
)

// BenchmarkEncode ends with the request's JSON, marshalled as the driver does, and the compressed file.
func BenchmarkEncode(b *testing.B) {
	const bulkBytes = 768 << 10
	for name, rows := range map[string]int{"small": 1000, "bulk": 50_000} {
		b.Run(name, func(b *testing.B) {
			batch := encodebench.Batch(b, rows, store)
			encodebench.Run(b, batch, func() int {
				var file []byte
				var err error
				m := newMerge(testNames, batch)
				script := m.inlineScript(bulkBytes)
				if script == nil {
					script = m.script(stagingTable, nil, nil)
					file, err = m.compressed()
				}
				if err != nil || (file != nil) != (name == "bulk") {
					b.Fatalf("the file has %d bytes: %v", len(file), err)
				}
				whole := joined(withToken(script))
				request, err := json.Marshal([]any{whole.text, whole.args})
				if err != nil {
					b.Fatal(err)
				}
				return len(request) + len(file)
			})
		})
	}
}
