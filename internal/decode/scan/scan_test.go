package scan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

var seeds = []string{
	``, ` `, `null`, `nul`, `nulll`, `true`, `false`, `tru`, "1\x00", "\v1", "1\u0085", `1 2`,
	`0`, `-0`, `-`, `01`, `-01`, `1.`, `.1`, `1.5e`, `1e+`, `1E-07`, `0e0`, `0.0.0`, `+1`, `12345678:`, `1234567/`, "1234567\xb0",
	`9223372036854775807`, `9223372036854775808`, `-9223372036854775808`, `-9223372036854775809`, `18446744073709551617`,
	`""`, `"`, `"\`, `"\"`, `"\x"`, `"\'"`, `"\u12"`, `"\u+123"`, `"\u1_23"`, `"\u00e9\u00E9\u0000"`, `"\b\f\n\r\t\/\\\""`, "\"a\tb\"", "\"12345678\x1f12345678\"", "\"\x7f\xff\"",
	`"\ud83d\ude00"`, `"\ud83d"`, `"\ude00\ud83d\ude00"`, `"\ud83d\n"`, `"\ud83d\u0041"`, `"Größenänderung ¢Ü 😀 of some length"`,
	`[]`, `[ ]`, `[,]`, `[1,]`, `[1 2]`, `[1}`, `{}`, `{,}`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{"a":1]`, `{a:1}`, `{"a":1 "b":2}`, `{"a":1,"a":2}`, `{"":{"\n":[]}}`,
	" {\r\n\t\"before\" : null , \"after\":{\"id\":1,\"tags\":[\"a\\\"\",-1.5e3,true,{}]} } ",
}

// tree reads a value with the methods that return one.
func tree(s *Scanner) (any, error) {
	switch s.Next() {
	case Bool:
		return s.Bool()
	case Number:
		raw, err := s.Raw()
		return json.Number(raw), err
	case String:
		text, err := s.Text()
		return string(text), err
	case Array:
		items := []any{}
		err := s.Array(func(s *Scanner) error {
			item, err := tree(s)
			items = append(items, item)
			return err
		})
		return items, err
	case Object:
		members := map[string]any{}
		_, err := s.Object(func(s *Scanner, name []byte) (err error) {
			members[string(name)], err = tree(s)
			return err
		})
		return members, err
	}
	return nil, s.Null()
}

// anEscape matches a surrogate pair, half of one as its group, or any other escape.
var anEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

func hasHalfCharacter(text []byte) bool {
	return slices.ContainsFunc(anEscape.FindAllSubmatch(text, -1), func(match [][]byte) bool { return match[1] != nil })
}

func agreesWithEncodingJSON(t *testing.T, text []byte) {
	valid := json.Valid(text) && !hasHalfCharacter(text)
	s := New(text)
	got, err := tree(s)
	if read := err == nil && s.AtEnd(); read != valid || Valid(text) != valid {
		t.Fatalf("%.80q: read %t (%v) and skipped %t, want %t", text, read, err, Valid(text), valid)
	}
	agreesWithStrconv(t, text, valid)
	if !valid || !utf8.Valid(text) { // which encoding/json replaces
		return
	}
	var want any
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&want); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%.80q: got %#v, want %#v (%v)", text, got, want, err)
	}
}

// agreesWithStrconv reads a number at the end of the text, and again with a whole word after it.
func agreesWithStrconv(t *testing.T, text []byte, valid bool) {
	wantN, intErr := strconv.ParseInt(string(Trim(text)), 10, 64)
	wantF, floatErr := strconv.ParseFloat(string(Trim(text)), 64)
	for _, padded := range [][]byte{text, []byte(string(text) + "        ")} {
		s := New(padded)
		n, ok := s.Int()
		if ok = ok && s.AtEnd(); ok != (valid && intErr == nil) || ok && n != wantN {
			t.Fatalf("%.80q as an integer: got %d, %t", padded, n, ok)
		}
		s.Reset(padded)
		f, ok := s.Float()
		if ok = ok && s.AtEnd(); ok != (valid && floatErr == nil) || ok && math.Float64bits(f) != math.Float64bits(wantF) {
			t.Fatalf("%.80q as a float: got %v, %t", padded, f, ok)
		}
	}
	want, err := strconv.ParseUint(string(text), 10, 64)
	if n, ok := Uint(text); ok != (err == nil) || ok && n != want {
		t.Fatalf("%.80q as digits: got %d, %t", text, n, ok)
	}
}

// FuzzNumbers makes numbers, which changing bytes at random seldom does.
func FuzzNumbers(f *testing.F) {
	f.Add(uint64(1<<53+1), uint8(1), false)
	f.Add(uint64(1<<53), uint8(18), true)
	f.Add(uint64(1<<63), uint8(0), true)
	f.Add(uint64(0), uint8(2), true)
	f.Fuzz(func(t *testing.T, digits uint64, places uint8, negative bool) {
		for ; ; digits /= 7 {
			places := int(places % 24)
			text := fmt.Sprintf("%0*d", places+1, digits)
			text = strings.TrimSuffix(text[:len(text)-places]+"."+text[len(text)-places:], ".")
			if negative {
				text = "-" + text
			}
			if agreesWithStrconv(t, []byte(text), true); digits == 0 {
				return
			}
		}
	})
}

func FuzzAgainstEncodingJSON(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		agreesWithEncodingJSON(t, text)
		quoted, back := AppendQuoted(nil, text), ""
		if err := json.Unmarshal(quoted, &back); err != nil || utf8.Valid(text) && back != string(text) || utf8.Valid(quoted) != utf8.Valid(text) {
			t.Fatalf("%q was quoted as %q (%v)", text, quoted, err)
		}
	})
}

// Words of eight bytes and the bytes after the last are read by different code.
func TestEveryByteAtEveryPlace(t *testing.T) {
	for _, pattern := range []string{`"abcdefghijklmnopqr"`, `"ééééé\u00e9\n"`, `-123456789.123456789e1`, `1234567890123456789`, `-1234.56789012`, `{"abcdefghi":[1,null]}`} {
		for at := range len(pattern) {
			agreesWithEncodingJSON(t, []byte(pattern[:at]))
			for c := range 256 {
				text := []byte(pattern)
				text[at] = byte(c)
				agreesWithEncodingJSON(t, text)
			}
		}
	}
}

func TestDepth(t *testing.T) {
	for _, depth := range []int{maxDepth, maxDepth + 1} {
		agreesWithEncodingJSON(t, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)))
	}
	agreesWithEncodingJSON(t, []byte("["+strings.Repeat(`{"a":[1]},[],`, maxDepth)+"0]"))
}

func TestErrorsGiveThePlaceAndNotTheByte(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":§}`:   "the JSON is malformed at byte 5, where a value is expected",
		`["a"#]`:    "the JSON is malformed at byte 4, where a comma or ] is expected",
		`"\#"`:      "the JSON is malformed at byte 1, where a character, an escape or a closing quote is expected",
		`{"secret"`: "the JSON ends where a colon is expected",
	} {
		if err := New([]byte(text)).Skip(); err == nil || err.Error() != want {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestTextOutlivesLaterReading(t *testing.T) {
	var s Scanner
	var texts [][]byte
	want := func(i int) string { return "\n" + strings.Repeat(strconv.Itoa(i), i%2000) }
	for i := 0; i < 20_000; i += 37 {
		s.Reset([]byte(strconv.Quote(want(i))))
		text, err := s.Text()
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, text)
	}
	for i, text := range texts {
		if string(text) != want(37*i) {
			t.Fatalf("text %d was overwritten", i)
		}
	}
}
