package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestPartialRowsAreMirroredAndVerified(t *testing.T) {
	cell := func(value any) string { return fmt.Sprintf(`{"value":%v,"set":true}`, value) }
	yugabyte := func(op string, id int, a, b string) *kgo.Record {
		image := "after"
		if op == "d" {
			image = "before"
		}
		value := fmt.Appendf(nil, `{"op":%q,%q:{"id":%s,"a":%s,"b":%s},"source":{"connector":"yugabytedb"}}`, op, image, cell(id), a, b)
		return &kgo.Record{Topic: "shop.cells", Key: []byte(`{"id":` + cell(id) + `}`), Value: value}
	}
	flattened := func(op string, id int, columns string) *kgo.Record {
		return &kgo.Record{Topic: "shop.flat", Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: fmt.Appendf(nil, `{"id":%d,"__op":%q%s}`, id, op, columns)}
	}
	tombstone := yugabyte("d", 4, "null", "null")
	tombstone.Value = nil

	for mode, suffix := range map[string]string{"merge": "", "stream": "__live"} {
		s := newSite(t, kfake.SeedTopics(1, "shop.cells", "shop.flat"))
		s = s.with("WRITE_MODE="+mode, "HISTORY=beside", "DELETE_MODE=soft", "ABSENT_COLUMNS=keep", "FLUSH_INTERVAL=20ms")
		for _, records := range [][]*kgo.Record{{
			yugabyte("c", 1, cell(1), cell(2)), yugabyte("c", 2, cell(3), cell(4)), yugabyte("c", 3, "null", cell(5)), yugabyte("c", 4, cell(6), "null"),
			flattened("c", 1, `,"a":1,"b":2`), flattened("c", 2, `,"a":3,"b":4`), flattened("c", 3, `,"b":5`),
		}, {
			new(*tombstone),
			yugabyte("u", 1, "null", cell("null")), yugabyte("d", 2, "null", "null"), yugabyte("c", 2, "null", cell(7)), yugabyte("u", 3, "null", cell(8)),
			flattened("u", 1, `,"b":null`), flattened("d", 2, ""), flattened("c", 2, `,"b":7`), flattened("u", 3, `,"b":8`),
		}} {
			s.must(nil, s.client.ProduceSync(t.Context(), records...).FirstErr())
			if log := s.run(0, "", "run", "--until-caught-up").stderr; strings.Contains(log, "came as unchanged") {
				t.Errorf("%s: an untouched NULL is taken for a lost value:\n%s", mode, log)
			}
		}
		report := s.run(0, "", "verify").stdout
		for _, table := range []string{"cells", "flat"} {
			s.expect("SELECT id, a, b FROM "+table+suffix+" WHERE NOT _cdc_deleted ORDER BY id",
				`{"id":1,"a":1,"b":null}`+"\n"+`{"id":2,"a":null,"b":7}`+"\n"+`{"id":3,"a":null,"b":8}`)
			s.expect("SELECT _cdc_unchanged AS names FROM "+table+"__history WHERE id = 1 AND _cdc_op = 'u'", `{"names":"[\"a\"]"}`)
			wantIn(t, report, "ok    "+table+"__history:")
		}
		// No event gives rows 2 and 3 a value for a.
		wantIn(t, report, "cells: 4 row(s), 2 matching, 2 with unverifiable values;", "flat: 3 row(s), 1 matching, 2 with unverifiable values;")
	}
}
