package decode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"tailrace/internal/decode/scan"
)

// readDocument is readFields for bytes that must hold one object and nothing else.
func readDocument(document []byte, field func(dec *scan.Scanner, name []byte) error) error {
	return scanAll(document, func(dec *scan.Scanner) error { return readFields(dec, field) })
}

var errNotUTF8 = errors.New("it is not UTF-8; correct the value at the source, or the encoding of its producer")

// scanAll calls read on a document, and fails if it leaves anything unread.
func scanAll(document []byte, read func(dec *scan.Scanner) error) error {
	if !utf8.Valid(document) {
		return errNotUTF8
	}
	dec := borrowScanner(document)
	err := read(dec)
	if err == nil && !dec.AtEnd() {
		err = errors.New("something follows its end")
	}
	returnScanner(dec)
	return err
}

// scanners are pooled so that their arenas are used up.
var scanners = sync.Pool{New: func() any { return new(scan.Scanner) }}

func borrowScanner(text []byte) *scan.Scanner {
	dec := scanners.Get().(*scan.Scanner)
	dec.Reset(text)
	return dec
}

func returnScanner(dec *scan.Scanner) {
	dec.Reset(nil)
	scanners.Put(dec)
}

// errStop ends a scan early, without the cost of formatting an error.
var errStop = errors.New("stopped")

// readFields calls field for each member of an object, and names the member in its error.
func readFields(dec *scan.Scanner, field func(dec *scan.Scanner, name []byte) error) error {
	if dec.Next() != scan.Object {
		return errors.New("it is not a JSON object")
	}
	failed, err := dec.Object(field)
	if failed != nil && !errors.Is(err, errStop) {
		return fmt.Errorf("%.100q: %w", failed, err)
	}
	return err
}

// member is a member of a JSON object, with its value unread.
type member struct {
	name string
	raw  []byte
}

type members []member

// readMembers splits an object into its members.
func readMembers(object []byte) (members, error) {
	all := make(members, 0, 16)
	err := readDocument(object, func(dec *scan.Scanner, name []byte) error {
		if len(all) == maxColumns {
			return errTooWide
		}
		raw, err := dec.Raw()
		all = append(all, member{view(name), raw})
		return err
	})
	return all, err
}

// get returns nil for a member that is absent.
func (m members) get(name string) []byte {
	for i := range m {
		if m[i].name == name {
			return m[i].raw
		}
	}
	return nil
}

func (m members) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return m.get(name) == nil })
}

func (m members) hasOnly(names ...string) bool {
	return !slices.ContainsFunc(m, func(one member) bool { return !slices.Contains(names, one.name) })
}

// object is the reverse of readMembers.
func (m members) object() []byte {
	text := []byte{'{'}
	for i, one := range m {
		if i > 0 {
			text = append(text, ',')
		}
		text = scan.AppendQuoted(text, []byte(one.name))
		text = append(text, ':')
		text = append(text, one.raw...)
	}
	return append(text, '}')
}

// textOf returns the contents of a JSON string, and anything else as it is.
func textOf(raw []byte) []byte {
	if len(raw) < 2 || raw[0] != '"' || raw[len(raw)-1] != '"' {
		return raw
	}
	inner := raw[1 : len(raw)-1]
	isPlain := bytes.IndexByte(inner, '\\') < 0 && bytes.IndexByte(inner, '"') < 0
	if isPlain {
		return inner
	}
	dec := scan.New(raw)
	if text, err := dec.Text(); err == nil && dec.AtEnd() {
		return text
	}
	return raw
}

func quote(text []byte) []byte { return scan.AppendQuoted(make([]byte, 0, len(text)+2), text) }

func isObject(raw []byte) bool { return len(raw) > 0 && raw[0] == '{' }
func isString(raw []byte) bool { return len(raw) > 0 && raw[0] == '"' }
func isNull(raw []byte) bool   { return len(raw) == 0 || string(raw) == "null" }
func isJSON(text []byte) bool  { return utf8.Valid(text) && scan.Valid(text) }
