package decode

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// placeholder recognises the forms in which Debezium marks a value as unchanged.
type placeholder struct {
	// binaries are its forms in bytes, and texts those in strings.
	binaries, texts []string
	// composites are its forms in arrays and hstore, without white space.
	composites []string
	// textLengths has the bit len%64 of each text, so that most strings are compared with none.
	textLengths uint64
}

// newPlaceholder takes the value of the connector's unavailable.value.placeholder.
func newPlaceholder(setting string) *placeholder {
	p := &placeholder{}
	p.addForms(setting) // some connectors take the prefix hex: literally
	if digits, isHex := strings.CutPrefix(setting, "hex:"); isHex {
		if decoded, err := hex.DecodeString(digits); err == nil {
			p.addForms(string(decoded))
		}
	}
	return p
}

func (p *placeholder) addForms(binary string) {
	text := string([]rune(binary)) // Java too replaces what is not UTF-8
	inBase64 := base64.StdEncoding.EncodeToString([]byte(binary))
	p.binaries = append(p.binaries, binary)
	// In a binary column, MySQL's, Oracle's and SQL Server's connectors encode it by their binary.handling.mode.
	for _, form := range []string{text, inBase64, base64.URLEncoding.EncodeToString([]byte(binary)), hex.EncodeToString([]byte(binary))} {
		p.texts = append(p.texts, form)
		p.textLengths |= lengthBit(len(form))
	}

	quoted := string(typing.NewString(text).AppendJSON(nil))
	numbers := make([]int8, len(binary))
	for i := range numbers {
		numbers[i] = int8(binary[i])
	}
	numberList, _ := json.Marshal(numbers)
	// uuid[] gets the name-based UUID of the text.
	id := md5.Sum([]byte(binary))
	id[6] = id[6]&0x0f | 0x30 // version 3
	id[8] = id[8]&0x3f | 0x80 // the RFC 4122 variant
	for _, form := range []string{
		"[" + quoted + "]",
		`["` + inBase64 + `"]`,
		"{" + quoted + ":" + quoted + "}",
		string(numberList),
		fmt.Sprintf(`["%x-%x-%x-%x-%x"]`, id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
	} {
		p.composites = append(p.composites, string(slices.DeleteFunc([]byte(form), func(c byte) bool { return c <= ' ' })))
	}
}

func lengthBit(length int) uint64 { return 1 << (length & 63) }

func (p *placeholder) isText(text []byte) bool {
	return p.textLengths&lengthBit(len(text)) != 0 && slices.Contains(p.texts, view(text))
}

func (p *placeholder) isComposite(text []byte) bool {
	shortest := p.binaries[len(p.binaries)-1]
	return len(text) > len(shortest) && slices.ContainsFunc(p.composites, func(form string) bool { return equalWithoutSpace(text, form) })
}

func equalWithoutSpace(text []byte, form string) bool {
	for _, c := range text {
		if c > ' ' {
			if form == "" || form[0] != c {
				return false
			}
			form = form[1:]
		}
	}
	return form == ""
}

func (p *placeholder) readText(dec *scan.Scanner) (typing.Value, error) {
	if dec.Next() != scan.String {
		return typing.Value{}, mismatch("a string")
	}
	text, err := dec.Text()
	return p.textValue(text), err
}

func (p *placeholder) textValue(text []byte) typing.Value {
	// hstore arrives as a string that holds a JSON object.
	if p.isText(text) || isObject(text) && p.isComposite(text) {
		return typing.Unchanged()
	}
	return typing.NewString(view(text))
}

func (p *placeholder) bytesValue(raw []byte) (typing.Value, error) {
	if slices.Contains(p.binaries, view(raw)) {
		return typing.Unchanged(), nil
	}
	return typing.NewBytes(view(raw)), nil
}

// readUntyped reads a value for which there is no schema.
func (p *placeholder) readUntyped(dec *scan.Scanner) (typing.Value, error) {
	switch dec.Next() {
	case scan.Bool:
		return readBool(dec)
	case scan.Number:
		return readNumber(dec)
	case scan.String:
		return p.readText(dec)
	}
	raw, err := dec.Raw()
	if p.isComposite(raw) {
		return typing.Unchanged(), err
	}
	return typing.NewJSON(view(raw)), err
}
