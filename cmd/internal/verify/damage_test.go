package verify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// life leaves rows 1, 2, 4, 5, 6 and 10, having deleted 3 and moved 8 to 10 by way of 12.
func (w *world) life() []*kgo.Record {
	first := slices.Concat(w.inserts(1, 6), w.inserts(8, 8))
	return slices.Concat(first, []*kgo.Record{
		w.event("u", 2, `"n":2,`+toast), w.event("d", 3, ""), tombstone(3), w.event("u", 4, `"n":2,"body":"new"`),
	}, first[:4], w.keyChange(8, 12), w.keyChange(12, 10))
}

func TestDamageToAMirrorIsNamed(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.life()...)
	w.expect("ok orders: 6 row(s), 6 matching")
	w.sql("CREATE TABLE loose AS FROM orders", "DROP TABLE orders", "ALTER TABLE loose RENAME TO orders", // no constraints
		"UPDATE orders SET n = NULL WHERE id = 1",
		"UPDATE orders SET body = 'other' WHERE id IN (2, 10)",
		"INSERT INTO orders SELECT * REPLACE (3 AS id) FROM orders WHERE id = 5",
		fmt.Sprintf("UPDATE orders SET n = 1, body = 'text 4', _cdc_offset = 1, _cdc_position = '00000000-%024x-%016[1]x' WHERE id = 4", 40),
		"DELETE FROM orders WHERE id = 5",
		"INSERT INTO orders FROM orders WHERE id = 6",
		"INSERT INTO orders SELECT * REPLACE (7 AS id, 999 AS _cdc_offset) FROM orders WHERE id = 1")
	w.expect("FAIL orders: 8 row(s), 0 matching, 1 missing, 2 extra, 4 different, 1 duplicate",
		"different id=1: n", "different id=2: body", "different id=4: n, body, _cdc_position, _cdc_offset", "different id=10: body",
		"duplicate id=6", "extra id=3", "extra id=7", "missing id=5")
	w.options.Sample = 1
	if _, tables := w.verify(); len(tables[0].Findings) != 4 || tables[0].Different != 4 {
		t.Errorf("a sample of one of each kind: %+v", tables[0])
	}
}

func TestSoftDeletesAndTruncates(t *testing.T) {
	w := newWorld(t, "DELETE_MODE=soft")
	w.mirror(w.life()...)
	w.expect("ok orders: 9 row(s), 9 matching")
	w.mirror(w.event("t", 0, ""), w.event("c", 1, `"n":5,`+toast))
	w.expect("WARN orders: 9 row(s), 8 matching, 1 incomplete; not fully checked", "incomplete id=1: body", "note 1 row(s) lack…")
	w.sql("UPDATE orders SET _cdc_deleted = NOT _cdc_deleted WHERE id <= 3", "DELETE FROM orders WHERE id = 4")
	w.expect("FAIL orders: 8 row(s), 5 matching, 1 missing, 3 different",
		"different id=1: _cdc_deleted", "different id=2: _cdc_deleted", "different id=3: _cdc_deleted", "missing id=4")
}

func TestARowFromBeforeATruncateIsExtra(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 3)...)
	w.sql("CREATE TABLE earlier AS FROM orders")
	w.mirror(append([]*kgo.Record{w.event("t", 0, "")}, w.inserts(3, 4)...)...)
	w.expect("ok orders: 2 row(s), 2 matching")
	w.sql("INSERT INTO orders FROM earlier WHERE id = 1")
	w.expect("FAIL orders: 3 row(s), 2 matching, 1 extra", "extra id=1")
	w.trim()
	w.expect("FAIL orders: 3 row(s), 0 matching, 1 extra, 2 unverifiable", "extra id=1", "note topic…")
}

func TestHistory(t *testing.T) {
	w := newWorld(t, "HISTORY=beside")
	w.mirror(append(w.life(), w.event("t", 0, ""))...)
	w.expect("ok orders: 0 row(s), 0 matching", "ok orders__history: 15 row(s), 15 matching")
	w.sql("DELETE FROM orders__history WHERE id = 3 AND _cdc_op = 'd'", "UPDATE orders__history SET n = 7 WHERE id = 1")
	w.expect("ok orders: …", "FAIL orders__history: 14 row(s), 13 matching, 1 missing, 1 different",
		`different _cdc_event_id="00000000-00000000000000000000000a-…`, `missing _cdc_event_id="00000000-00000000000000000000005a-…`)
}

func TestAppend(t *testing.T) {
	w := newWorld(t, "APPEND_TOPICS="+topic)
	w.mirror(w.inserts(1, 3)...)
	w.expect("ok orders: 3 row(s), 3 matching")
	w.sql("DELETE FROM orders WHERE id = 2")
	w.expect("FAIL orders: 2 row(s), 2 matching, 1 missing", `missing _cdc_event_id="shop.public.orders:0:…`)
}

func TestHiddenValuesAreComparedButNotShown(t *testing.T) {
	w := newWorld(t, "MASK_COLUMNS=orders=id,body", "MASK_KEY=0123456789abcdef", "EXCLUDE_COLUMNS=orders=n")
	w.mirror(w.life()...)
	w.expect("ok orders: 6 row(s), 6 matching")
	w.sql("UPDATE orders SET body = 'plain' WHERE _cdc_partition = 1 AND _cdc_offset = 2")
	w.expect("FAIL orders: 6 row(s), 5 matching, 1 different", "different id=(hidden): body")
}

func TestColumnsThatChanged(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.event("c", 1, `"n":1,"doc":{"a":[1.50,"é"],"b":null}`))
	w.mirror(w.event("c", 2, `"n":1.25,"added":true`))
	w.sql(`UPDATE orders SET doc = '{ "b": null, "a": [15e-1, "\u00e9"] }' WHERE id = 1`)
	w.expect("ok orders: 2 row(s), 2 matching")
	w.sql(`UPDATE orders SET doc = '{"a":["é",1.50],"b":null}' WHERE id = 1`, "ALTER TABLE orders DROP COLUMN added")
	w.expect("FAIL orders: 2 row(s), 1 matching, 1 different", "different id=1: doc",
		`fault committed events have values for columns that the table lacks, such as ["added"]…`)
}

// typed gives an event a schema, in which the named integer columns have the default 7.
func typed(r *kgo.Record, columns ...string) *kgo.Record {
	fields := []string{`{"field":"id","type":"int64"}`}
	for _, name := range columns {
		fields = append(fields, fmt.Sprintf(`{"field":%q,"type":"int64","optional":true,"default":7}`, name))
	}
	r.Value = fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","optional":true,"fields":[%s]}]},"payload":%s}`,
		strings.Join(fields, ","), r.Value)
	return r
}

func TestBackfilledAndDroppedColumns(t *testing.T) {
	w := newWorld(t, "BACKFILL_DEFAULTS=true", "DROP_COLUMNS_AFTER=1ms")
	w.mirror(typed(w.event("c", 2, `"a":1,"b":1`), "a", "b"))
	w.mirror(typed(w.event("c", 4, `"a":1,"c":2`), "a", "c"))
	w.mirror(typed(w.event("c", 6, `"a":1,"c":2`), "a", "c"))
	w.sql("SELECT CASE WHEN count(*) = 0 THEN 1 ELSE error('b is still there') END FROM duckdb_columns() WHERE column_name = 'b'")
	w.expect("ok orders: 3 row(s), 3 matching")
	w.mirror(typed(w.event("c", 8, `"a":1,"b":3,"c":2`), "a", "b", "c"))
	w.expect("ok orders: 4 row(s), 4 matching")
	w.sql("UPDATE orders SET c = NULL WHERE id = 2", "UPDATE orders SET b = NULL WHERE id = 8")
	w.expect("FAIL orders: 4 row(s), 2 matching, 2 different", "different id=2: c", "different id=8: b")
}

func TestRowsThatNoEventWrote(t *testing.T) {
	w := newWorld(t)
	w.sql("CREATE TABLE orders (id BIGINT, n BIGINT, body VARCHAR)", "INSERT INTO orders VALUES (1, 0, 'old'), (2, 0, 'old'), (3, 0, 'old')")
	w.mirror(w.event("u", 1, `"n":1,`+toast), w.event("u", 2, `"n":1,"body":"new"`))
	w.expect("FAIL orders: 3 row(s), 1 matching, 1 with unverifiable values, 1 that no event wrote", "unwritten id=3", "fault some rows were written by no event…")
	w.options.Adopted = true
	w.expect("WARN orders: 3 row(s), 1 matching, 1 with unverifiable values, 1 that no event wrote; not fully checked")
	w.sql("DELETE FROM orders WHERE id = 2", "INSERT INTO orders (id, n, body) VALUES (2, 0, 'old')")
	w.expect("FAIL orders: …", "different id=2: n, body, _cdc_position, _cdc_offset")
}

func TestALostTableFails(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 2)...)
	w.sql("DROP TABLE orders")
	w.expect("FAIL orders: 0 row(s), 0 matching", "fault the table does not exist or is not Tailrace's, though 2 of…", "fault run would stop: the group's offsets…")
}

func TestATrimmedTopic(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 5)...)
	w.sql("CREATE TABLE earlier AS FROM orders")
	w.trim()
	w.mirror(w.event("u", 1, `"n":2,`+toast), w.event("u", 2, `"n":2,"body":"new"`), w.event("d", 3, ""))
	const note = "note topic shop.public.orders, partition(s) [0 1]: the oldest records were deleted…"
	w.expect("WARN orders: 4 row(s), 1 matching, 2 unverifiable, 1 with unverifiable values; not fully checked", note)
	w.sql("UPDATE orders SET n = 9 WHERE id = 1", "DELETE FROM orders WHERE id = 2", "INSERT INTO orders FROM earlier WHERE id IN (2, 3)")
	w.expect("FAIL orders: 5 row(s), 0 matching, 1 extra, 2 different, 2 unverifiable",
		"different id=1: n", "different id=2: n, body, _cdc_position, _cdc_offset", "extra id=3", note)
}

func TestACompactedTopic(t *testing.T) {
	w := newWorld(t, "HISTORY=beside", "DELETE_MODE=soft", "KAFKA_TOPICS=compact.orders")
	w.must(w.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "compact.orders"))
	for _, r := range slices.Concat(w.inserts(1, 3), []*kgo.Record{w.event("u", 2, `"n":2,`+toast), w.event("d", 3, ""), tombstone(3)}, w.inserts(4, 4)) {
		r.Topic, r.Partition = "compact.orders", 0
		w.produce(r)
	}
	w.mirror()
	w.cluster.Compact()
	const note = "note topic compact.orders, partition(s) [0]: the topic is compacted…"
	w.expect("WARN orders: 4 row(s), 2 matching, 1 unverifiable, 1 with unverifiable values; not fully checked", note,
		"WARN orders__history: 6 row(s), 3 matching, 3 unverifiable; not fully checked", note)
}
