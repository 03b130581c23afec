package scan

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// plainName reads a name and its colon, if they have no white space and no escape.
func (s *Scanner) plainName() (name []byte, found bool) {
	in, start := s.in, s.at+1
	if start >= len(in) || in[start-1] != '"' {
		return nil, false
	}
	end := plainEnd(in, start)
	if end+1 >= len(in) || in[end] != '"' || in[end+1] != ':' {
		return nil, false
	}
	s.at = end + 2
	return in[start:end], true
}

// escapes has what the letter after a backslash stands for.
var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

const unicodeEscapeLength = len(`\u0000`)

// codeUnit reads an escape such as \u00e9, and gives -1 for anything else.
func codeUnit(text []byte) rune {
	if len(text) < unicodeEscapeLength || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	n, err := strconv.ParseUint(string(text[2:unicodeEscapeLength]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}

// ErrHalfCharacter is the error for an escaped surrogate without its pair. JSON's grammar allows one,
// but UTF-8 cannot hold it, and to replace it would make different texts equal.
var ErrHalfCharacter = errors.New("a string has half a character (a UTF-16 surrogate without its pair); correct the value at the source")

// CheckCharacters returns ErrHalfCharacter if text begins as JSON that has one. Any other text passes.
func CheckCharacters(text []byte) error {
	if !bytes.Contains(text, []byte(`\u`)) {
		return nil
	}
	s := Scanner{in: text}
	if err := s.Skip(); errors.Is(err, ErrHalfCharacter) {
		return err
	}
	return nil
}

// escapedRune reads the escape of a character, which is two escapes for a surrogate pair. The length
// is 0 for half a character.
func escapedRune(text []byte) (r rune, length int) {
	r = codeUnit(text)
	if !utf16.IsSurrogate(r) {
		return r, unicodeEscapeLength
	}
	r = utf16.DecodeRune(r, codeUnit(text[unicodeEscapeLength:]))
	if r == utf8.RuneError {
		return r, 0
	}
	return r, 2 * unicodeEscapeLength
}

// skipString starts at the opening quote.
func (s *Scanner) skipString() (escaped bool, err error) {
	for in, at := s.in, s.at+1; ; escaped = true {
		at = plainEnd(in, at)
		switch {
		case at < len(in) && in[at] == '"':
			s.at = at + 1
			return escaped, nil
		case at+1 < len(in) && in[at] == '\\' && escapes[in[at+1]] != 0:
			at += 2
		case codeUnit(in[at:]) >= 0:
			_, length := escapedRune(in[at:])
			if length == 0 && !s.allowsHalves {
				return false, ErrHalfCharacter
			}
			at += max(length, unicodeEscapeLength)
		default:
			s.at = at
			return false, s.expected("a character, an escape or a closing quote")
		}
	}
}

// Text reads a string.
func (s *Scanner) Text() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.expected("a string")
	}
	start := s.at + 1
	escaped, err := s.skipString()
	if err != nil {
		return nil, err
	}
	text := s.in[start : s.at-1]
	if escaped {
		text = unescape(s.Take(len(text)), text)
	}
	return text, nil
}

// unescape writes text, which skipString has checked, to room. Room as long as text is enough, since
// no escape is shorter than what it stands for.
func unescape(room, text []byte) []byte {
	n := 0
	for at := 0; ; {
		plain := copyPlain(room[n:], text[at:])
		n += plain
		at += plain
		switch {
		case at == len(text):
			return room[:n]
		case text[at+1] != 'u':
			room[n] = escapes[text[at+1]]
			n++
			at += 2
		default:
			r, length := escapedRune(text[at:])
			at += length
			n += utf8.EncodeRune(room[n:], r)
		}
	}
}

// AppendQuoted appends text as a string. Bytes that are not UTF-8 stay as they are.
func AppendQuoted(to, text []byte) []byte {
	const digits = "0123456789abcdef"
	to = append(to, '"')
	for at := 0; ; at++ {
		start := at
		at = plainEnd(text, at)
		to = append(to, text[start:at]...)
		if at == len(text) {
			return append(to, '"')
		}
		switch c := text[at]; c {
		case '"', '\\':
			to = append(to, '\\', c)
		case '\n':
			to = append(to, `\n`...)
		case '\r':
			to = append(to, `\r`...)
		case '\t':
			to = append(to, `\t`...)
		default:
			to = append(to, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		}
	}
}
