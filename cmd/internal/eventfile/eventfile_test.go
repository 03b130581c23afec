package eventfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// read gives each event's value, or "bad" and its line.
func read(text string) (events []string) {
	for line, err := range Lines(strings.NewReader(text)) {
		switch {
		case err != nil:
			return append(events, "fatal")
		case line.Err != nil || line.Record.Value != nil && !json.Valid(line.Record.Value):
			events = append(events, fmt.Sprint("bad ", line.Number))
		default:
			events = append(events, string(line.Record.Value))
		}
	}
	return events
}

var clean = []string{`{"op":"c","after":{"a":"é}\"[","b":[{"c":1},null,2]}}`, `null`, `{"id":1,"topic":"news"}`}

func indented(text, indent string) string {
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(text), "", indent) // a failure would show as a missing event
	return b.String()
}

func layouts() map[string]string {
	lines, list := strings.Join(clean, "\n"), "["+strings.Join(clean, ",")+"]"
	pretty := func(indent string) string {
		return indented(clean[0], indent) + "\nnull\n" + indented(clean[2], indent)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	return map[string]string{
		"clean": lines, "BOM and CRLF": "\ufeff" + strings.Join(clean, "\r\n") + "\r\n", "blank lines": "\n " + strings.Join(clean, " \n\n\t\n"),
		"pretty": pretty("  "), "tabs and CRLF": strings.ReplaceAll(pretty("\t"), "\n", "\r\n\r\n"), "no indentation": pretty(""),
		"array": list, "pretty array": indented(list, "  "), "UTF-16": utf16, "comment": "/*\n * {a licence\n */\n" + lines,
	}
}

func TestLayoutsReadTheSame(t *testing.T) {
	for name, text := range layouts() {
		if got := read(text); !slices.Equal(got, clean) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestABrokenEventTakesNoOtherWithIt(t *testing.T) {
	pretty := indented(clean[0], "  ")
	for _, broken := range []string{`{"op":"c","after":`, `{"op":"c","after":{"a":"cut`, `{"a":[1,`, `{"a":1}}`, "words", pretty[:strings.Index(pretty, `"b"`)]} {
		for _, next := range []string{clean[0], pretty} {
			if got := read("null\n" + broken + "\n" + next); !slices.Equal(got, []string{"null", "bad 2", clean[0]}) {
				t.Errorf("%q: got %q", broken, got)
			}
		}
	}
	for _, unfinished := range []string{"[" + clean[0] + ",", clean[0] + "\n/* " + clean[0]} {
		if got := read(unfinished); !slices.Equal(got, []string{clean[0], "fatal"}) {
			t.Errorf("%q: got %q", unfinished, got)
		}
	}
}

func TestKcatHeadersAndBinaryPayloads(t *testing.T) {
	for headers, want := range map[string]string{
		`["a", "1", "b", null]`: `[{"a" "1"} {"b" ""}] "\x00\xff"`, `{"a": "1"}`: `[{"a" "1"}] "\x00\xff"`, `null`: `[] "\x00\xff"`, `["a"]`: "", `7`: "",
	} {
		got := ""
		if record, err := parse([]byte(`{"topic":"t","partition":0,"offset":1,"headers":` + headers + ",\"payload\":\"\\u0000\xff\"}")); err == nil {
			got = fmt.Sprintf("%q %q", record.Headers, record.Value)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", headers, got, want)
		}
	}
}

func FuzzLines(f *testing.F) {
	for _, text := range layouts() {
		f.Add(text)
	}
	f.Add(`{"topic":"t","partition":0,"offset":1,"headers":["a","b"],"key":"{}","payload":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		last := 1
		for line, err := range Lines(strings.NewReader(text)) {
			if err == nil && (line.Number < last || (line.Record == nil) == (line.Err == nil)) {
				t.Fatalf("after line %d came %+v", last, line)
			}
			last = line.Number
		}
	})
}
