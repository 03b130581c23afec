package decode

import (
	"encoding/base64"
	"errors"
	"strconv"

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

func appendPlain(text []byte, dec *scan.Scanner) (_ []byte, err error) {
	start := len(text) + 1
	item := func(dec *scan.Scanner, name []byte) (err error) {
		if len(text) > start {
			text = append(text, ',')
		}
		if name != nil {
			text = append(append(text, quote(name)...), ':')
		}
		text, err = appendPlain(text, dec)
		return err
	}
	switch next := dec.Next(); {
	case next == scan.Array:
		text = append(text, '[')
		err = dec.Array(func(dec *scan.Scanner) error { return item(dec, nil) })
		return append(text, ']'), err
	case next == scan.Object && scalarWrapper(dec) == nil:
		text = append(text, '{')
		_, err = dec.Object(item)
		return append(text, '}'), err
	case next == scan.Number:
		raw, err := dec.Raw()
		return append(text, raw...), err
	case next == scan.Invalid:
		return nil, errors.New("it is not JSON")
	}
	v, err := readExtended(dec)
	return v.AppendJSON(text), err
}

type unwrapper func(raw []byte) (typing.Value, error)

// scalarWrapper looks ahead for an object such as {"$oid": ...}. Wrappers that no column type
// matches, such as $regex and $timestamp, stay objects.
func scalarWrapper(dec *scan.Scanner) (convert unwrapper) {
	if dec.Next() != scan.Object {
		return nil
	}
	dec.LookAhead(func() {
		_, _ = dec.Object(func(_ *scan.Scanner, name []byte) error { // the caller meets any error when it reads the object
			convert = unwrapperOf(view(name))
			return errStop
		})
	})
	return convert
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
	text := typing.NewString(view(textOf(raw)))
	switch text.Raw() {
	case "NaN", "-NaN", "Infinity", "-Infinity":
		return text, nil
	}
	return typing.Cast(text, typing.Type{Kind: typing.Decimal})
}

func unwrapDate(raw []byte) (typing.Value, error) {
	if isString(raw) {
		return typing.Cast(typing.NewString(view(textOf(raw))), typing.Type{Kind: typing.Instant})
	}
	if all, err := readMembers(raw); err == nil {
		raw = textOf(all.get("$numberLong"))
	}
	const millisBits = 54 // what fits as microseconds
	millis, err := strconv.ParseInt(view(raw), 10, millisBits)
	return typing.NewInstant(millis * 1000), err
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
