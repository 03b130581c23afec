package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The two topics feed one table, and so share a decoder. Their schemas have the same id and fit the same bytes.
func TestEveryCommandFindsASchemaByItsTopic(t *testing.T) {
	const east, west = "shop.east.orders", "shop.west.orders"
	columnBySubject := map[string]string{east + "-value": "price", west + "-value": "weight"}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/schemas/ids/1" {
			fmt.Fprint(w, "[]")
			return
		}
		column, found := columnBySubject[r.FormValue("subject")]
		if !found {
			t.Errorf("the registry was asked for %s", r.URL)
		}
		fmt.Fprintf(w, `{"schema":%q}`, `{"type":"record","name":"Envelope","fields":[{"name":"op","type":"string"},{"name":"after","type":`+
			`{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"`+column+`","type":"int"}]}}]}`)
	}))
	defer registry.Close()
	s := newSite(t, kfake.SeedTopics(1, east, west)).with("SCHEMA_REGISTRY_URL="+registry.URL, "SHARED_TABLES=orders,copy")

	var kcatLines []byte
	for id, topic := range []string{east, west} {
		key := fmt.Appendf(nil, `{"id":%d}`, id)
		value := fmt.Appendf(nil, "\x00\x00\x00\x00\x01\x02c%c\x0a", 2*id)
		s.must(nil, s.client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: key, Value: value}).FirstErr())
		line, err := json.Marshal(map[string]any{"topic": topic, "partition": 0, "offset": 0, "key": string(key), "payload": string(value)})
		s.must(nil, err)
		kcatLines = fmt.Appendf(kcatLines, "%s\n", line)
	}

	wantIn(t, s.check(0), "price integer", "weight integer")
	s.run(0, "", "run", "--until-caught-up")
	wantIn(t, s.harmless(0, "verify").stdout, "orders: 2 row(s), 2 matching")
	s.run(0, string(kcatLines), "apply", "--table", "copy", "-")
	for _, table := range []string{"orders", "copy"} {
		s.expect(`SELECT string_agg(concat(id, ':', price, ':', weight), ' ' ORDER BY id) AS got FROM "`+table+`"`, `{"got":"0:5: 1::5"}`)
	}
}
