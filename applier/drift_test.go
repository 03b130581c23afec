package applier

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/typing"
)

func tableFile(t *testing.T, options string) string {
	path := filepath.Join(t.TempDir(), "tables.yaml")
	must(t, os.WriteFile(path, []byte("tables:\n  orders: {"+options+"}\n"), 0o600))
	return "TABLES_FILE=" + path
}

// described gives a change the schema of an id and the given columns, each as JSON members.
func described(r *kgo.Record, columns ...string) *kgo.Record {
	fields := `{"field":"id","type":"int64"}`
	for _, column := range columns {
		fields += ",{" + column + "}"
	}
	r.Value = fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[%s]},`+
		`{"field":"source","type":"struct","fields":[{"field":"lsn","type":"int64"}]},{"field":"op","type":"string"}]},"payload":%s}`, fields, r.Value)
	return r
}

func TestOutgrownColumnsAreWidenedButNeverToText(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("c", 1, 1, `"small":1,"large":9007199254740993,"wide":1,"day":"2024-01-02","n":1`))
	f.apply(
		change("c", 2, 2, `"small":1.5,"large":0.5,"wide":18446744073709551616,"day":"2024-01-02T03:04:05"`),
		change("c", 3, 3, `"small":0.25,"n":"text"`),
	)
	f.expectBad("2 bad-value")
	f.expect("SELECT small, large::DECIMAL(38,1), wide, day FROM orders ORDER BY id",
		"1,9007199254740993.0,1,2024-01-02T00:00:00 1.5,0.5,18446744073709551616,2024-01-02T03:04:05")

	_, repair, found := strings.Cut(f.causes[0].Error(), "and run: ")
	if !found {
		t.Fatalf("there is no repair in: %v", f.causes[0])
	}
	f.query(repair)
	f.apply(change("c", 3, 3, `"small":0.25,"n":"text"`))
	f.expect("SELECT n FROM orders ORDER BY id", "1 <null> text")
}

func TestDeclaredTypeWidensAColumnOnce(t *testing.T) {
	f := newFeeder(t)
	f.apply(described(change("c", 1, 1, `"n":1`), `"field":"n","type":"int32"`))
	decimal := `"field":"n","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"3","connect.decimal.precision":"12"}`
	f.apply(described(change("c", 2, 2, `"n":"Bdw="`), decimal))
	f.apply(described(change("c", 3, 3, `"n":"Bd0="`), decimal))
	f.expect("SELECT n FROM orders ORDER BY id", "1.000 1.500 1.501")
	if got := f.applier.Monitor().Counts().Tables[0].SchemaChanges; got != 2 {
		t.Errorf("%d changes of the table", got)
	}
}

func TestColumnThatTheSourceMadeTextIsNotWidenedToANumber(t *testing.T) {
	f := newFeeder(t)
	f.apply(described(change("c", 1, 1, `"version":1`), `"field":"version","type":"int32"`))
	f.apply(described(change("c", 2, 2, `"version":"1.10"`), `"field":"version","type":"string"`))
	f.expectBad("1 bad-value")
	wantError(t, f.causes[0], "VARCHAR")
}

func TestDecimalThatComesAsTextStillWidens(t *testing.T) {
	f := newFeeder(t)
	f.query("CREATE TABLE orders (id BIGINT, total DECIMAL(10,2))")
	f.apply(described(change("c", 1, 1, `"total":"1.2345"`), `"field":"total","type":"string"`))
	f.expectBad()
	f.expect("SELECT total = 1.2345 FROM orders", "true")
}

func TestFirstBatchKeepsALargeIntegerBesideAFraction(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("c", 1, 1, `"a":9007199254740993,"b":0.5`), change("c", 2, 2, `"a":0.5,"b":9007199254740993`))
	f.expect("SELECT a::DECIMAL(38,1), b::DECIMAL(38,1) FROM orders ORDER BY id", "9007199254740993.0,0.5 0.5,9007199254740993.0")
}

func TestValuesOutOfRangeFollowThePolicy(t *testing.T) {
	for policy, want := range map[string]string{"dead-letter": "1.00", "clamp": "1.00 99.99", "null": "1.00 <null>"} {
		t.Run(policy, func(t *testing.T) {
			f := newFeeder(t, "OUT_OF_RANGE="+policy, tableFile(t, `types: {n: "decimal(4,2)"}`))
			f.apply(change("c", 1, 1, `"n":1`), change("c", 2, 2, `"n":1000`), change("c", 3, 3, `"n":"text"`))
			f.expect("SELECT n FROM orders ORDER BY id", want)
			replaced := f.applier.Monitor().Counts().Tables[0].Replaced
			if kept := int64(strings.Count(want, " ")); replaced != kept || int64(len(f.bad)) != 2-kept {
				t.Errorf("%d values were replaced, and the bad events are %q", replaced, f.bad)
			}
		})
	}
}

func TestColumnIsDroppedOnlyOnANewerSchemaAfterItsGrace(t *testing.T) {
	const old = `"field":"old","type":"string"`
	f := newFeeder(t, "DROP_COLUMNS_AFTER=1h")
	f.apply(described(change("c", 1, 10, `"old":"a"`), old))
	f.apply(on(1, described(change("c", 2, 5, ""))), change("c", 3, 20, ""))
	f.apply(described(change("d", 9, 21, "")))
	f.expectWarning("will be dropped", 0)
	f.apply(described(change("c", 4, 30, "")))
	f.expect(columnTypes, "id,BIGINT old,VARCHAR")
	f.restart("DROP_COLUMNS_AFTER=1ms")
	time.Sleep(time.Millisecond)
	f.apply(described(change("c", 5, 40, "")))
	f.apply(on(1, described(change("c", 6, 11, `"old":"late"`), old)))
	f.apply(on(1, described(change("d", 7, 12, ""), old)))
	f.expect(columnTypes, "id,BIGINT")
	f.expect("SELECT count(*) FROM orders", "6")
}

func TestHiddenValuesReachNoTableLogOrError(t *testing.T) {
	const secret, key = "Zq-secret", "sixteen bytes or more"
	f := newFeeder(t, "MASK_KEY="+key, tableFile(t, "name: users, mask: [id, Email, emial], exclude: [password], history: beside"))
	broken := change("c", 4, 5, `"email":`+secret)
	f.apply(
		change("c", 1, 1, `"email":"`+secret+`","password":"`+secret+`","n":1`), change("c", 2, 2, `"email":null`), change("d", 2, 3, ""),
		change("u", 1, 4, `"email":`+unchanged+`,"n":2`), broken, change("c", 5, 6, `"email":"`+secret+`","n":"text"`),
	)
	f.expectBad("4 undecodable", "5 bad-value")
	hash := func(v typing.Value) string { return typing.Mask(v, []byte(key)).Text() }
	f.expect("SELECT id, email, n FROM users", hash(typing.NewInt(1))+","+hash(typing.NewString(secret))+",2")
	f.expectWarning(`"emial"`, 1)
	shown := fmt.Sprint(f.query("FROM users"), f.query("FROM users__history"), f.query("FROM users__tailrace"), errors.Join(f.causes...), f.logs.All())
	if strings.Contains(shown, "Zq") || strings.Contains(shown, "'Z'") {
		t.Errorf("the value shows in %s", shown)
	}
}

func TestLeavingOutAKeyColumnIsRefused(t *testing.T) {
	f := newFeeder(t, tableFile(t, "include: [n]"))
	wantError(t, f.try(change("c", 1, 1, `"n":1`)), `key column "id"`)
}

func TestTablesOwnKeyAndDeleteMode(t *testing.T) {
	f := newFeeder(t, tableFile(t, "key: [code], delete_mode: soft, include: [code, n]"))
	keyless := func(image, op string, lsn int) *kgo.Record {
		return &kgo.Record{Topic: orders, Value: fmt.Appendf(nil, `{%q:{"code":"a","n":%d,"other":1},"source":{"lsn":%[2]d},"op":%q}`, image, lsn, op)}
	}
	f.apply(keyless("after", "c", 1), keyless("after", "u", 2), keyless("before", "d", 3))
	f.expect("SELECT code, n, _cdc_deleted FROM orders", "a,2,true")
	f.expect(columnTypes, "code,VARCHAR n,BIGINT")
}

func TestTopicsOfOneTableNeedTheSameOptions(t *testing.T) {
	f := newFeeder(t, "SHARED_TABLES=orders", "EXCLUDE_COLUMNS=eu.public.orders=email")
	wantError(t, f.try(change("c", 1, 1, ""), to("eu.public.orders", 0, inserts(2, 2))[0]), "different options")
}

func TestChangingHowAKeyIsMaskedIsRefused(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 1)...)
	const secret = "MASK_KEY=sixteen bytes or more"
	must(t, w.catchUp(secret, "MASK_COLUMNS=orders=id"))
	must(t, w.catchUp(secret, "MASK_COLUMNS=orders=id,email"))
	wantError(t, w.catchUp(secret+"!", "MASK_COLUMNS=orders=id"), "not masked as it was")
	wantError(t, w.catchUp(), "not masked as it was")
}

func TestRepairCoversHistoryAndNeverRespellsAKey(t *testing.T) {
	f := newFeeder(t, "HISTORY=beside")
	dated := func(id string, lsn int, n string) *kgo.Record {
		return &kgo.Record{Topic: orders, Key: fmt.Appendf(nil, `{"id":%q}`, id), Value: fmt.Appendf(nil, `{"op":"c","after":{"n":%s},"source":{"lsn":%d}}`, n, lsn)}
	}
	f.apply(dated("2024-01-02T03:04:05Z", 1, "1"))
	f.apply(dated("2024-01-02T03:04:05Z", 2, `"text"`), dated("soon", 3, "1"))
	f.expectBad("1 bad-value", "2 bad-value")
	if text := f.causes[1].Error(); strings.Contains(text, "ALTER") || !strings.Contains(text, "drop the table") {
		t.Errorf("got %s", text)
	}
	_, repair, _ := strings.Cut(f.causes[0].Error(), "and run: ")
	f.query(repair)
	f.apply(dated("2024-01-02T03:04:05Z", 2, `"text"`))
	f.expect("SELECT n FROM orders__history ORDER BY _cdc_position", "1 text")
}

func TestOptionsThatAppliedToNothingDrawAWarning(t *testing.T) {
	f := newFeeder(t, "EXCLUDE_COLUMNS=ordres=email;orders=n")
	f.apply(inserts(1, 1)...)
	must(t, f.feed.Finish(t.Context()))
	f.expectWarning("matches no topic", 1)
}

func TestMaskedIDIsNotKeptAsTheEventsID(t *testing.T) {
	f := newFeeder(t, "APPEND_TOPICS=orders", "MASK_COLUMNS=orders=id", "MASK_KEY=sixteen bytes or more")
	for range 2 {
		f.apply(&kgo.Record{Topic: orders, Value: []byte(`{"id":"secret"}`), Headers: []kgo.RecordHeader{{Key: "id", Value: []byte("secret")}}})
	}
	f.expect("SELECT count(*), bool_or(_cdc_event_id = 'secret') FROM orders", "1,false")
}

func TestKeyOutOfRangeIsNotReplacedInAHistoryTable(t *testing.T) {
	for _, policy := range []string{"clamp", "null"} {
		t.Run(policy, func(t *testing.T) {
			f := newFeeder(t, "HISTORY=only", "OUT_OF_RANGE="+policy)
			f.apply(change("c", 1, 1, `"n":1`))
			huge := change("c", 2, 2, `"n":2`)
			huge.Key = []byte(`{"id":1000000000000000000000000000000000000000000001}`)
			f.apply(huge)
			f.expectBad("1 bad-value")
			f.expect("SELECT id, n FROM orders__history", "1,1")
		})
	}
}
