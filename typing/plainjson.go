package typing

import (
	"slices"
	"strings"
)

const (
	// maxPlainKeys bounds the keys of the objects that are open at one time, since each new key is compared with its siblings.
	maxPlainKeys  = 32
	maxPlainDepth = 16
	// notPlain takes the place of an index.
	notPlain = -1
)

// isPlainJSON recognises the usual document in one pass and without allocating: it is valid, and has no
// escape and no repeated key. False proves nothing, since a document may also be too large for this check.
func isPlainJSON(text string) bool {
	var keys [maxPlainKeys]string
	end := plainValueEnd(text, skipSpace(text, 0), keys[:], maxPlainDepth)
	return end != notPlain && skipSpace(text, end) == len(text)
}

// plainValueEnd returns the index after the value that begins at an index, or notPlain. room is for its objects' keys.
func plainValueEnd(text string, at int, room []string, depthLeft int) int {
	switch byteAt(text, at) {
	case '"':
		return plainStringEnd(text, at)
	case '{':
		return plainItemsEnd(text, at, '}', room, depthLeft)
	case '[':
		return plainItemsEnd(text, at, ']', room, depthLeft)
	case 't', 'f', 'n':
		for _, word := range [...]string{"true", "false", "null"} {
			if strings.HasPrefix(text[at:], word) {
				return at + len(word)
			}
		}
		return notPlain
	}
	return plainNumberEnd(text, at)
}

// plainItemsEnd is plainValueEnd for an object or an array.
func plainItemsEnd(text string, at int, closing byte, room []string, depthLeft int) int {
	if depthLeft == 0 {
		return notPlain
	}
	at = skipSpace(text, at+1)
	if byteAt(text, at) == closing {
		return at + 1
	}
	keys := 0
	for {
		if closing == '}' {
			end := plainStringEnd(text, at)
			if end == notPlain || keys == len(room) || slices.Contains(room[:keys], text[at:end]) {
				return notPlain
			}
			room[keys] = text[at:end]
			keys++
			at = skipSpace(text, end)
			if byteAt(text, at) != ':' {
				return notPlain
			}
			at = skipSpace(text, at+1)
		}
		at = plainValueEnd(text, at, room[keys:], depthLeft-1)
		if at == notPlain {
			return notPlain
		}
		at = skipSpace(text, at)
		switch byteAt(text, at) {
		case closing:
			return at + 1
		case ',':
			at = skipSpace(text, at+1)
		default:
			return notPlain
		}
	}
}

func plainStringEnd(text string, at int) int {
	if byteAt(text, at) != '"' {
		return notPlain
	}
	for at++; at < len(text) && text[at] >= ' ' && text[at] != '\\'; at++ {
		if text[at] == '"' {
			return at + 1
		}
	}
	return notPlain
}

// plainNumberEnd stops before an exponent, at which its caller then gives up.
func plainNumberEnd(text string, at int) int {
	whole, rest := cutDigits(strings.TrimPrefix(text[at:], "-"))
	leadingZero := len(whole) > 1 && whole[0] == '0'
	if whole == "" || leadingZero {
		return notPlain
	}
	if byteAt(rest, 0) == '.' {
		var fraction string
		fraction, rest = cutDigits(rest[1:])
		if fraction == "" {
			return notPlain
		}
	}
	return len(text) - len(rest)
}

func skipSpace(text string, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\n' || text[at] == '\t' || text[at] == '\r') {
		at++
	}
	return at
}

// byteAt gives 0 at the end.
func byteAt(text string, at int) byte {
	if at < len(text) {
		return text[at]
	}
	return 0
}
