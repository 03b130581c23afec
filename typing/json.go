package typing

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-faster/jx"
)

func castToJSON(v Value) Value {
	// Debezium sends JSON columns as strings.
	if (v.kind == JSON || v.kind == String) && isPlainJSON(v.text) {
		return NewJSON(v.text)
	}
	isDocument := v.kind == JSON || v.kind == String && jx.DecodeStr(v.text).Validate() == nil
	switch {
	case !isDocument:
		return NewJSON(string(v.AppendJSON(nil)))
	case hasLoneSurrogate(v.text):
		return NewJSON(string(NewString(v.text).AppendJSON(nil)))
	}
	return NewJSON(withLastOfEachKey(v.text))
}

// hasLoneSurrogate finds an escape of half a character, which JSON's grammar allows and
// warehouses do not.
func hasLoneSurrogate(document string) bool {
	escapedUnit := func(text string) rune {
		if len(text) < 6 || text[:2] != `\u` {
			return 0
		}
		n, _ := strconv.ParseUint(text[2:6], 16, 16)
		return rune(n)
	}
	for {
		at := strings.IndexByte(document, '\\')
		if at < 0 || at+2 > len(document) {
			return false
		}
		first := escapedUnit(document[at:])
		switch {
		case !utf16.IsSurrogate(first):
			document = document[at+2:]
		case utf16.DecodeRune(first, escapedUnit(document[at+6:])) > 0xffff: // a whole pair
			document = document[at+12:]
		default:
			return true
		}
	}
}

// member is a member of a JSON object. It spans the document from its own key to the next member's.
type member struct {
	key        string
	start, end int
}

// withLastOfEachKey cuts out of a valid document each member whose key comes again in its object.
// A small document that has none is read once and not copied.
func withLastOfEachKey(document string) string {
	var memberSpace [32]member
	var openSpace [16]int
	// open has, for each object that is still open, the index of its first member.
	open := openSpace[:0]
	members := memberSpace[:0]
	var cuts []member
	var stringStart, stringEnd int
	for i := 0; i < len(document); i++ {
		switch document[i] {
		case '"':
			stringStart = i
			for i++; i < len(document) && document[i] != '"'; i++ {
				if document[i] == '\\' {
					i++
				}
			}
			stringEnd = i + 1
		case ':':
			if len(open) == 0 || stringEnd == 0 {
				return document // not JSON after all, which the warehouse will say
			}
			followsMember := len(members) > open[len(open)-1]
			if followsMember {
				members[len(members)-1].end = stringStart
			}
			members = append(members, member{key: unquote(document[stringStart:stringEnd]), start: stringStart})
		case '{':
			open = append(open, len(members))
		case '}':
			if len(open) == 0 {
				return document
			}
			first := open[len(open)-1]
			cuts = appendRepeated(cuts, members[first:])
			members = members[:first]
			open = open[:len(open)-1]
		}
	}
	if cuts == nil {
		return document
	}
	return withoutMembers(document, cuts)
}

// withoutMembers cuts the given members out of the document. It reorders them.
func withoutMembers(document string, cuts []member) string {
	slices.SortFunc(cuts, func(a, b member) int { return a.start - b.start })
	var kept strings.Builder
	from := 0
	for _, cut := range cuts {
		if cut.start >= from { // otherwise it lies inside the previous cut
			kept.WriteString(document[from:cut.start])
			from = cut.end
		}
	}
	return kept.String() + document[from:]
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') >= 0 {
		if text, err := jx.DecodeStr(quoted).Str(); err == nil {
			return text
		}
	}
	return quoted[1 : len(quoted)-1]
}

// appendRepeated reorders one object's members, and appends all but the last of each key.
func appendRepeated(cuts, members []member) []member {
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(strings.Compare(a.key, b.key), a.start-b.start) })
	for i := 1; i < len(members); i++ {
		if members[i-1].key == members[i].key {
			cuts = append(cuts, members[i-1])
		}
	}
	return cuts
}
