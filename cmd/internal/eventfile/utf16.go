package eventfile

import (
	"bufio"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// asUTF8 converts UTF-16, which is what Windows PowerShell's > writes. Other bytes pass unchanged,
// since kcat prints Avro as it is.
func asUTF8(input io.Reader) io.Reader {
	buffered := bufio.NewReader(input)
	switch mark, _ := buffered.Peek(2); string(mark) {
	case "\xff\xfe":
		return transform.NewReader(buffered, fromUTF16{order: binary.LittleEndian})
	case "\xfe\xff":
		return transform.NewReader(buffered, fromUTF16{order: binary.BigEndian})
	}
	return buffered
}

// halfCharacter is written for what is not UTF-16, and makes its line a bad event. It has two escapes
// because the text before it could complete the first.
const halfCharacter = `\udc00\udc00`

// fromUTF16 converts to UTF-8. The decoder of golang.org/x/text would hide half a character as U+FFFD.
type fromUTF16 struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (f fromUTF16) Transform(to, from []byte, atEOF bool) (written, read int, err error) {
	const longestCharacter = 4
	for read < len(from) {
		if len(from)-read < longestCharacter && !atEOF && !f.beginsWithWholeUnit(from[read:]) {
			return written, read, transform.ErrShortSrc
		}
		if len(to)-written < len(halfCharacter) {
			return written, read, transform.ErrShortDst
		}
		r, size, whole := f.next(from[read:])
		read += size
		if whole {
			written += utf8.EncodeRune(to[written:], r)
		} else {
			written += copy(to[written:], halfCharacter)
		}
	}
	return written, read, nil
}

// beginsWithWholeUnit reports whether the first two bytes are a character by themselves.
func (f fromUTF16) beginsWithWholeUnit(text []byte) bool {
	return len(text) >= 2 && !utf16.IsSurrogate(rune(f.order.Uint16(text)))
}

// next reads a character, or the part of one with which the text begins.
func (f fromUTF16) next(text []byte) (r rune, size int, whole bool) {
	if f.beginsWithWholeUnit(text) {
		return rune(f.order.Uint16(text)), 2, true
	}
	if len(text) >= 4 {
		r = utf16.DecodeRune(rune(f.order.Uint16(text)), rune(f.order.Uint16(text[2:])))
		if r != utf8.RuneError {
			return r, 4, true
		}
	}
	return 0, min(len(text), 2), false
}
