package eventfile

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"tailrace/internal/decode/scan"
)

func TestHalfACharacterSpoilsOnlyItsLine(t *testing.T) {
	const good = `{"topic":"t","partition":0,"offset":0,"key":"😀�","payload":"#"}` + "\n"
	inUTF16 := func(order binary.AppendByteOrder) string {
		units := utf16.Encode([]rune("\ufeff" + good + good))
		units[slices.Index(units, '#')] = 0xd83d
		var encoded []byte
		for _, unit := range units {
			encoded = order.AppendUint16(encoded, unit)
		}
		return string(encoded)
	}
	for _, file := range []string{strings.Replace(good, "#", `\ud83d`, 1) + good, inUTF16(binary.LittleEndian), inUTF16(binary.BigEndian)} {
		var lines []Line
		for line, err := range Lines(iotest.OneByteReader(strings.NewReader(file))) {
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, line)
		}
		if len(lines) != 2 || !errors.Is(lines[0].Err, scan.ErrHalfCharacter) || lines[1].Err != nil || string(lines[1].Record.Key) != "😀�" {
			t.Errorf("%q gave %+v", file, lines)
		}
	}
}
