package decode

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/typing"
)

// changeFrom is an envelope from a connector. Images are JSON, and more adds members to the source.
func changeFrom(connector, op, before, after string, more ...string) string {
	source := append([]string{fmt.Sprintf(`"connector":%q`, connector)}, more...)
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{%s},"op":%q}`, before, after, strings.Join(source, ","), op)
}

func withImages(columns, envelope string) string {
	image := `{"type":"struct","fields":[` + columns + `],"field":%q}`
	return wrapped(fmt.Sprintf(image, "before")+","+fmt.Sprintf(image, "after"), envelope)
}

func flaggedSchema(column, value string) string {
	return fmt.Sprintf(`{"field":%q,"type":"struct","name":%[1]q,"fields":[{"field":"value",%s},{"field":"set","type":"boolean"}]}`, column, value)
}

func flagged(value string) string { return `{"value":` + value + `,"set":true}` }

const (
	upsertOne   = "upsert [id=integer:1] id=integer:1 "
	flaggedOne  = `{"id":{"value":1,"set":true}}`
	dateType    = `"type":"int32","name":"io.debezium.time.Date"`
	decimalType = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
)

func TestPlaceholderInEveryBinaryMode(t *testing.T) {
	for setting, forms := range map[string][]string{
		defaultPlaceholder: {"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"},
		"???>>>":           {"???>>>", "Pz8/Pj4+", "Pz8_Pj4-", "3f3f3f3e3e3e"},
		"hex:ff2dfe":       {"\ufffd-\ufffd", "/y3+", "_y3-", "ff2dfe", "hex:ff2dfe", "aGV4OmZmMmRmZQ=="},
	} {
		for _, form := range forms {
			for value, want := range map[string]string{form: "c=unchanged", form + "0": "c=text:" + form + "0"} {
				for _, record := range [][]byte{typed(`"type":"string"`, `"`+value+`"`), []byte(`{"op":"u","after":{"c":"` + value + `"}}`)} {
					event, err := newTestDecoder(setting, nil).decode(someKey, record)
					if got := show(event.Row); got != want {
						t.Errorf("%s: %s gives %s, %v", setting, record, got, err)
					}
				}
			}
		}
	}
	event, err := newTestDecoder("hex:ff2dfe", nil).decode(someKey, typed(`"type":"bytes"`, `"/y3+"`))
	if got := show(event.Row); got != "c=unchanged" {
		t.Errorf("bytes give %s, %v", got, err)
	}
}

func TestDeleteHalfShowsThatPlaceholdersFollow(t *testing.T) {
	for body, want := range map[string]bool{defaultPlaceholder: true, "text": false} {
		half := step{key: one, value: changeFrom("mysql", "d", `{"id":1,"body":"`+body+`"}`, "null"), headers: []string{"__debezium.newkey: " + two}}
		event, err := newDecoder(Options{}).Decode(t.Context(), half.record())
		if err != nil || event.MayHavePlaceholders != want {
			t.Errorf("%s: got %t, %v", body, event.MayHavePlaceholders, err)
		}
	}
}

func TestYugabyteCells(t *testing.T) {
	row := `{"id":` + flagged("1") + `,"due":null,"price":` + flagged("null") + `}`
	const typedUpdate = upsertOne + "due=unchanged price=null"
	const update = typedUpdate + " partial"
	columns := flaggedSchema("id", `"type":"int32"`) + "," + flaggedSchema("due", dateType) + "," + flaggedSchema("price", decimalType)
	typedKey := wrapped(flaggedSchema("id", `"type":"int32"`), flaggedOne)
	full := `{"id":` + flagged("1") + `,"due":` + flagged("1") + `,"price":` + flagged(`"BNI="`) + `}`
	// The connector for logical replication calls itself postgresql.
	for _, connector := range []string{"yugabytedb", "postgresql"} {
		for _, s := range []step{
			{key: flaggedOne, value: changeFrom(connector, "u", "null", row), want: update},
			{key: flaggedOne, value: changeFrom(connector, "c", "null", row), want: update},
			{key: flaggedOne, value: changeFrom(connector, "r", "null", row), want: upsertOne + "due=null price=null"},
			{key: flaggedOne, value: changeFrom(connector, "u", "null", `{"id":`+flagged("1")+`,"n":{"value":0,"set":false}}`), want: upsertOne + "n=unchanged partial"},
			{key: flaggedOne, value: changeFrom(connector, "d", row, "null"), want: "delete [id=integer:1]"},
			{key: flaggedOne, want: "tombstone [id=integer:1]"},
			{key: typedKey, want: "tombstone [id=integer:1]"},
			{key: typedKey, value: withImages(columns, changeFrom(connector, "u", "null", row)), want: typedUpdate},
			{key: flaggedOne, value: withImages(columns, changeFrom(connector, "u", row, full)), want: upsertOne + "due=date:1970-01-02 price=decimal:12.34"},
			{key: flaggedOne, value: row, want: update},
			{key: typedKey, value: wrapped(columns+`,{"field":"__op","type":"string"}`, `{"__op":"u",`+row[1:]), want: typedUpdate},
			{key: flaggedOne, value: `{"specversion":"1.0","iodebeziumop":"u","iodebeziumconnector":"` + connector + `","data":{"after":` + row + `}}`, want: update},
		} {
			play(t, newDecoder(Options{}), []step{s})
		}
		play(t, newDecoder(Options{Key: []string{"id"}}), []step{
			{value: changeFrom(connector, "d", row, "null"), want: "delete [id=integer:1]"},
			{value: withImages(columns, changeFrom(connector, "d", row, "null")), want: "delete [id=integer:1]"},
			{value: changeFrom(connector, "u", `{"id":`+flagged("2")+`}`, row), want: "!changes key column"},
		})
		play(t, newDecoder(Options{Append: true}), []step{
			{key: flaggedOne, value: changeFrom(connector, "u", "null", row), want: "upsert [] id=integer:1 due=unchanged price=null partial"},
		})
	}
}

func TestYugabyteWithoutCells(t *testing.T) {
	const row = `{"id":1,"a":null,"b":null}`
	flat := `{"id":1,"a":null,"__op":"u","__connector":"yugabytedb"}`
	play(t, newDecoder(Options{}), []step{
		{key: one, value: changeFrom("yugabytedb", "c", "null", row), want: upsertOne + "a=null b=null"},
		{key: one, value: changeFrom("yugabytedb", "u", "null", row), want: "!remove the connector's transformations"},
		{key: one, value: changeFrom("yugabytedb", "u", `{"id":1,"a":5,"b":null}`, row), want: upsertOne + "a=null b=unchanged partial"},
		{key: one, value: `{"id":1,"a":2,"__op":"u","__connector":"yugabytedb"}`, want: upsertOne + "a=integer:2 partial"},
		{key: one, value: flat, want: "!absent_columns"},
	})
	play(t, newDecoder(Options{KeepAbsent: true}), []step{{key: one, value: flat, want: upsertOne + "a=null partial"}})
}

func TestScyllaCells(t *testing.T) {
	const columns = `{"field":"id","type":"int32"},{"field":"due","type":"struct","name":"s.ks.t.due.Cell","fields":[{"field":"value",` + dateType + `}]}`
	untouched := changeFrom("scylla", "u", "null", `{"id":1,"a":null}`)
	play(t, newDecoder(Options{}), []step{
		{key: one, value: untouched, want: "!cdc.output.format"},
		{key: one, value: changeFrom("scylla", "c", "null", `{"id":1,"a":null,"b":{"value":"x"},"c":{"value":null}}`), want: upsertOne + "a=unchanged b=text:x c=null partial"},
		{key: one, value: untouched, want: upsertOne + "a=unchanged partial"},
		{key: one, value: changeFrom("scylla", "d", `{"id":1,"a":null}`, "null"), want: "delete [id=integer:1]"},
		{key: `{"id":1,"ck":null}`, value: changeFrom("scylla", "u", "null", `{"id":1,"ck":null,"s":{"value":1}}`), want: "!static column"},
		{key: one, value: withImages(columns, changeFrom("scylla", "u", "null", `{"id":1,"due":{"value":1}}`)), want: upsertOne + "due=date:1970-01-02"},
		{key: one, value: wrapped(columns, `{"id":1,"due":null}`), want: upsertOne + "due=unchanged"},
	})
}

func TestScyllaWithoutCells(t *testing.T) {
	const row = `{"id":1,"a":null,"n":2,"udt":{"value":3}}`
	const values = `n=integer:2 udt=json:{"value":3}`
	play(t, newDecoder(Options{KeepAbsent: true}), []step{{key: one, value: changeFrom("scylla", "u", "null", row), want: "!cdc.output.format"}})
	play(t, newDecoder(Options{}), []step{
		// After ScyllaFlattenColumns, this is an insert of some columns into a row that may exist.
		{key: one, value: changeFrom("scylla", "c", "null", row), want: "!ScyllaFlattenColumns"},
		{key: one, value: changeFrom("scylla", "c", row, row), want: upsertOne + "a=unchanged " + values + " partial"},
		{key: one, value: changeFrom("scylla", "c", "null", `{"id":1,"n":2}`), want: upsertOne + "n=integer:2 partial"},
		{key: one, value: changeFrom("scylla", "u", row, row), want: upsertOne + "a=unchanged " + values + " partial"},
		{key: one, value: changeFrom("scylla", "u", `{"id":1,"a":"private"}`, row), want: "!cdc.output.format"},
		{key: one, value: `{"id":1,"a":null,"n":2,"__op":"c","__connector":"scylla"}`, want: "!ScyllaExtractNewRecordState"},
	})
}

func TestUpdatesOfCollections(t *testing.T) {
	const (
		refused = "!a part of the collection"
		whole   = upsertOne + `tags=json:["private"] partial`
		tags    = `["private"]`
		delta   = `{"mode":"MODIFY","elements":{"private":true}}`
		columns = `{"field":"id","type":"int32"},{"field":"tags","type":"struct","name":"s.ks.t.tags.Cell",` +
			`"fields":[{"field":"value","type":"array","items":{"type":"string"}}]}`
	)
	row := func(value string) string { return `{"id":1,"tags":` + value + `}` }
	inCell := func(value string) string { return row(`{"value":` + value + `}`) }
	flattened := func(connector, op string) string {
		return fmt.Sprintf(`{"id":1,"tags":%s,"__op":%q,"__connector":%q}`, tags, op, connector)
	}
	const listKey = `{"id":[1]}`
	for _, s := range []step{
		{key: one, value: changeFrom("scylla", "u", "null", inCell(tags)), want: refused},
		{key: one, value: changeFrom("scylla", "u", "null", inCell(delta)), want: refused},
		{key: one, value: withImages(columns, changeFrom("scylla", "u", "null", inCell(tags))), want: refused},
		{key: one, value: wrapped(columns, inCell(tags)), want: refused},
		{key: one, value: changeFrom("scylla", "u", "null", row(delta)), want: refused},
		{key: one, value: flattened("scylla", "u"), want: refused},
		{key: one, value: flattened("cassandra", "u"), want: refused},
		{key: one, value: changeFrom("cassandra", "u", "null", row(tags)), want: refused},

		{key: one, value: changeFrom("scylla", "u", "null", row(tags)), want: whole},
		{key: one, value: changeFrom("scylla", "c", "null", inCell(tags)), want: whole},
		{key: one, value: flattened("scylla", "c"), want: whole},
		{key: one, value: flattened("spanner", "u"), want: whole},
		{key: one, value: changeFrom("scylla", "u", "null", inCell("null")), want: upsertOne + "tags=null partial"},
		{key: one, value: changeFrom("scylla", "d", inCell(tags), "null"), want: "delete [id=integer:1]"},
		{key: listKey, value: changeFrom("scylla", "u", "null", `{"id":[1],"n":{"value":2}}`), want: "upsert [id=json:[1]] id=json:[1] n=integer:2 partial"},
		{key: flaggedOne, value: changeFrom("yugabytedb", "u", "null", `{"id":`+flagged("1")+`,"tags":`+flagged(tags)+`}`), want: whole},
	} {
		play(t, newDecoder(Options{}), []step{s})
	}
}

func TestCassandraCells(t *testing.T) {
	cell := func(value string) string { return `{"value":` + value + `,"deletion_ts":null,"set":true}` }
	event := func(op, a string) string {
		return changeFrom("cassandra", op, "null", `{"id":`+cell("1")+`,"a":`+a+`,"b":null,"_range_start":null,"_range_end":null}`)
	}
	play(t, newDecoder(Options{}), []step{
		{key: one, value: event("i", cell("[1]")), want: upsertOne + "a=json:[1] b=unchanged partial"},
		{key: one, value: event("u", cell("null")), want: upsertOne + "a=null b=unchanged partial"},
		{key: one, value: event("u", cell("[2]")), want: "!a part of the collection"},
		{key: one, value: event("d", cell("null")), want: "delete [id=integer:1]"},
		{key: `{"id":1,"ck":null}`, value: event("d", cell("null")), want: "!whole partition"},
		{key: one, value: event("r", "null"), want: "!deletes a range"},
		{key: one, value: event("t", "null"), want: "!deletes a range"},
		{key: one, value: changeFrom("mysql", "i", "null", one), want: `!"op" is none of`},
	})
	play(t, newDecoder(Options{Append: true}), []step{{key: one, value: event("i", cell("2")), want: "upsert [] id=integer:1 a=integer:2 b=unchanged partial"}})
}

func TestSpannerByCaptureType(t *testing.T) {
	const row = `{"id":1,"a":null,"b":null}`
	const whole = upsertOne + "a=null b=null"
	event := func(op, before, captureType string) string {
		return changeFrom("spanner", op, before, row, `"value_capture_type":"`+captureType+`"`)
	}
	named := []string{connectorHeader + ": spanner"}
	play(t, newDecoder(Options{}), []step{
		{key: one, value: event("u", `{"id":1,"a":5,"b":null}`, "OLD_AND_NEW_VALUES"), want: upsertOne + "a=null b=unchanged partial"},
		{key: one, value: event("u", row, "NEW_VALUES"), want: "!value_capture_type to NEW_ROW"},
		{key: one, value: event("c", "null", "NEW_VALUES"), want: whole},
		{key: one, value: event("u", row, "NEW_ROW"), want: whole},
		{key: one, value: event("u", row, "NEW_ROW_AND_OLD_VALUES"), want: whole},
		{key: one, value: row, headers: named, want: "!add.fields"},
		{key: one, value: `{"__source_value_capture_type":"NEW_ROW",` + row[1:], headers: named, want: whole},
	})
}

func TestStructsThatLookLikeCellsStay(t *testing.T) {
	const columns = `{"field":"id","type":"int32"},{"field":"a","type":"struct","name":"shop.Cell","fields":[{"field":"value","type":"int32"}]}`
	play(t, newDecoder(Options{}), []step{
		{key: one, value: `{"a":` + flagged("2") + `,"__op":"u"}`, want: "upsert [id=integer:1] a=json:" + flagged("2")},
		{key: one, value: changeFrom("postgresql", "u", "null", `{"id":1,"a":{"value":2},"b":null}`), want: upsertOne + `a=json:{"value":2} b=null`},
		{key: one, value: changeFrom("postgresql", "u", "null", `{"a":`+flagged("2")+`,"id":1}`), want: "upsert [id=integer:1] a=json:" + flagged("2") + " id=integer:1"},
		{key: one, value: withImages(columns, changeFrom("mysql", "u", "null", `{"id":1,"a":null}`)), want: upsertOne + "a=null"},
		{key: one, value: withImages(`{"field":"id","type":"int32"},`+flaggedSchema("a", `"type":"int32"`), changeFrom("mysql", "u", "null", `{"id":1,"a":null}`)), want: upsertOne + "a=null"},
	})
}

func TestTableThatHoldsCellsKeepsThem(t *testing.T) {
	const key = `[id=json:{"value":1,"set":true}]`
	asJSON := typing.Type{Kind: typing.JSON}
	d := newDecoder(Options{})
	d.ExpectColumns([]typing.Field{{Name: "id", Type: asJSON}, {Name: "a", Type: asJSON}})
	play(t, d, []step{
		{key: flaggedOne, want: "tombstone " + key},
		{key: flaggedOne, value: changeFrom("yugabytedb", "u", "null", `{"id":`+flagged("1")+`,"a":null}`), want: "upsert " + key + " id=json:" + flagged("1") + " a=unchanged partial"},
	})
	d.RestoreTopicFacts(unwrappedCells)
	play(t, d, []step{{key: flaggedOne, want: "tombstone [id=integer:1]"}})
}

func TestTableShowsWhetherItHoldsCells(t *testing.T) {
	const (
		held      = `[id=json:{"value":"k","set":true}]`
		unwrapped = "[id=text:k]"
	)
	key := `{"id":` + flagged(`"k"`) + `}`
	update := changeFrom("yugabytedb", "u", "null", `{"id":`+flagged(`"k"`)+`,"a":null}`)
	for name, c := range map[string]struct {
		id, a  typing.Kind
		masked bool
		want   string
	}{
		"plain rows with a JSON column": {id: typing.String, a: typing.JSON, want: unwrapped},
		"cells with a column made text": {id: typing.JSON, a: typing.String, want: held},
		"cells that are all masked":     {id: typing.String, a: typing.String, masked: true, want: held},
	} {
		columns := []typing.Field{{Name: "id", Type: typing.Type{Kind: c.id}}, {Name: "a", Type: typing.Type{Kind: c.a}}}
		for _, s := range []step{{key: key}, {key: key, value: update}} {
			d := newDecoder(Options{Hidden: func(string) bool { return c.masked }})
			d.ExpectColumns(columns)
			d.ExpectKey(columns[:1])
			event, err := d.Decode(t.Context(), s.record())
			if got := describe(event); !strings.Contains(got, c.want) {
				t.Errorf("%s: got %s, %v", name, got, err)
			}
		}
	}
}

func TestHiddenMessageKeyLeavesStoredCellsAlone(t *testing.T) {
	const code = `code=json:{"value":2,"set":true}`
	columns := []typing.Field{{Name: "code", Type: typing.Type{Kind: typing.JSON}}}
	d := newDecoder(Options{Key: []string{"code"}, Hidden: func(column string) bool { return column == "id" }})
	d.ExpectColumns(columns)
	d.ExpectKey(columns)
	update := step{
		key:   flaggedOne,
		value: changeFrom("yugabytedb", "u", "null", `{"id":`+flagged("1")+`,"code":`+flagged("2")+`}`),
		want:  "upsert [" + code + "] id=json:" + flagged("1") + " " + code + " partial",
	}
	play(t, d, []step{update, update})
}

func TestScyllaCellsAfterPlainRows(t *testing.T) {
	d := newDecoder(Options{})
	d.ExpectColumns([]typing.Field{{Name: "note", Type: typing.Type{Kind: typing.String}}, {Name: "tags", Type: typing.Type{Kind: typing.JSON}}})
	update := changeFrom("scylla", "u", "null", `{"id":1,"note":{"value":"x"},"tags":null}`)
	play(t, d, []step{{key: one, value: update, want: upsertOne + "note=text:x tags=unchanged partial"}})
}

func TestCellsAndPlaceholdersInAvro(t *testing.T) {
	const cell = `{"name":%q,"type":["null",{"type":"record","name":"Cell","namespace":"s.ks.t.%[1]s","fields":[{"name":"value","type":["null","int"]}]}]}`
	envelope := func(columns string) string {
		return `{"type":"record","name":"Envelope","fields":[{"name":"op","type":"string"},` +
			`{"name":"after","type":{"type":"record","name":"Value","fields":[{"name":"id","type":"int"},` + columns + `]}},` +
			`{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"connector","type":"string"}]}}]}`
	}
	for _, c := range []struct{ connector, columns, values, want string }{
		{"scylla", fmt.Sprintf(cell, "a") + "," + fmt.Sprintf(cell, "b"), `"a":null,"b":{"s.ks.t.b.Cell":{"value":{"int":2}}}`, "a=unchanged b=integer:2 partial"},
		{"mysql", `{"name":"a","type":"string"},{"name":"b","type":["null","int"]}`,
			`"b":null,"a":"` + base64.URLEncoding.EncodeToString([]byte(defaultPlaceholder)) + `"`, "a=unchanged b=null partial"},
	} {
		codec, err := goavro.NewCodec(envelope(c.columns))
		if err != nil {
			t.Fatal(err)
		}
		native, _, err := codec.NativeFromTextual(fmt.Appendf(nil, `{"op":"u","after":{"id":1,%s},"source":{"connector":%q}}`, c.values, c.connector))
		if err != nil {
			t.Fatal(err)
		}
		value, err := codec.BinaryFromNative([]byte{0, 0, 0, 0, 0, 0, 0, 3, 0xe8}, native) // schema 1000
		if err != nil {
			t.Fatal(err)
		}
		event, err := javaFactory(t, envelope(c.columns)).NewDecoder(Options{KeepAbsent: true}).Decode(t.Context(), &kgo.Record{Key: someKey, Value: value})
		if got := describe(event); got != upsertOne+c.want {
			t.Errorf("%s: got %s, %v", c.connector, got, err)
		}
	}
}

func TestKeepAbsent(t *testing.T) {
	const columns = `{"field":"id","type":"int32"},{"field":"a","type":"int32"},{"field":"b","type":"int32"}`
	play(t, newDecoder(Options{KeepAbsent: true}), []step{
		{key: one, value: `{"id":1,"a":null,"__op":"u"}`, want: upsertOne + "a=null partial"},
		{key: one, value: `{"id":1,"a":2}`, want: upsertOne + "a=integer:2 partial"},
		{key: one, value: withImages(columns, changeFrom("mysql", "u", "null", `{"id":1,"a":null}`)), want: upsertOne + "a=null b=unchanged partial"},
		{key: one, value: `{"id":1,"a":2,"__op":"r"}`, want: upsertOne + "a=integer:2"},
		{key: one, value: `{"id":1,"a":2,"__op":"c"}`, headers: []string{"__debezium.oldkey: " + two}, want: upsertOne + "a=integer:2 was id=integer:2"},
		{key: one, value: `{"id":1,"__op":"d"}`, want: "delete [id=integer:1]"},
	})
	play(t, newDecoder(Options{KeepAbsent: true, Append: true}), []step{{value: `{"page":"/"}`, want: "upsert [] page=text:/"}})
}
