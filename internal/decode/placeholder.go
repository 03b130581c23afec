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

// placeholder recognises the forms in which Debezium marks a TOAST value as unchanged.
type placeholder struct {
	text, base64 string
	// composites are its forms in arrays and hstore, without white space.
	composites []string
}

// newPlaceholder takes the value of the connector's unavailable.value.placeholder.
func newPlaceholder(text string) *placeholder {
	if digits, isHex := strings.CutPrefix(text, "hex:"); isHex {
		if decoded, err := hex.DecodeString(digits); err == nil {
			text = string(decoded)
		}
	}
	p := &placeholder{text: text, base64: base64.StdEncoding.EncodeToString([]byte(text))}
	quoted := string(typing.NewString(text).AppendJSON(nil))
	numbers := make([]int8, len(text))
	for i := range numbers {
		numbers[i] = int8(text[i])
	}
	numberList, _ := json.Marshal(numbers)
	// uuid[] gets the name-based UUID of the text.
	id := md5.Sum([]byte(text))
	id[6] = id[6]&0x0f | 0x30 // version 3
	id[8] = id[8]&0x3f | 0x80 // the RFC 4122 variant
	for _, form := range []string{
		"[" + quoted + "]",
		`["` + p.base64 + `"]`,
		"{" + quoted + ":" + quoted + "}",
		string(numberList),
		fmt.Sprintf(`["%x-%x-%x-%x-%x"]`, id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
	} {
		p.composites = append(p.composites, string(slices.DeleteFunc([]byte(form), func(c byte) bool { return c <= ' ' })))
	}
	return p
}

func (p *placeholder) isComposite(text []byte) bool {
	return len(text) > len(p.text) && slices.ContainsFunc(p.composites, func(form string) bool { return equalWithoutSpace(text, form) })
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
	if string(text) == p.text || isObject(text) && p.isComposite(text) {
		return typing.Unchanged()
	}
	return typing.NewString(view(text))
}

func (p *placeholder) bytesValue(raw []byte) (typing.Value, error) {
	if string(raw) == p.text {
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
		v, err := p.readText(dec)
		if v.Raw() == p.base64 {
			return typing.Unchanged(), err
		}
		return v, err
	}
	raw, err := dec.Raw()
	if p.isComposite(raw) {
		return typing.Unchanged(), err
	}
	return typing.NewJSON(view(raw)), err
}
