package applier

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"tailrace/dlq"
)

func TestReplayAsksForTheSubjectOfTheOriginalTopic(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("subject") != orders+"-value" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"schema":%q}`, `{"type":"record","name":"Envelope","fields":[{"name":"op","type":"string"},{"name":"after","type":`+
			`{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"n","type":"string"}]}}]}`)
	}))
	defer registry.Close()
	inAvro := change("c", 2, 2, `"n":2`)
	inAvro.Value = []byte("\x00\x00\x00\x00\x01\x02c\x04\x08avro")
	w := newWorld(t, 1)
	withoutRegistry := w.incident(change("c", 1, 1, `"n":1`), inAvro)
	wantError(t, withoutRegistry.expectOpen("1 pending"), "TAILRACE_SCHEMA_REGISTRY_URL")
	must(t, withoutRegistry.stop())

	w.serve("SCHEMA_REGISTRY_URL=" + registry.URL).expectReplay(dlq.Outcomes{Applied: 1})
	w.expect("SELECT n FROM orders ORDER BY id", "1 avro")
}
