package decode

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"

	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// Two kinds of number do not arrive as what they are: an unsigned 64-bit integer, and a numeric without
// a precision in an event without a schema. An event keeps them as they came, because masks and the ids of
// history rows are stored hashes of its values. They become numbers on their way into a column.
//
// A bare decimal is such a numeric: Debezium's object {"scale":2,"value":"BNI="}, with no schema to say that it is 12.34.

// sourceTypeParameter is added by the connector's column.propagate.source.type, to rows but not to keys.
const sourceTypeParameter = "__debezium.source.column.type"

// UnsignedType is the type of a column whose values are Ints that must go through Unsigned.
var UnsignedType = typing.Type{Kind: typing.Decimal, Precision: 20, Bits: 64}

// isUnsigned64 reports whether the connector sends an unsigned 64-bit column as a signed one.
func (s connectSchema) isUnsigned64() bool {
	if s.Type != "int64" || s.Name != "" {
		return false
	}
	name, _ := s.Parameters[sourceTypeParameter].(string)
	switch strings.ToUpper(name) {
	case "BIGINT UNSIGNED", "BIGINT UNSIGNED ZEROFILL", "BIGINT ZEROFILL", // ZEROFILL implies UNSIGNED
		"INT8 UNSIGNED", "INT8 UNSIGNED ZEROFILL", "INT8 ZEROFILL",
		"SERIAL", // MySQL's; that of PostgreSQL has 32 bits
		"UINT64": // Vitess
		return true
	}
	return false
}

// IsNegativeInt reports whether Unsigned would change the value. An unsigned integer from 2^63 up arrives as a negative one.
func IsNegativeInt(v typing.Value) bool { return v.Kind() == typing.Int && v.Int() < 0 }

// Unsigned returns the number that a value of UnsignedType stands for.
func Unsigned(v typing.Value) typing.Value {
	if !IsNegativeInt(v) {
		return v
	}
	positive := binary.BigEndian.AppendUint64([]byte{0}, uint64(v.Int()))
	number, _ := typing.NewDecimal(positive, 0) // nine bytes are within its limits
	return number
}

// mayHaveBareDecimals reports whether the change lacks a schema and is of a relational source, whose own
// JSON comes as strings. The objects in documents and in applications' events belong to the user.
func (d *Decoder) mayHaveBareDecimals(c *change) bool {
	if c.layout != nil || c.Document || c.format == formatPhoenix {
		return false
	}
	if c.format != formatPlain {
		return true
	}
	return !d.options.Append && header(c.record, connectorHeader) != nil
}

// BareDecimal reads a JSON value that is Debezium's VariableScaleDecimal without its schema.
func BareDecimal(v typing.Value) (number typing.Value, found bool) {
	if v.Kind() != typing.JSON || !strings.Contains(v.Raw(), `"scale"`) {
		return typing.Value{}, false
	}
	return readBareDecimal([]byte(v.Raw()))
}

// readBareDecimal takes only what Kafka Connect writes: the two members, and the shortest bytes for the number.
func readBareDecimal(object []byte) (number typing.Value, found bool) {
	all, err := readMembers(object)
	if err != nil || len(all) != 2 || !all.has("scale", "value") || !isString(all.get("value")) {
		return typing.Value{}, false
	}
	scale, isInteger := scan.New(all.get("scale")).Int()
	unscaled, err := base64.StdEncoding.Strict().AppendDecode(nil, textOf(all.get("value")))
	if !isInteger || err != nil {
		return typing.Value{}, false
	}
	repeatsSign := len(unscaled) > 1 && int8(unscaled[0]) == int8(unscaled[1])>>7
	number, err = typing.NewDecimal(unscaled, int(scale))
	return number, err == nil && !repeatsSign
}

// BareDecimalArray turns a JSON array that has only such decimals and nulls into an array of numbers, as the
// schema would have. It returns any other value as it is.
func BareDecimalArray(v typing.Value) typing.Value {
	if v.Kind() != typing.JSON || !strings.HasPrefix(v.Raw(), "[") || !strings.Contains(v.Raw(), `"scale"`) {
		return v
	}
	var items [][]byte
	err := scan.New([]byte(v.Raw())).Array(func(dec *scan.Scanner) error {
		raw, err := dec.Raw()
		number, found := readBareDecimal(raw)
		if !found && !isNull(raw) {
			return errors.New("the item is no decimal")
		}
		items = append(items, number.AppendJSON(nil))
		return err
	})
	if err != nil {
		return v
	}
	return typing.NewJSON("[" + view(bytes.Join(items, []byte(","))) + "]")
}

func (s *Shape) isUnsigned(column string) bool {
	at, found := s.find(column)
	return found && s.Fields[at].Type == UnsignedType
}
