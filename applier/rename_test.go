package applier

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// withMessageKey is an event whose message key is the given text. Only a delete has the row as its before image.
func withMessageKey(key, op string, lsn int, row string) *kgo.Record {
	image := "after"
	if op == "d" {
		image = "before"
	}
	r := &kgo.Record{Topic: orders, Value: fmt.Appendf(nil, `{%q:{%s},"source":{"lsn":%d},"op":%q}`, image, row, lsn, op)}
	if key != "" {
		r.Key = []byte(key)
	}
	return r
}

func TestBothNamesOfAColumnFeedOneAndKeepItsMask(t *testing.T) {
	for mode, table := range map[string]string{"merge": "orders", "stream": "orders__live"} {
		for _, schema := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, " ", schema), func(t *testing.T) {
				const options = "history: beside, mask: [email], exclude: [pw], types: {n: integer}"
				f := newFeeder(t, lineageKey, "WRITE_MODE="+mode, tableFile(t, options))
				f.apply(withText(schema, 1, 10, "email=secret", "pw=secret", "n=1"))
				renamed := func() *kgo.Record { return withText(schema, 2, 30, "contact=secret", "password=secret", "amount=2") }
				wantError(t, f.try(renamed()), "add `contact: email` to the table's rename option")

				f.restart(tableFile(t, options+", rename: {contact: email, password: pw, amount: n}"))
				f.apply(renamed(), on(1, withText(schema, 3, 20, "email=secret", "pw=secret", "n=3")))
				f.apply(on(1, withText(schema, 4, 25, "email=secret", "pw=secret", "n=4")))
				f.apply(renamed())
				f.expect(columnTypes, "email,VARCHAR id,BIGINT n,BIGINT")
				f.expect("SELECT count(email), count(DISTINCT email), sum(n) = 10 FROM "+table, "4,1,true")
				if mode == "merge" {
					f.expect("SELECT count(email), sum(n) = 10 FROM orders__history", "4,true")
				}
				f.expectNoSecret()
				f.expectWarning("snapshot", 0)
			})
		}
	}
}

func TestRenamedKeyColumnFindsItsRows(t *testing.T) {
	for format, key := range map[string]string{"object": `{%q:%d}`, "scalar": `%.0s%d`, "struct": `Struct{%s=%d}`, "none": ""} {
		for _, option := range []string{"tier: 1", "key: [id]", "key: [ref]"} {
			if key == "" && option == "tier: 1" {
				continue
			}
			t.Run(format+" "+option, func(t *testing.T) {
				event := func(column, op string, id, lsn int) *kgo.Record {
					text := ""
					if key != "" {
						text = fmt.Sprintf(key, column, id)
					}
					return withMessageKey(text, op, lsn, fmt.Sprintf(`%q:%d,"n":%d`, column, id, lsn))
				}
				f := newFeeder(t, tableFile(t, option+", rename: {ref: id}"))
				f.apply(event("id", "c", 1, 1), event("id", "c", 2, 2), event("id", "c", 3, 3), event("ref", "u", 1, 10))
				f.restart()
				f.apply(event("ref", "d", 2, 11), on(1, event("id", "u", 1, 5)), event("ref", "c", 4, 12))
				f.expect("SELECT id, n FROM orders ORDER BY id", "1,10 3,3 4,12")
				if key != "" {
					f.restart()
					f.apply(&kgo.Record{Topic: orders, Key: fmt.Appendf(nil, key, "ref", 3)})
					f.expect("SELECT id FROM orders ORDER BY id", "1 4")
				}
				f.expect(columnTypes, "id,BIGINT n,BIGINT")
				f.expectBad()
			})
		}
	}
}

func TestEventWithBothNamesAppliesOnlyIfTheyAgree(t *testing.T) {
	f := newFeeder(t, tableFile(t, "key: [id], rename: {note: remark, ref: id}"))
	f.apply(
		change("c", 1, 1, `"remark":"a","note":"a","n":1`),
		change("u", 1, 2, `"remark":"a","note":"b","n":2`),
		change("u", 1, 3, `"note":null,"remark":"c","n":3`),
		withMessageKey("", "d", 4, `"id":1,"ref":2`),
	)
	f.expect("SELECT id, remark, n FROM orders", "1,a,1")
	f.expectBad("1 unsupported-operation", "2 unsupported-operation", "3 unsupported-operation")
	wantError(t, f.causes[0], `different values in "remark" and "note"`)
}

func TestUnchangedValueAndDefaultSurviveARename(t *testing.T) {
	f := newFeeder(t, "BACKFILL_DEFAULTS=true", tableFile(t, "rename: {note: remark, status: state}"))
	f.apply(withText(true, 1, 1, "remark=long"), withText(true, 2, 2, "remark=other"))
	f.apply(described(change("u", 1, 3, `"note":"__debezium_unavailable_value","status":"set"`), `"field":"note","type":"string"`, withDefault("new")))
	f.expect("SELECT remark, state FROM orders ORDER BY id", "long,set other,new")
}

func TestCopyOfARenamedColumnInTheMessageKeyStaysHidden(t *testing.T) {
	f := newFeeder(t, lineageKey, tableFile(t, "append: true, mask: [email], rename: {contact: email}"))
	f.apply(&kgo.Record{Topic: orders, Key: []byte("secret"), Value: []byte(`{"contact":"secret"}`)})
	f.expect(columnTypes, "email,VARCHAR message_key_email,VARCHAR")
	f.expectNoSecret()
}

func TestRenameAwayFromAColumnOfTheTableStops(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("c", 1, 1, `"remark":"a"`))
	f.restart(tableFile(t, "rename: {remark: note}"))
	wantError(t, f.try(change("c", 2, 2, `"note":"b"`)), "write the entry as `note: remark`")
}

func TestColumnsThatWereSplitCanBeJoinedByHand(t *testing.T) {
	f := newFeeder(t, "HISTORY=beside")
	f.apply(change("c", 1, 1, `"remark":"a"`), change("c", 2, 2, `"note":"b"`))
	for _, table := range []string{"orders", "orders__history"} {
		f.restart(tableFile(t, "rename: {note: remark}"))
		wantError(t, f.try(change("c", 3, 3, `"note":"c"`)), fmt.Sprintf(`table %q has both "note" and "remark"`, table))
		f.query("UPDATE " + table + " SET remark = note WHERE note IS NOT NULL")
		f.query("ALTER TABLE " + table + " DROP COLUMN note")
	}
	f.restart()
	f.apply(change("c", 2, 2, `"note":"b"`), change("c", 3, 3, `"note":"c"`))
	f.expect("SELECT remark FROM orders ORDER BY id", "a b c")
	f.expect("SELECT remark FROM orders__history ORDER BY id", "a b c")
}

func TestRenameComesInForceByReloadAndARebuildJoinsSplitColumns(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serveWithTableFile()
	w.produce(change("c", 1, 1, `"remark":"a","n":1`))
	w.awaitCommitted(orders, 1)
	must(t, in.reload("rename: {amount: n}"))
	w.produce(change("c", 2, 2, `"note":"b","amount":2`))
	w.awaitCommitted(orders, 2)

	const both = "rename: {amount: n, note: remark}"
	wantError(t, in.reload(both), "has both")
	in.control("pause")
	must(t, in.reload(both))
	in.control("rebuild")
	in.awaitRebuilt()
	w.expect(columnTypes, "id,BIGINT n,BIGINT remark,VARCHAR")
	w.expect("SELECT remark, n FROM orders ORDER BY id", "a,1 b,2")
}
