package decode

import (
	"errors"
	"math"

	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

var nestedLimits = typing.Limits{
	FirstDay: math.MinInt32, LastDay: math.MaxInt32, FirstMicro: 1 - math.MaxInt64, LastMicro: math.MaxInt64 - 1,
	InfiniteTimes: true, EndOfDay: true,
}

// appendNested writes a value inside JSON as a column of its type would hold it.
func appendNested(text []byte, v typing.Value, t typing.Type) ([]byte, error) {
	if v.IsUnchanged() {
		return nil, errors.New("only a part of the value is marked as unchanged")
	}
	// JSON has no ranges, so a value that cannot be cast is written as it came.
	if cast, _, err := nestedLimits.Cast(v, typing.Type{Kind: t.Kind}, typing.Refuse); err == nil {
		v = cast
	}
	return v.AppendJSON(text), nil
}

func structReader(shape *Shape) reader {
	return reader{json: func(dec *scan.Scanner) (_ typing.Value, err error) {
		values := make([]typing.Value, len(shape.Fields))
		if err := shape.readInto(dec, values); err != nil {
			return typing.Value{}, err
		}
		text := []byte{'{'}
		for i, field := range shape.Fields {
			if i > 0 {
				text = append(text, ',')
			}
			text = append(typing.NewString(field.Name).AppendJSON(text), ':')
			if text, err = appendNested(text, values[i], field.Type); err != nil {
				return typing.Value{}, err
			}
		}
		return typing.NewJSON(view(append(text, '}'))), nil
	}}
}

func (r valueReader) arrayReader(itemType typing.Type, readItem reader) reader {
	return reader{json: func(dec *scan.Scanner) (typing.Value, error) {
		raw, err := dec.Raw()
		if err != nil {
			return typing.Value{}, err
		}
		if r.placeholder.isComposite(raw) {
			return typing.Unchanged(), nil
		}
		if raw[0] != '[' {
			return typing.Value{}, mismatch("an array")
		}
		text := append(make([]byte, 0, len(raw)), '[')
		err = scan.New(raw).Array(func(dec *scan.Scanner) error {
			if len(text) > 1 {
				text = append(text, ',')
			}
			item, err := readItem.orNull(dec)
			if err == nil {
				text, err = appendNested(text, item, itemType)
			}
			return err
		})
		if err != nil {
			return typing.Value{}, err
		}
		return typing.NewJSON(view(append(text, ']'))), nil
	}}
}

// compileMap reads a map as a JSON object. JsonConverter sends one whose keys are not strings as an
// array of pairs.
func (r valueReader) compileMap(schema connectSchema) (reader, error) {
	if schema.Keys == nil || schema.Values == nil {
		return r.untyped, nil
	}
	_, readKey, keyErr := r.compile(*schema.Keys)
	valueType, readValue, err := r.compile(*schema.Values)
	if err = errors.Join(keyErr, err); err != nil {
		return reader{}, err
	}
	return reader{json: func(dec *scan.Scanner) (typing.Value, error) {
		raw, err := dec.Raw()
		if err != nil {
			return typing.Value{}, err
		}
		if r.placeholder.isComposite(raw) {
			return typing.Unchanged(), nil
		}
		text := append(make([]byte, 0, len(raw)), '{')
		err = eachEntry(scan.New(raw), readKey, func(key string, dec *scan.Scanner) error {
			if len(text) > 1 {
				text = append(text, ',')
			}
			text = append(typing.NewString(key).AppendJSON(text), ':')
			value, err := readValue.orNull(dec)
			if err == nil {
				text, err = appendNested(text, value, valueType)
			}
			return err
		})
		if err != nil { // not passed on, since it may name a key, which is the row's data
			return typing.Value{}, mismatch("a map of the declared types")
		}
		return typing.NewJSON(view(append(text, '}'))), nil
	}}, nil
}

func eachEntry(dec *scan.Scanner, readKey reader, entry func(key string, dec *scan.Scanner) error) error {
	if dec.Next() == scan.Object {
		_, err := dec.Object(func(dec *scan.Scanner, key []byte) error { return entry(view(key), dec) })
		return err
	}
	return dec.Array(func(dec *scan.Scanner) error {
		var key typing.Value
		parts := 0
		err := dec.Array(func(dec *scan.Scanner) (err error) {
			parts++
			if parts == 1 {
				key, err = readKey.orNull(dec)
				return err
			}
			return entry(key.Text(), dec)
		})
		if err == nil && (parts != 2 || !key.IsSet()) {
			return errors.New("an entry is not a key and a value")
		}
		return err
	})
}
