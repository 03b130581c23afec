package decode

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// readExtended reads a value in MongoDB's extended JSON, in its legacy, relaxed or canonical mode.
// Documents and arrays become plain JSON.
func readExtended(dec *scan.Scanner) (typing.Value, error) {
	switch dec.Next() {
	case scan.Null:
		return typing.Value{}, dec.Null()
	case scan.Bool:
		return readBool(dec)
	case scan.Number:
		return readNumber(dec)
	case scan.String:
		text, err := dec.Text()
		return typing.NewString(view(text)), err
	}
	if convert := scalarWrapper(dec); convert != nil {
		return readWrapped(dec, convert)
	}
	text, err := appendPlain(nil, dec)
	return typing.NewJSON(view(text)), err
}

// wrapNonFinite makes JSON of the legacy mode, which writes NaN, Infinity and -Infinity as bare words.
func wrapNonFinite(text []byte) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	var wrapped []byte
	copied := 0
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString:
			if word := nonFinitePrefix(view(text[i:])); word != "" {
				wrapped = appendWrapper(append(wrapped, text[copied:i]...), "$numberDouble", word)
				copied = i + len(word)
				i = copied - 1
			}
		}
	}
	return append(wrapped, text[copied:]...)
}

func nonFinitePrefix(text string) string {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if strings.HasPrefix(text, word) {
			return word
		}
	}
	return ""
}

func appendPlain(text []byte, dec *scan.Scanner) ([]byte, error) {
	switch next := dec.Next(); {
	case next == scan.Array, next == scan.Object && scalarWrapper(dec) == nil:
		return appendContainer(text, dec, appendPlain)
	case next == scan.Number:
		raw, err := dec.Raw()
		return append(text, raw...), err
	case next == scan.Invalid:
		return nil, errors.New("it is not JSON")
	}
	v, err := readExtended(dec)
	return v.AppendJSON(text), err
}

// appendContainer appends an array or an object without white space, and has appendValue append its values.
func appendContainer(text []byte, dec *scan.Scanner, appendValue func([]byte, *scan.Scanner) ([]byte, error)) (_ []byte, err error) {
	start := len(text) + 1
	item := func(dec *scan.Scanner, name []byte) (err error) {
		if len(text) > start {
			text = append(text, ',')
		}
		if name != nil {
			text = append(append(text, quote(name)...), ':')
		}
		text, err = appendValue(text, dec)
		return err
	}
	if dec.Next() == scan.Array {
		text = append(text, '[')
		err = dec.Array(func(dec *scan.Scanner) error { return item(dec, nil) })
		return append(text, ']'), err
	}
	text = append(text, '{')
	_, err = dec.Object(item)
	return append(text, '}'), err
}

type unwrapper func(raw []byte) (typing.Value, error)

// scalarWrapper looks ahead for an object such as {"$oid": ...}. Wrappers that no column type
// matches, such as $regex and $timestamp, stay objects.
func scalarWrapper(dec *scan.Scanner) unwrapper { return unwrapperOf(firstMemberName(dec)) }

// firstMemberName looks ahead. It returns "" unless an object with a member is next.
func firstMemberName(dec *scan.Scanner) (first string) {
	if dec.Next() != scan.Object {
		return ""
	}
	dec.LookAhead(func() {
		_, _ = dec.Object(func(_ *scan.Scanner, name []byte) error { // the caller meets any error when it reads the object
			first = view(name)
			return errStop
		})
	})
	return first
}

func unwrapperOf(name string) unwrapper {
	switch name {
	case "$oid", "$symbol", "$uuid":
		return func(raw []byte) (typing.Value, error) { return typing.NewString(view(textOf(raw))), nil }
	case "$numberInt", "$numberLong":
		return func(raw []byte) (typing.Value, error) {
			n, err := strconv.ParseInt(view(textOf(raw)), 10, 64)
			return typing.NewInt(n), err
		}
	case "$numberDouble":
		return func(raw []byte) (typing.Value, error) {
			f, err := strconv.ParseFloat(view(textOf(raw)), 64)
			return typing.NewFloat(f), err
		}
	case "$numberDecimal":
		return unwrapDecimal
	case "$date":
		return unwrapDate
	case "$binary":
		return unwrapBinary
	}
	return nil
}

func readWrapped(dec *scan.Scanner, convert unwrapper) (v typing.Value, _ error) {
	raw, err := dec.Raw()
	if err != nil {
		return typing.Value{}, err
	}
	all, err := readMembers(raw)
	hasOneValue := len(all) == 1 || len(all) == 2 && all[1].name == "$type"
	if err == nil && hasOneValue {
		if v, err = convert(all[0].raw); err == nil {
			return v, nil
		}
	}
	return typing.Value{}, errors.New("it is not valid extended JSON")
}

func unwrapDecimal(raw []byte) (typing.Value, error) {
	text := view(textOf(raw))
	if text == "-NaN" {
		text = "NaN"
	}
	v, _, err := typing.Limits{SpecialDecimals: true}.Cast(typing.NewString(text), typing.Type{Kind: typing.Decimal}, typing.Refuse)
	return v, err
}

func unwrapDate(raw []byte) (typing.Value, error) {
	if isString(raw) {
		return typing.Cast(typing.NewString(view(textOf(raw))), typing.Type{Kind: typing.Instant})
	}
	if all, err := readMembers(raw); err == nil {
		raw = textOf(all.get("$numberLong"))
	}
	millis, err := strconv.ParseInt(view(raw), 10, 64)
	return typing.NewInstantMillis(millis), err
}

func unwrapBinary(raw []byte) (typing.Value, error) {
	if all, err := readMembers(raw); err == nil {
		raw = all.get("base64")
	}
	if !isString(raw) {
		return typing.Value{}, errors.New("it has no base64")
	}
	decoded, err := base64.StdEncoding.AppendDecode(nil, textOf(raw))
	return typing.NewBytes(view(decoded)), err
}
