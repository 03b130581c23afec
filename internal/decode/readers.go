package decode

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"tailrace/internal/decode/avro"
	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// maxPaddedBits is the longest declared length of a bit string. A greater one means "no limit".
const maxPaddedBits = 1 << 16

// reader reads the values of one type that are not null.
type reader struct {
	json func(dec *scan.Scanner) (typing.Value, error)
	// scalar, if there is one, gives the same value for an Avro scalar of avroType.
	scalar   func(number int64, raw []byte) (typing.Value, error)
	avroType avro.Type
}

func (read *reader) orNull(dec *scan.Scanner) (typing.Value, error) {
	if dec.Next() == scan.Null {
		return typing.Value{}, dec.Null()
	}
	return read.json(dec)
}

// integerReader reads an integer from JSON or Avro, and converts it with value.
func integerReader(value func(int64) (typing.Value, error)) reader {
	return reader{
		json: func(dec *scan.Scanner) (typing.Value, error) {
			n, err := readInt64(dec)
			if err != nil {
				return typing.Value{}, err
			}
			return value(n)
		},
		scalar:   func(n int64, _ []byte) (typing.Value, error) { return value(n) },
		avroType: avro.Integer,
	}
}

// bytesReader reads bytes from JSON or Avro, and converts them with value.
func bytesReader(value func([]byte) (typing.Value, error)) reader {
	return reader{
		json: func(dec *scan.Scanner) (typing.Value, error) {
			raw, err := readBase64(dec)
			if err != nil {
				return typing.Value{}, err
			}
			return value(raw)
		},
		scalar:   func(_ int64, raw []byte) (typing.Value, error) { return value(raw) },
		avroType: avro.Bytes,
	}
}

var (
	boolReader  = reader{readBool, func(n int64, _ []byte) (typing.Value, error) { return typing.NewBool(n == 1), nil }, avro.Boolean}
	floatReader = reader{readFloat, floatOfBits, avro.Double}
)

// floatOfBits makes every NaN the same one, as reading JSON does.
func floatOfBits(bits int64, _ []byte) (typing.Value, error) {
	f := math.Float64frombits(uint64(bits))
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return typing.NewFloat(f), nil
}

// valueReader has the readers that must know the placeholder for unchanged values.
type valueReader struct {
	untyped, text, bytes reader
	placeholder          *placeholder
}

func newValueReader(placeholderText string) valueReader {
	p := newPlaceholder(placeholderText)
	text := reader{p.readText, func(_ int64, text []byte) (typing.Value, error) { return p.textValue(text), nil }, avro.String}
	return valueReader{untyped: reader{json: p.readUntyped}, text: text, bytes: bytesReader(p.bytesValue), placeholder: p}
}

func mismatch(expected string) error {
	return fmt.Errorf("the value is not %s, as its schema says it is", expected)
}

func readBool(dec *scan.Scanner) (typing.Value, error) {
	b, err := dec.Bool()
	if err != nil {
		return typing.Value{}, mismatch("a boolean")
	}
	return typing.NewBool(b), nil
}

func readInt64(dec *scan.Scanner) (int64, error) {
	n, ok := dec.Int()
	if !ok {
		return 0, mismatch("a 64-bit integer")
	}
	return n, nil
}

// int64Reader is integerReader for a conversion that cannot fail.
func int64Reader(value func(int64) typing.Value) reader {
	return integerReader(func(n int64) (typing.Value, error) { return value(n), nil })
}

func readFloat(dec *scan.Scanner) (typing.Value, error) {
	if dec.Next() == scan.String {
		switch raw, _ := dec.Raw(); string(raw) {
		case `"NaN"`:
			return typing.NewFloat(math.NaN()), nil
		case `"Infinity"`:
			return typing.NewFloat(math.Inf(1)), nil
		case `"-Infinity"`:
			return typing.NewFloat(math.Inf(-1)), nil
		}
	} else if f, ok := dec.Float(); ok {
		return typing.NewFloat(f), nil
	}
	return typing.Value{}, mismatch("a float")
}

func readBase64(dec *scan.Scanner) (decoded []byte, err error) {
	text, err := dec.Text()
	if err == nil {
		decoded = dec.Take(base64.StdEncoding.DecodedLen(len(text)))
		var n int
		n, err = base64.StdEncoding.Decode(decoded, text)
		decoded = decoded[:n]
	}
	if err != nil {
		return nil, mismatch("base64")
	}
	return decoded, nil
}

func readNumber(dec *scan.Scanner) (typing.Value, error) {
	raw, err := dec.Raw()
	if err != nil {
		return typing.Value{}, err
	}
	return typing.ParseNumber(view(raw))
}

func decimalReader(scale int) reader {
	read := bytesReader(func(unscaled []byte) (typing.Value, error) { return typing.NewDecimal(unscaled, scale) })
	fromBase64 := read.json
	read.json = func(dec *scan.Scanner) (typing.Value, error) {
		if dec.Next() == scan.Number { // decimal.format=NUMERIC
			return readNumber(dec)
		}
		return fromBase64(dec)
	}
	return read
}

func readVariableDecimal(dec *scan.Scanner) (typing.Value, error) {
	var unscaled []byte
	scale := math.MaxInt // out of range unless the struct says otherwise
	err := readFields(dec, func(dec *scan.Scanner, name []byte) (err error) {
		switch string(name) {
		case "scale":
			var n int64
			n, err = readInt64(dec)
			scale = int(n)
		case "value":
			unscaled, err = readBase64(dec)
		default:
			err = dec.Skip()
		}
		return err
	})
	if err != nil {
		return typing.Value{}, err
	}
	return typing.NewDecimal(unscaled, scale)
}

// bitsReader turns the little-endian bytes of a bit string into its digits, highest first. Debezium
// drops leading zeros, which come back up to the declared length if there is one.
func (r valueReader) bitsReader(schema connectSchema) reader {
	length, err := strconv.Atoi(fmt.Sprint(schema.Parameters["length"]))
	if err != nil || length > maxPaddedBits {
		length = 0
	}
	return bytesReader(func(raw []byte) (typing.Value, error) {
		v, err := r.placeholder.bytesValue(raw)
		if err != nil || v.IsUnchanged() {
			return v, err
		}
		bigEndian := []byte(v.Raw())
		slices.Reverse(bigEndian)
		digits := new(big.Int).SetBytes(bigEndian).Text(2)
		return typing.NewString(strings.Repeat("0", max(length-len(digits), 0)) + digits), nil
	})
}
