package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
)

const list = `{"type":"record","name":"a.List","fields":[{"name":"next","type":["null","List"]}]}`

var values = []struct{ schema, encoded, want string }{
	{`"long"`, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "-9223372036854775808"},
	{`"float"`, "\xcd\xcc\xcc\x3d", "0.1"},
	{`"double"`, "\x00\x00\x00\x00\x00\x00\xf0\xff", `"-Infinity"`},
	{`{"type":"fixed","name":"F","size":2}`, "\x00\xff", `"AP8="`},
	{`{"type":"enum","name":"E","symbols":["A","B"]}`, "\x02", `"B"`},
	{`{"type":"enum","name":"E","symbols":["A","B"]}`, "\x04", "error"},
	{`{"type":"array","items":"int"}`, "\x03\x04\x02\x04\x02\x06\x00", "[1,2,3]"},
	{`{"type":"map","values":"boolean"}`, "\x02\x02\"\x01\x00", `{"\"":true}`},
	{`["null","int","string"]`, "\x04\x02a", `"\"a\""`},
	{`["null","int","string"]`, "\x00", "null"},
	{`["null","int"]`, "\x01", "error"},
	{list, "\x02\x02\x00", `{"next":"{\"next\":{\"next\":null}}"}`},
	{`"string"`, "\x7eprivate", "error"},
	// goavro would lose the order and refuse the repeated key.
	{`{"type":"map","values":"int"}`, "\x06\x02z\x02\x02a\x04\x02z\x06\x00", `{"z":1,"a":2,"z":3}`},
	// goavro would cut these numbers short. The last is only padded.
	{`"int"`, "\x80\x80\x80\x80\x20", "4294967296"},
	{`"long"`, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", "error"},
	{`["null","long"]`, "\x02\x82\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", "error"},
	{`["null","long"]`, "\x02\x82\x00", "1"},
	{`"bytes"`, "\x82\x80\x80\x80\x80\x80\x80\x80\x80\x02a", "error"},
	// These only look like such numbers.
	{`["null","string"]`, "\x02\x18Привет", `"Привет"`},
	{`{"type":"fixed","name":"F","size":12}`, "Привет", `"0J/RgNC40LLQtdGC"`},
	// goavro would convert this, and refuses the schemas after it.
	{`{"type":"long","logicalType":"timestamp-millis"}`, "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01", "9223372036854775807"},
	{`{"type":"fixed","name":"F","size":0}`, "", `""`},
	{`{"type":"enum","name":"E","symbols":["a b"]}`, "\x00", `"a b"`},
	{`["null","null","int"]`, "\x04\x02", "1"},
	{`["null",["int","null"]]`, "\x02\x00\x02", "1"},
	{`["null",[]]`, "\x00", "null"},
	// goavro refuses both the name and the default.
	{`{"type":"record","name":"my-db.Value","fields":[{"name":"a b","default":"\u0001","type":[` +
		`{"type":"bytes","logicalType":"decimal","precision":2,"scale":-1},"null"]}]}`, "\x00\x02\x01", `{"a b":"AQ=="}`},
	{`{"type":"array","items":{"type":"record","name":"E","connect.internal.type":"MapEntry","fields":[` +
		`{"name":"key","type":["null","string"]},{"name":"value","type":"int"}]}}`, "\x02\x02\x02k\x02\x00", `{"k":1}`},
}

func writeAll([]string, Type) int { return Write }

// transcode reads with goavro, and checks that a plan gives the same.
func transcode(t *testing.T, schema, encoded string) (string, error) {
	t.Helper()
	s, err := Parse(schema, nil)
	if err != nil {
		t.Fatal(err)
	}
	text, err := s.AppendJSON(nil, []byte(encoded))
	fast, _, fastErr := s.Plan(writeAll).Append(nil, nil, []byte(encoded))
	if (err == nil) != (fastErr == nil) || err == nil && string(fast) != string(text) {
		t.Fatalf("%s %q\ngoavro gives %.200s, %v\na plan gives %.200s, %v", schema, encoded, text, err, fast, fastErr)
	}
	return string(text), err
}

func TestValues(t *testing.T) {
	for _, c := range values {
		got, err := transcode(t, c.schema, c.encoded)
		if err != nil && !strings.Contains(err.Error(), "private") {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%s %q: got %s (%v), want %s", c.schema, c.encoded, got, err, c.want)
		}
	}
}

func TestFewBytesCannotClaimMuch(t *testing.T) {
	const million, billion = "\x80\x89\x7a", "\x80\xa8\xd6\xb9\x07"
	// Memory stands in for time, which a busy machine would blur. These are bytes allocated in all, not at once.
	const little, upToTheLimit = 1 << 20, 256 << 20
	arrayOf := func(items string) string { return `{"type":"array","items":` + items + `}` }
	inRecord := func(field string) string {
		return `{"type":"record","name":"R","fields":[{"name":"r","type":` + field + `}]}`
	}
	for _, c := range []struct {
		schema, encoded string
		want            error
		memory          uint64
	}{
		{arrayOf(`"null"`), billion, ErrTooLarge, little},
		{inRecord(`["null",` + arrayOf(`"long"`) + `]`), "\x02" + billion, ErrTooLarge, little},
		{`{"type":"map","values":"null"}`, billion, ErrTooLarge, little},
		{arrayOf(`"long"`), million + "\x02", errMismatch, little},
		{`{"type":"map","values":"long"}`, million, errMismatch, little},
		{`"bytes"`, billion, errMismatch, little},
		{arrayOf(`"null"`), strings.Repeat(million, 1000), ErrTooLarge, upToTheLimit},
		{arrayOf(`{"type":"record","name":"E","fields":[]}`), strings.Repeat(million, 1000), ErrTooLarge, upToTheLimit},
		{arrayOf(arrayOf(`"null"`)), million + strings.Repeat(million+"\x00", 10), ErrTooLarge, upToTheLimit},
		{list, strings.Repeat("\x02", MaxDepth) + "\x00", ErrTooLarge, little},
		{list, strings.Repeat("\x02", MaxDepth-1) + "\x00", nil, little},
		{doubling(16), "", nil, upToTheLimit},
		{inRecord(`"R"`), "", ErrTooLarge, little},
		{inRecord(arrayOf(`"R"`)), strings.Repeat("\x02", MaxDepth), ErrTooLarge, little},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := transcode(t, c.schema, c.encoded)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || allocated > c.memory {
			t.Errorf("%.100s %.20q: got %v after allocating %d bytes, want %v", c.schema, c.encoded, err, allocated, c.want)
		}
	}
}

// doubling returns a short schema whose types double at each level.
func doubling(levels int) string {
	schema := `{"type":"record","name":"R0","fields":[]}`
	for i := range levels {
		schema = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i+1, schema, i)
	}
	return schema
}

func TestUnusableSchemas(t *testing.T) {
	for _, schema := range []string{doubling(40), `"Missing"`, `{"type":"record","name":"R"}`, `{"type":"fixed","size":-1}`, `{"type":"array"}`, `syntax = "proto3";`} {
		if _, err := Parse(schema, nil); err == nil {
			t.Errorf("%.80s was accepted", schema)
		}
	}
}

// FuzzAgainstGoavro checks that plans accept the same values as goavro, and give the same JSON.
func FuzzAgainstGoavro(f *testing.F) {
	for _, c := range values {
		f.Add(c.schema, []byte(c.encoded))
	}
	f.Fuzz(func(t *testing.T, schema string, encoded []byte) {
		s, err := Parse(schema, nil)
		if err != nil {
			return
		}
		text, err := transcode(t, schema, string(encoded))
		if err == nil && !json.Valid([]byte(text)) {
			t.Fatalf("%q is not JSON", text)
		}
		rest, _, planErr := s.Plan(func([]string, Type) int { return Discard }).Append(nil, nil, encoded)
		if good := planErr == nil && json.Valid(rest) && utf8.Valid(rest); good != (err == nil && utf8.ValidString(text)) && !errors.Is(err, ErrTooLarge) {
			t.Fatalf("in full %q, %v; with a plan %q, %v", text, err, rest, planErr)
		}
	})
}

func TestGoavroReadsAFlatRowWhole(t *testing.T) {
	s, err := Parse(`{"type":"record","name":"R","fields":[{"name":"id","type":"int"},{"name":"note","type":["null","string"]}]}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err = s.AppendJSON(nil, []byte("\x02\x02\x02a")); err != nil {
		t.Fatal(err)
	}
	if s.root.codec.Load() == nil || s.root.children[0].codec.Load() != nil {
		t.Error("the row was read part by part")
	}
}
