package decode

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/typing"
)

// step is a record, and what it must give after the steps before it. An empty key or value is null,
// and headers are "name: value". A want that begins with "!" is a part of the error.
type step struct {
	key, value, want string
	headers          []string
}

func (s step) record() *kgo.Record {
	record := &kgo.Record{}
	if s.key != "" {
		record.Key = []byte(s.key)
	}
	if s.value != "" {
		record.Value = []byte(s.value)
	}
	for _, h := range s.headers {
		name, value, _ := strings.Cut(h, ": ")
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return record
}

func newDecoder(options Options) *Decoder {
	return NewFactory(config.Decoding{Placeholder: defaultPlaceholder, FlattenedPrefix: "__"}).NewDecoder(options)
}

// describe gives the op, [key], row and whatever else the event has.
func describe(e Event) string {
	if e.Ignored {
		return "ignored"
	}
	text := map[cdc.Op]string{cdc.Upsert: "upsert", cdc.Delete: "delete", cdc.Tombstone: "tombstone"}[e.Op]
	if e.Truncate {
		text = "truncate"
	}
	text = strings.TrimSpace(fmt.Sprintf("%s [%s] %s", text, show(e.Key), show(e.Row)))
	if e.Partial {
		text += " partial"
	}
	if !e.Position.None() {
		text += fmt.Sprintf(" at %d:%d/%d", e.Position.AHigh, e.Position.A, e.Position.B)
	}
	if e.OldKey.Values != nil {
		text += " was " + show(e.OldKey)
	}
	if e.ID != "" {
		text += " id " + e.ID
	}
	return text
}

// play decodes each record twice, as a retry does.
func play(t *testing.T, d *Decoder, steps []step) {
	t.Helper()
	for _, s := range steps {
		for range 2 {
			event, err := d.Decode(t.Context(), s.record())
			part, fails := strings.CutPrefix(s.want, "!")
			switch {
			case err != nil && (!fails || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "private")):
				t.Errorf("%s %.200s\ngot  error %v\nwant %s", s.key, s.value, err, s.want)
			case err == nil && describe(event) != s.want:
				t.Errorf("%s %.200s\ngot  %s\nwant %s", s.key, s.value, describe(event), s.want)
			default:
				continue
			}
			break
		}
	}
}

func wrapped(fields, payload string) string {
	return `{"schema":{"type":"struct","fields":[` + fields + `]},"payload":` + payload + `}`
}

const (
	one, two = `{"id":1}`, `{"id":2}`
	ada      = "upsert [id=integer:1] id=integer:1 name=text:Ada"
	adaEvent = `{"op":"c","after":{"id":1,"name":"Ada"}}`
	idField  = `{"field":"id","type":"int32"}`
	dayField = `{"field":"day","type":"int32","name":"io.debezium.time.Date"}`
	sequence = `"[\"900\",\"950\"]"`
)

func TestPositionsOfOtherConnectors(t *testing.T) {
	const mongo, lsns = `"connector":"mongodb","ord":3,"ts_ms":2000`, `"commit_lsn":"00010002:00000003:0004","change_lsn":"00000000:00000001:0002"`
	for _, c := range []struct {
		op, source, want string
	}{
		{"u", `"connector":"mysql","file":"bin.999999","pos":900,"row":2`, "999999:900/0 serial [0 2] rising"},
		{"d", `"connector":"mariadb","file":"my.host-bin.1000000","pos":4`, "1000000:4/0 rising"},
		{"r", `"connector":"mysql","file":"bin.000003","pos":154,"snapshot":"last"`, "3:154/0 loose"},
		{"c", `"connector":"mysql","file":"bin.000003","pos":154,"snapshot":true`, "3:154/0 loose"},
		{"r", `"connector":"mysql","file":"bin.000003","pos":154,"snapshot":"incremental"`, "3:154/0"},
		{"u", `"connector":"mysql","file":"","pos":0`, "0:0/0 loose"},
		{"u", `"connector":"mysql","file":"private","pos":1`, "error"},
		{"u", `"connector":"sqlserver",` + lsns + `,"event_serial_no":2`, "1:562949953617924/0 serial [1 562949953421314] rising"},
		{"r", `"connector":"sqlserver","commit_lsn":"00000000:00000000:0009","change_lsn":null`, "0:9/0 loose"},
		{"r", `"connector":"sqlserver","commit_lsn":"NULL","snapshot":"incremental"`, "0:0/0 loose"},
		{"r", `"connector":"sqlserver","commit_lsn":"00","change_lsn":"00"`, "0:0/0 loose"},
		{"u", `"connector":"sqlserver","commit_lsn":"00010000:00000001:"`, "1:65536/0 rising"},
		{"u", `"commit_lsn":"00010000:00000001:01"`, "1:65792/0 rising"},
		{"u", `"commit_lsn":"123456"`, "0:0/0 loose toasts"},
		{"u", `"connector":"sqlserver","commit_lsn":"000"`, "error"},
		{"u", `"connector":"sqlserver","commit_lsn":"00000000:00000000:000001"`, "error"},
		{"u", `"connector":"oracle","version":"3.10.0.Final","commit_scn":"70","scn":"60","txSeq":2`, "0:70/2 serial [0 60] rising toasts"},
		{"u", `"connector":"oracle","version":"3.1.3.Final","commit_scn":"70"`, "0:0/0 loose toasts"},
		{"u", `"connector":"oracle","version":"3.2.0.Final","commit_scn":null,"scn":"60"`, "0:0/0 serial [0 60] loose toasts"},
		{"r", `"connector":"oracle","scn":"60"`, "0:60/0 serial [0 60] loose toasts"},
		{"r", `"connector":"oracle","scn":"60","snapshot":"incremental"`, "0:0/0 serial [0 60] loose toasts"},
		{"d", mongo, "0:8589934595/0 serial [0 3] rising"},
		{"d", mongo + `,"wallTime":2123`, "0:8589934595/0 serial [0 3] rising"},
		{"d", mongo + `,"wallTime":2000`, "0:0/0 serial [0 3] loose"},
		{"u", `"connector":"db2","commit_lsn":"00000000:0000003c:000000000004a5c0"`, "0:0/0 loose"},
		{"u", `"connector":"cassandra","file":"CommitLog-6-1.log","pos":5,"lsn":"1:3"`, "0:0/0 loose"},
		{"c", `"connector":"postgresql","lsn":7,"snapshot":"incremental"`, "0:7/7 rising toasts"},
	} {
		e, err := newDecoder(Options{}).decode([]byte(`{"id":"1"}`), fmt.Appendf(nil, `{"after":{"id":1},"op":%q,"source":{%s}}`, c.op, c.source))
		got := fmt.Sprintf("%d:%d/%d", e.Position.AHigh, e.Position.A, e.Position.B)
		for i, holds := range []bool{e.Serial != Serial{}, e.Loose, e.PositionsIncrease, e.MayHavePlaceholders} {
			if holds {
				got += []string{fmt.Sprint(" serial ", e.Serial), " loose", " rising", " toasts"}[i]
			}
		}
		if err != nil && !strings.Contains(err.Error(), "private") {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%s %s: got %s (%v), want %s", c.op, c.source, got, err, c.want)
		}
	}
}

var envelopeSteps = []step{
	{one, `{"region":"eu","op":"c","after":{"id":1,"name":"Ada"},"source":{}}`, ada, nil},
	{"", `{"before":null,"after":null,"op":"t","source":{"lsn":9}}`, "truncate [] at 0:9/9", nil},
	{two, `{"op":"c","after":{"id":2}}`, "upsert [id=integer:2] id=integer:2 was id=integer:1", []string{"__debezium.oldkey: " + one}},
	{two, `{"op":"c","after":{"id":2}}`, "upsert [id=integer:2] id=integer:2 was id=integer:1", []string{"__debezium.oldkey: " + wrapped(idField, one)}},
	{two, `{"op":"c","after":{"id":2}}`, "upsert [id=integer:2] id=integer:2", []string{"__debezium.oldkey: {"}},
	{wrapped(dayField, `{"day":1}`), `{"op":"c","after":{}}`, "upsert [day=date:1970-01-02] was day=date:1970-01-01", []string{`__debezium.oldkey: {"day":0}`}},
	{`{"id":1,"__dbz__physicalTableIdentifier":"s1"}`, adaEvent, "upsert [id=integer:1 __dbz__physicalTableIdentifier=text:s1] id=integer:1 name=text:Ada", nil},

	{`{"prefix":"p"}`, `{"op":"m","source":{"lsn":1},"message":{"prefix":"p","content":"AA=="}}`, "ignored", nil},
	{`{"serverName":"shop"}`, `{"ts_ms":1}`, "ignored", nil},
	{`Struct{serverName=shop}`, wrapped(`{"field":"ts_ms","type":"int64"}`, `{"ts_ms":1}`), "ignored", nil},
	{`{"id":"5:9"}`, `{"status":"END","id":"5:9","event_count":1,"data_collections":[{"event_count":1}],"ts_ms":1}`, "ignored", nil},
	{`{"databaseName":"a"}`, `{"source":{"file":"b.1","pos":1},"ts_ms":1,"databaseName":"a","schemaName":null,"ddl":"DROP TABLE t","tableChanges":[]}`, "ignored", nil},
	{`{"id":"x"}`, `{"id":"x","type":"STARTED","aggregate_type":"Initial Snapshot","additional_data":{},"timestamp":1}`, "ignored", nil},
	{`{"ts_ms":1}`, `{"ts_ms":1}`, "upsert [ts_ms=integer:1] ts_ms=integer:1", nil},
}

func TestEnvelopesAndDebeziumsOwnMessages(t *testing.T) {
	play(t, newDecoder(Options{}), envelopeSteps)
}

var flattenedSteps = []step{
	{one, `{"id":1,"name":"Ada"}`, ada, nil},
	{one, "", "tombstone [id=integer:1]", nil},
	{one, "", "tombstone [id=integer:1]", []string{"__op: d"}},
	{one, "", "delete [id=integer:1] at 0:950/950", []string{"__op: d", `__source_sequence: ["900","950"]`}},
	{one, `{"id":1,"name":"Ada","__deleted":"false","__op":"u","__table":"t","__lsn":950,"__source_sequence":` + sequence + `}`, ada + " at 0:950/950", nil},
	{one, `{"id":1,"name":"Ada"}`, ada + " at 3:77/0", []string{`__op: "c"`, "__file: b.3", `__pos: {"schema":{"type":"int64"},"payload":77}`}},
	{one, `{"id":1,"name":"Ada","__op":"u","__lsn":950}`, ada, nil},
	{one, `{"id":1,"name":"Ada","__sequence":` + sequence + `}`, ada, nil}, // it could be a read
	{one, `{"id":1,"name":"","__deleted":"true","__sequence":` + sequence + `}`, "delete [id=integer:1] at 0:950/950", nil},
	{one, `{"id":1,"__deleted":"private"}`, "!neither true nor false", nil},
	{one, wrapped(idField+","+dayField+`,{"field":"__op","type":"string"}`, `{"id":1,"day":0,"__op":"r"}`), "upsert [id=integer:1] id=integer:1 day=date:1970-01-01", nil},
	{wrapped(dayField, `{"day":0}`), `{"day":0}`, "upsert [day=date:1970-01-01] day=integer:0", nil},
	{one, `{"op":"d","before":"a","after":null,"id":1,"__v":2}`, "upsert [id=integer:1] op=text:d before=text:a after=null id=integer:1 __v=integer:2", nil},
	{one, `{"source":"web","id":1,"event_type":"delete"}`, "upsert [id=integer:1] source=text:web id=integer:1 event_type=text:delete", nil},
	{`{"id":1,"__dbz__x":"s"}`, one, "upsert [id=integer:1 __dbz__x=text:s] id=integer:1", nil},
}

func TestFlattened(t *testing.T) { play(t, newDecoder(Options{}), flattenedSteps) }

func TestFlattenedDocuments(t *testing.T) {
	play(t, newDecoder(Options{}), []step{
		{`{"id":"a"}`, `{"_id":"a"}`, "upsert [_id=text:a] _id=text:a", nil},
		{`{"id":"7"}`, "", "tombstone [_id=text:7]", nil},
	})
}

func TestOtherJSONIsNotTakenForARow(t *testing.T) {
	play(t, newDecoder(Options{}), []step{
		{one, `{"hello":"private"}`, "!add.fields", nil},
		{one, two, "!add.fields", nil},
		{"", one, "!add.fields", nil},
		{one, `{"before":null,"after":{"id":1},"source":{"lsn":1}}`, `!usable "op"`, nil},
		{one, `{"id":1,"before":null,"after":{"id":1},"source":{"lsn":1},"op":null}`, `!usable "op"`, nil},
		{one, `{"payload":{"id":1}}`, `!"op"`, nil},
		{one, `"private"`, "!not a change event", nil},
	})
}

func TestOwnFlattenedPrefix(t *testing.T) {
	d := NewFactory(config.Decoding{Placeholder: defaultPlaceholder, FlattenedPrefix: "cdc_"}).NewDecoder(Options{})
	play(t, d, []step{{one, `{"id":1,"name":"Ada","cdc_op":"u","cdc_file":"b.2","cdc_pos":5,"__deleted":"false"}`, ada + " at 2:5/0", nil}})
}

var textKeySteps = []step{
	{"1", "", "!which column", nil},
	{"Struct{id=1}", adaEvent, ada, nil},
	{"Struct{id=1}", "", "tombstone [id=integer:1]", nil},
	{"1", adaEvent, ada, nil},
	{`"1"`, `{"id":1,"name":"Ada"}`, ada, nil},
	{`{"schema":{"type":"int32"},"payload":1}`, adaEvent, ada, nil},
	{"2", "", "tombstone [id=integer:2]", nil},
	{"Ada", adaEvent, "!key option", nil},
	{"Struct{id=2}", `{"id":1}`, "!add.fields", nil},
	{"Struct{a=x,b=1,b=7}", `{"op":"c","after":{"a":"x,b=1","b":7}}`, "upsert [a=text:x,b=1 b=integer:7] a=text:x,b=1 b=integer:7", nil},
	{"Struct{a=x, y=,b=7}", "", "tombstone [a=text:x, y= b=integer:7]", nil},
	{"Struct{a=x,b=1,b=7}", "", "!JsonConverter", nil},
	{"Struct{a=007,__dbz__t=s}", `{"op":"d","before":{"a":"007"}}`, "delete [a=text:007 __dbz__t=text:s]", nil},
	{"Struct{a=[B@1f}", "", "!JsonConverter", nil},
	{"Struct{c=1}", string(typed(`"type":"int32","name":"io.debezium.time.Date"`, "1")), "upsert [c=date:1970-01-02] c=date:1970-01-02", nil},
	{"Struct{c=2}", "", "tombstone [c=date:1970-01-03]", nil},
	{"\xff\x01", adaEvent, "!key.converter", nil},
}

func TestTextKeys(t *testing.T) { play(t, newDecoder(Options{}), textKeySteps) }

func TestTombstonesAfterARestart(t *testing.T) {
	for column, s := range map[string]step{
		"n":   {"7", "", "tombstone [n=integer:7]", nil},
		"_id": {`{"id":"{\"$numberLong\": \"7\"}"}`, "", "tombstone [_id=integer:7]", nil},
	} {
		d := newDecoder(Options{})
		d.ExpectKey([]typing.Field{{Name: column, Type: typing.Type{Kind: typing.Int}}})
		play(t, d, []step{s})
	}
	play(t, newDecoder(Options{}), []step{{`{"id":"7"}`, "", "tombstone [_id=integer:7]", []string{"__debezium.context.connectorName: mongodb"}}})
}

func TestNamedKeyReplacesTheMessages(t *testing.T) {
	const byName = "upsert [name=text:Ada] id=integer:1 name=text:Ada"
	play(t, newDecoder(Options{Key: []string{"name"}}), []step{
		{one, adaEvent, byName, nil},
		{"\xff", adaEvent, byName, nil},
		{one, `{"op":"d","before":{"id":1,"name":"Bob"}}`, "delete [name=text:Bob]", nil},
		{one, `{"op":"d","before":{"id":1,"name":""}}`, "!REPLICA IDENTITY FULL", nil},
		{"Ada", `{"event_type":"upsert","post_image":{"n":1}}`, "upsert [name=text:Ada] n=integer:1", nil},
		{one, "", "!lacks the columns", nil},
		{`{"name":"Bob"}`, `{"op":"d"}`, "delete [name=text:Bob]", nil},
		{"", `{"id":1,"name":"Ada"}`, byName, nil},
		{`{"name":"Bob"}`, `{"id":1}`, "!not a flattened row", nil},
		{one, "", "!rewrite", nil},
		{"Bob", "", "tombstone [name=text:Bob]", nil},
		{"1", `{"id":1,"name":"Ada"}`, byName, nil},
		{"1", "", "!rewrite", nil},
		{"", `{"name":"Bob","__deleted":"true"}`, "delete [name=text:Bob]", nil},
		{"7", `{"op":"d","before":{"id":7,"name":"Bob"}}`, "delete [name=text:Bob]", nil},
		{"7", `{"op":"d","before":{"id":7,"name":""}}`, "!REPLICA IDENTITY FULL", nil},
	})
}

func mongoEvent(op, members string) string {
	return fmt.Sprintf(`{%s,"source":{"connector":"mongodb"},"op":%q}`, members, op)
}

func mongoInsert(document string) string { return mongoEvent("c", fmt.Sprintf(`"after":%q`, document)) }

var mongoSteps = []step{
	{`{"id":"{\"$oid\": \"65f0aaaaaaaaaaaaaaaaaaaa\"}"}`, mongoInsert(`{"_id": {"$oid": "65f0aaaaaaaaaaaaaaaaaaaa"}, "n": {"$numberLong": "9007199254740993"},` +
		`"d": {"$numberDecimal": "1.50"}, "f": {"$numberDouble": "-Infinity"}, "at": {"$date": 1000}, "old": {"$date": {"$numberLong": "-1"}},` +
		`"iso": {"$date": "2024-01-02T03:04:05.678Z"}, "b": {"$binary": "AQ==", "$type": "00"}, "c": {"$binary": {"base64": "Ag==", "subType": "00"}},` +
		`"in": {"": [{"$numberInt": "1"}, 2.0, {"$date": 0}, {}, null], "r": {"$regex": "a"}}}`),
		"upsert [_id=text:65f0aaaaaaaaaaaaaaaaaaaa] _id=text:65f0aaaaaaaaaaaaaaaaaaaa n=integer:9007199254740993 d=decimal:1.50 f=float:-Infinity " +
			"at=instant:1970-01-01T00:00:01Z old=instant:1969-12-31T23:59:59.999Z iso=instant:2024-01-02T03:04:05.678Z b=bytes:AQ== c=bytes:Ag== " +
			`in=json:{"":[1,2.0,"1970-01-01T00:00:00Z",{},null],"r":{"$regex":"a"}}`, nil},
	{`{"id":"12"}`, mongoInsert(`{"_id": 12}`), "upsert [_id=integer:12] _id=integer:12", nil},
	{`{"id":"\"12\""}`, mongoInsert(`{"_id": "12"}`), `upsert [_id=text:"12"] _id=text:"12"`, nil},
	{`{"id":"\"ada\""}`, mongoEvent("d", `"after":null`), "delete [_id=text:ada]", nil},
	{`Struct{id={"a": 1, "b": 2}}`, "", `tombstone [_id=text:{"a":1,"b":2}]`, nil},
	{`{"id":"1"}`, mongoEvent("u", `"after":null,"updateDescription":{"updatedFields":"{\"a\": 2}","removedFields":["b"],"truncatedArrays":null}`),
		"upsert [_id=integer:1] a=integer:2 b=null partial", nil},
	{`{"id":"1"}`, mongoEvent("u", `"updateDescription":{"updatedFields":"{\"a.b\": 2}"}`), "!capture.mode", nil},
	{`{"id":"1"}`, mongoEvent("u", `"updateDescription":{"truncatedArrays":[{"field":"a","size":0}]}`), "!capture.mode", nil},
	{`{"id":"1"}`, mongoEvent("u", `"after":null,"patch":"{}"`), "!capture.mode", nil},
	{`{"id":"1"}`, mongoInsert(`{"n": {"$numberLong": "private"}}`), "!extended JSON", nil},
}

func TestMongoDB(t *testing.T) { play(t, newDecoder(Options{}), mongoSteps) }

var phoenixSteps = []step{
	{one, `{"event_type":"upsert","pre_image":{},"change_image":{"A":1},"post_image":{"A":1,"B":2}}`, "upsert [id=integer:1] A=integer:1 B=integer:2", nil},
	{one, `{"event_type":"upsert","change_image":{"A":null}}`, "upsert [id=integer:1] A=null partial", nil},
	{one, `{"id":1,"PHOENIX_ROW_TIMESTAMP()":5,"CDC JSON":"{\"event_type\":\"upsert\",\"post_image\":{\"name\":\"Ada\"}}"}`, "upsert [id=integer:1] name=text:Ada id=integer:1", nil},
	{one, `{"event_type":"delete"}`, "delete [id=integer:1]", nil},
	{one, `{"id":1,"event_type":"ttl_delete","pre_image":{"A":1}}`, "delete [id=integer:1]", nil},
	{one, `{"event_type":"upsert","pre_image":{"A":1}}`, "!scope", nil},
	{one, `{"id":1,"CDC JSON":"private"}`, "!event_type", nil},
}

func TestPhoenix(t *testing.T) {
	play(t, newDecoder(Options{}), phoenixSteps)
	d := newDecoder(Options{Key: []string{"K"}})
	e, err := d.decode(nil, []byte(`{"K":1,"PHOENIX_ROW_TIMESTAMP":"1970-01-01 00:00:01.5","event_type":"delete"}`))
	if describe(e) != "delete [K=integer:1]" || e.CommitTime != 1_500_000 {
		t.Errorf("got %+v, %v", e, err)
	}
}

func cloudEvent(op, data string) string {
	return fmt.Sprintf(`{"id":"name:s;lsn:950","source":"/debezium/postgresql/s","specversion":"1.0","iodebeziumop":%q,`+
		`"iodebeziumconnector":"postgresql","iodebeziumlsn":"950","iodebeziumsequence":%s,"data":%s}`, op, sequence, data)
}

var cloudEventSteps = []step{
	{one, cloudEvent("c", `{"before":null,"after":{"id":1,"name":"Ada"}}`), ada + " at 0:950/950", nil},
	{one, cloudEvent("r", wrapped(`{"field":"after","type":"struct","fields":[`+dayField+`]}`, `{"after":{"day":0}}`)), "upsert [id=integer:1] day=date:1970-01-01 at 0:900/0", nil},
	{one, cloudEvent("d", `{"before":{"id":1},"after":null}`), "delete [id=integer:1] at 0:950/950", nil},
	{one, cloudEvent("c", one), "!append table", nil},
}

func TestCloudEvents(t *testing.T) { play(t, newDecoder(Options{}), cloudEventSteps) }

func typedDelete(before string) string {
	return wrapped(`{"field":"before","type":"struct","fields":[`+idField+`,{"field":"state","type":"string","default":"new"},{"field":"n","type":"int32"}]}`,
		`{"op":"d","before":`+before+`}`)
}

var appendSteps = []step{
	{`"7"`, `"{\"total\":5}"`, "upsert [] total=integer:5 message_key=text:7 id e1", []string{"id: e1"}},
	{"7", `{"total":5}`, "upsert [] total=integer:5 message_key=text:7 id e1", []string{`id: "e1"`}},
	{"", `{"schema":{"type":"string"},"payload":"{\"total\":5}"}`, "upsert [] total=integer:5", nil},
	{"\xff", "12", "upsert [] value=integer:12 message_key=bytes:/w==", nil},
	{"{", "some text", "upsert [] value=text:some text message_key=text:{", nil},
	{one, `[1]`, "upsert [] value=json:[1] id=integer:1", nil},
	{one, `{"id":2,"op":"add","__name":"x"}`, "upsert [] id=integer:2 op=text:add __name=text:x message_key_id=integer:1", nil},
	{"", `{"op":"login","source":{"lsn":"x"}}`, `upsert [] op=text:login source=json:{"lsn":"x"}`, nil},
	{"", `{"specversion":"1.0","id":"1","source":"/a"}`, "upsert [] specversion=text:1.0 id=text:1 source=text:/a id /a#1", nil},
	{"", adaEvent, "upsert [] id=integer:1 name=text:Ada", nil},
	{"", `{"op":"d","before":{"id":1,"n":0}}`, "upsert [] id=integer:1 n=integer:0", nil},
	{one, typedDelete(`{"id":1,"state":"new","n":0}`), "upsert [] id=integer:1", nil},
	{one, typedDelete(`{"id":1,"state":"paid","n":0}`), "upsert [] id=integer:1 state=text:paid n=integer:0", nil},
	{one, `{"op":"d","before":{"id":1,"state":"new"}}`, "upsert [] id=integer:1", nil},
	{one, `{"op":"d","before":{"id":1,"n":0},"source":{"connector":"mysql"}}`, "upsert [] id=integer:1 n=integer:0", nil},
	{one, "", "ignored", nil},
	{"", `{"ts_ms":1}`, "ignored", nil},
	{"", `{"total":`, "!JSON", nil},
}

func TestAppend(t *testing.T) { play(t, newDecoder(Options{Append: true}), appendSteps) }

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return `{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}` }
	wide := func(columns int) string {
		var all members
		for i := range columns {
			all = append(all, member{fmt.Sprint("c", i), []byte("1")})
		}
		return string(all.object())
	}
	insert := func(row string) string { return `{"op":"c","after":` + row + `}` }
	for _, c := range []struct {
		within, over string
	}{
		{insert(nested(maxDepth - 2)), insert(nested(maxDepth - 1))},
		{mongoInsert(nested(maxDepth - 1)), mongoInsert(nested(maxDepth))},
		{insert(wide(maxColumns)), insert(wide(maxColumns + 1))},
		{mongoInsert(wide(maxColumns)), mongoInsert(wide(maxColumns + 1))},
	} {
		d := newDecoder(Options{})
		if _, err := d.decode([]byte(`{"id":"1"}`), []byte(c.within)); err != nil {
			t.Errorf("%.60s: %v", c.within, err)
		}
		if _, err := d.decode([]byte(`{"id":"1"}`), []byte(c.over)); !errors.Is(err, ErrOverLimit) {
			t.Errorf("%.60s: got %v", c.over, err)
		}
	}
	if _, err := newDecoder(Options{}).decode(someKey, make([]byte, maxRecordBytes)); !errors.Is(err, ErrOverLimit) {
		t.Errorf("got %v", err)
	}
}
