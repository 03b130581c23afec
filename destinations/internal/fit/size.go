package fit

import (
	"encoding/base64"

	"tailrace/typing"
)

// longestEscape is what a byte can become in JSON inside JSON: \\u0000.
const longestEscape = 7

// Line describes how a row's values reach a warehouse: as texts in a JSON array.
type Line struct {
	MaxBytes int
	// Nested says that the array is itself sent as a JSON string, and so is escaped twice.
	Nested bool
}

// Holds reports whether the texts of a row's strings, documents and bytes fit, once escaped.
// MaxBytes must leave room for the other values, the stamps and the punctuation.
func (l Line) Holds(values []typing.Value) bool {
	raw := 0
	for _, v := range values {
		raw += len(v.Raw())
	}
	if raw*longestEscape <= l.MaxBytes {
		return true
	}
	size := 0
	for _, v := range values {
		if v.Kind() == typing.Bytes {
			size += base64.StdEncoding.EncodedLen(len(v.Raw()))
		} else {
			size += l.escapedSize(v.Raw())
		}
	}
	return size <= l.MaxBytes
}

func (l Line) escapedSize(text string) int {
	var escapes, quoted, coded int
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			escapes = escapes + 1
			quoted = quoted + 1
		case c == '\n' || c == '\r' || c == '\t':
			escapes++
		case c < ' ':
			escapes = escapes + 1
			coded = coded + 1
		}
	}
	size := len(text) + escapes + coded*len("0000")
	if l.Nested {
		size += escapes + quoted
	}
	return size
}
