package decode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/typing"
)

const defaultPlaceholder = "__debezium_unavailable_value"

func show(t Tuple) string {
	var cells []string
	for i, v := range t.Values {
		text := v.Kind().String() + ":" + v.Text()
		if v.IsUnchanged() {
			text = "unchanged"
		} else if !v.IsSet() {
			text = "null"
		}
		cells = append(cells, t.Shape.Fields[i].Name+"="+text)
	}
	return strings.Join(cells, " ")
}

// typed is an insert whose one column, c, has the given schema members and value.
func typed(schema, value string) []byte {
	return fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"c",%s}]}]},`+
		`"payload":{"after":{"c":%s},"op":"c"}}`, schema, value)
}

var someKey = []byte(`{"id":1}`)

func TestTypedValues(t *testing.T) {
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	for _, c := range []struct{ schema, value, want string }{
		{`"type":"int64"`, `9007199254740993`, "integer:9007199254740993"},
		{`"type":"int64"`, `1.5`, "error"},
		{`"type":"int32"`, `"a private value"`, "error"},
		{`"type":"int32","default":7`, `null`, "null"},
		{`"type":"double"`, `"-Infinity"`, "float:-Infinity"},
		{`"type":"double"`, `"a private value"`, "error"},
		{`"type":"string"`, `"\ud83d\ude00\u0000"`, "text:😀\x00"},
		{`"type":"string"`, `7`, "error"},
		{`"type":"string","name":"com.example.Unheard"`, `"x"`, "text:x"},
		{`"type":"bytes"`, `""`, "bytes:"},
		{`"type":"uint128"`, `1`, "error"},
		{decimal, `"/w=="`, "decimal:-0.01"},
		{decimal, `"AIAAAAAAAAAA"`, "decimal:92233720368547758.08"},
		{decimal, `12.30`, "decimal:12.30"},
		{decimal, `""`, "error"},
		{`"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`, `{"value":"AQ=="}`, "error"},
		{`"type":"int64","name":"io.debezium.time.Timestamp"`, `-1`, "timestamp:1969-12-31T23:59:59.999"},
		{`"type":"int64","name":"io.debezium.time.Timestamp"`, `9223372036854775807`, "timestamp:infinity"},
		{`"type":"int64","name":"io.debezium.time.NanoTimestamp"`, `1000`, "timestamp:1970-01-01T00:00:00.000001"},
		{`"type":"int64","name":"io.debezium.time.NanoTimestamp"`, `1001`, "text:1970-01-01T00:00:00.000001001"},
		{`"type":"array","items":{` + decimal + `}`, `["AQ==", null]`, "json:[0.01,null]"},
		{`"type":"array","items":{"type":"int32","name":"io.debezium.time.Date"}`, `[1]`, `json:["1970-01-02"]`},
		{`"type":"array","items":{"type":"string","name":"io.debezium.data.Json"}`, `["{\"a\":1}"]`, `json:[{"a":1}]`},
		{`"type":"struct","fields":[{"field":"x","type":"double"},{"field":"wkb","type":"bytes"}]`, `{"wkb":"AQ==","x":1.5}`, `json:{"x":1.5,"wkb":"AQ=="}`},
		{`"type":"string","name":"io.debezium.data.Json"`, `"{\"__debezium_unavailable_value\": \"__debezium_unavailable_value\"}"`, "unchanged"},
		{`"type":"map"`, `{"__debezium_unavailable_value":"__debezium_unavailable_value"}`, "unchanged"},
		{`"type":"array","items":{"type":"bytes"}`, `[ "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==" ]`, "unchanged"},
		{`"type":"string"`, `"see __debezium_unavailable_value"`, "text:see __debezium_unavailable_value"},
	} {
		event, err := newTestDecoder(defaultPlaceholder, nil).decode(someKey, typed(c.schema, c.value))
		got := strings.TrimPrefix(show(event.Row), "c=")
		if err != nil {
			if got = "error"; strings.Contains(err.Error(), "private") || !strings.Contains(err.Error(), `"c"`) {
				t.Errorf("the error must name the column and not the value: %v", err)
			}
		}
		if got != c.want {
			t.Errorf("%s %s: got %q (%v), want %q", c.schema, c.value, got, err, c.want)
		}
	}
}

func TestDecimalKeepsItsScaleWithoutAPrecision(t *testing.T) {
	event, err := newTestDecoder(defaultPlaceholder, nil).decode(someKey, typed(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`, "null"))
	if err != nil {
		t.Fatal(err)
	}
	if got := event.Row.Shape.Fields[0].Type.String(); got != "decimal(38,2)" {
		t.Errorf("the column is %s", got)
	}
}

func TestOwnPlaceholder(t *testing.T) {
	for _, setting := range []string{"n/a", "hex:6e2f61"} {
		event, err := newTestDecoder(setting, nil).decode(someKey, []byte(`{"op":"u","after":{"a":"n/a","b":"__debezium_unavailable_value"}}`))
		if got, want := show(event.Row), "a=unchanged b=text:"+defaultPlaceholder; got != want {
			t.Errorf("%s: got %s, %v", setting, got, err)
		}
	}
}

func TestPostgresPositions(t *testing.T) {
	for _, c := range []struct {
		op, source string
		a, b       uint64
		loose      bool
	}{
		{"u", `{"lsn":950,"sequence":"[\"900\",\"950\"]"}`, 950, 950, false},
		{"c", `{"lsn":944,"sequence":"[\"1120\",\"944\"]"}`, 1120, 944, false},
		{"u", `{"lsn":472,"sequence":"[null,\"472\"]"}`, 472, 472, false},
		{"u", `{"lsn":18446744073709551615}`, 1<<64 - 1, 1<<64 - 1, false},
		{"r", `{"lsn":null,"sequence":"[\"900\",null]"}`, 900, 0, false},
		{"r", `{"lsn":656,"sequence":"[null,\"656\"]"}`, 656, 0, true},
		{"u", `{"lsn":-1,"sequence":""}`, 0, 0, true},
		{"u", `null`, 0, 0, true},
	} {
		event, err := newTestDecoder(defaultPlaceholder, nil).decode(someKey, fmt.Appendf(nil, `{"after":{"id":1},"op":%q,"source":%s}`, c.op, c.source))
		if err != nil || event.Position != (cdc.Position{A: c.a, B: c.b}) || event.Loose != c.loose {
			t.Errorf("%s %s: got %s, loose %t, %v", c.op, c.source, event.Position, event.Loose, err)
		}
	}
}

func TestMalformedRecords(t *testing.T) {
	whole := string(typed(`"type":"int32"`, "1"))
	decoder := newTestDecoder(defaultPlaceholder, nil)
	if _, err := decoder.decode(someKey, []byte(whole)); err != nil {
		t.Fatal(err)
	}
	for _, value := range []string{
		"", " ", "[]", "{}", `{"op":"c"}`, `{"op":"c","after":7}`, `{"op":"c","after":{"a":1,"a":2}}`, "{\"op\":\"c\",\"after\":{\"a\":\"\xff\"}}",
		`{"op":"c","after":{"a":1e999999999}}`, `{"op":"c","after":{"a":1},"source":{"lsn":"0/16B3748"}}`, `{"op":"c","after":{"a":1}} x`,
		`{"op":"c","after":{"a":1}}{`, `{"op":"c","after":{"a":1},}`, `{"op":"c","after":{"a":` + strings.Repeat("[", 100_000),
		whole + "\v", "\u00a0" + whole, whole[:len(whole)-1] + "\f}", strings.Replace(whole, `"int32"`, "\"int32\",\"doc\":\"\xff\"", 1),
		`{"op":"c","after":{"a":1},"before":{"a":01}}`, `{"op":"c","after":{"a":1},"source":{"db":"\x"}}`, "{\"op\":\"c\",\"after\":{\"a\":1},\"transaction\":\"\xff\"}",
		"{\"payload\":\"\xff\"," + whole[1:], "{\"schema\":{\"\xff\":1}," + whole[1:],
		whole[:len(whole)-1], whole + "}", strings.Replace(whole, `{"c":1}`, `{"c":1,"extra":2}`, 1),
		whole[:strings.Index(whole, `"payload":`)] + `"payload":}`,
	} {
		if event, err := decoder.decode(someKey, []byte(value)); err == nil {
			t.Errorf("%.80q was decoded as %+v", value, event)
		}
	}
}

func TestErrorsQuoteNoByteOfAMalformedRecord(t *testing.T) {
	const insert = `{"op":"c","before":{"b":[1.5e3,true]},"after":{"a":"\u0041","n":null},"source":{"lsn":1}}`
	for at := range len(insert) {
		if _, err := newTestDecoder(defaultPlaceholder, nil).decode(someKey, []byte(insert[:at]+"~"+insert[at+1:])); err != nil {
			if text := regexp.MustCompile(`"[^"]*": `).ReplaceAllString(err.Error(), ""); strings.Contains(text, "~") || strings.Contains(text, "126") {
				t.Errorf("beyond the members' names: %v", err)
			}
		}
	}
}

func TestKeys(t *testing.T) {
	const insert, deletion = `{"op":"c","after":{"a":1,"b":2}}`, `{"op":"d","before":{"a":3,"b":4}}`
	for _, c := range []struct {
		key, value string
		named      []string
		want       string
	}{
		{`{"schema":"public","payload":1}`, insert, nil, "schema=text:public payload=integer:1"},
		{`{"payload":{"id":1},"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]}}`, insert, nil, "id=integer:1"},
		{`{"schema":null,"payload":{"id":1}}`, insert, nil, "id=integer:1"},
		{`{"c":1}`, string(typed(`"type":"int32","name":"io.debezium.time.Date"`, "1")), nil, "c=date:1970-01-02"},
		{``, insert, []string{"b", "a"}, "b=integer:2 a=integer:1"},
		{``, deletion, []string{"b"}, "b=integer:4"},
		{``, insert, []string{"c"}, "no key"},
		{``, `{"op":"d"}`, []string{"a"}, "no key"},
		{`{"schema":null,"payload":null}`, insert, nil, "no key"},
		{``, `{"op":"u","before":{"a":1,"b":3},"after":{"a":1,"b":2}}`, []string{"a"}, "a=integer:1"},
		{``, `{"op":"u","before":{"a":1,"b":3},"after":{"a":1,"b":2}}`, []string{"b"}, "unsupported"},
		{`{}`, insert, nil, "no key"},
	} {
		event, err := newTestDecoder(defaultPlaceholder, c.named).decode([]byte(c.key), []byte(c.value))
		got := show(event.Key)
		if errors.Is(err, ErrNoKey) {
			got = "no key"
		} else if errors.Is(err, ErrUnsupported) {
			got = "unsupported"
		}
		if got != c.want {
			t.Errorf("%s with %s: got %q (%v), want %q", c.key, c.value, got, err, c.want)
		}
	}
}

func TestSchemaIsCompiledOnce(t *testing.T) {
	decoder := newTestDecoder(defaultPlaceholder, nil)
	compile, compiled := decoder.valueSchemas.compile, 0
	decoder.valueSchemas.compile = func(s []byte) (*layout, error) { compiled++; return compile(s) }
	messages := [][]byte{typed(`"type":"int32"`, "1"), typed(`"type":"string"`, `"a"`)}
	key := []byte(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":1}}`)
	allocations := testing.AllocsPerRun(100, func() {
		for i, want := range []typing.Kind{typing.Int, typing.String} {
			if event, err := decoder.decode(key, messages[i]); err != nil || event.Row.Values[0].Kind() != want {
				t.Fatalf("got %+v, %v", event, err)
			}
		}
	})
	if compiled != 2 || allocations > 4 {
		t.Errorf("two schemas were compiled %d times, and two events take %v allocations", compiled, allocations)
	}
}

// FuzzDecode checks that nothing panics, that only valid JSON is accepted, and that recognising a
// schema by its bytes gives what parsing it does.
func FuzzDecode(f *testing.F) {
	files, err := filepath.Glob("testdata/postgres/*.jsonl")
	if err != nil || len(files) == 0 {
		f.Fatal("no captures: ", err)
	}
	for _, file := range files {
		capture, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for line := range bytes.Lines(capture) {
			var record struct{ Key, Payload string }
			if err := json.Unmarshal(line, &record); err != nil {
				f.Fatal(err)
			}
			f.Add([]byte(record.Key), []byte(record.Payload))
		}
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		decoder := newTestDecoder(defaultPlaceholder, nil)
		first, firstErr := decoder.decode(key, value)
		second, secondErr := decoder.decode(key, value)
		if (firstErr == nil) != (secondErr == nil) || show(first.Row) != show(second.Row) || show(first.Key) != show(second.Key) {
			t.Fatalf("first %+v, %v; then %+v, %v", first, firstErr, second, secondErr)
		}
		if firstErr == nil && value != nil && (!json.Valid(value) || !utf8.Valid(value)) {
			t.Fatal("invalid JSON was accepted")
		}
	})
}

func newTestDecoder(placeholder string, key []string) *Decoder {
	return NewFactory(config.Decoding{Placeholder: placeholder}).NewDecoder(Options{Key: key})
}

func (d *Decoder) decode(key, value []byte) (Event, error) {
	return d.Decode(context.Background(), &kgo.Record{Key: key, Value: value})
}
