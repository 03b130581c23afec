package typing

import (
	"encoding/binary"
	"math"
)

// Value is one cell, in one of three states: set, NULL or unchanged. The zero Value is NULL.
type Value struct {
	text   string // String, Bytes, JSON; a Decimal's signed digits if too long for number, or its NaN or Infinity
	number int64
	scale  int32
	tag
}

// tag groups three fields so that Value has only four, the most that the compiler keeps in registers. With more, every
// call that passes a Value copies it through memory.
type tag struct {
	kind      Kind
	unchanged bool
	untyped   bool // a number that came without a schema
}

// Unchanged returns the marker for a value that the source did not send because it stayed the same.
func Unchanged() Value { return Value{tag: tag{unchanged: true}} }

// NewBool returns a Bool.
func NewBool(b bool) Value {
	if b {
		return Value{tag: tag{kind: Bool}, number: 1}
	}
	return Value{tag: tag{kind: Bool}}
}

// NewInt returns an Int.
func NewInt(n int64) Value { return Value{tag: tag{kind: Int}, number: n} }

// NewFloat returns a Float.
func NewFloat(f float64) Value {
	return Value{tag: tag{kind: Float}, number: int64(math.Float64bits(f))}
}

// NewString returns a String.
func NewString(s string) Value { return Value{tag: tag{kind: String}, text: s} }

// NewBytes returns Bytes that hold the bytes of s.
func NewBytes(s string) Value { return Value{tag: tag{kind: Bytes}, text: s} }

// NewJSON returns a JSON value. The caller vouches that text is valid JSON.
func NewJSON(text string) Value { return Value{tag: tag{kind: JSON}, text: text} }

// NewDate returns the Date that lies the given days after 1970-01-01.
func NewDate(days int64) Value { return Value{tag: tag{kind: Date}, number: days} }

// NewTime returns the Time that lies the given microseconds after midnight.
func NewTime(micros int64) Value { return Value{tag: tag{kind: Time}, number: micros} }

// NewTimestamp returns the Timestamp that lies the given microseconds after 1970-01-01 00:00.
func NewTimestamp(micros int64) Value { return Value{tag: tag{kind: Timestamp}, number: micros} }

// NewInstant returns the Instant that lies the given microseconds after the Unix epoch.
func NewInstant(micros int64) Value { return Value{tag: tag{kind: Instant}, number: micros} }

// inMillis is the scale of an Instant whose number counts milliseconds, because microseconds would overflow.
const inMillis = -3

// NewInstantMillis returns the Instant that lies the given milliseconds after the Unix epoch. It may lie beyond
// what microseconds can count. Its text is then still exact, but Int is meaningless, and it fits no column of times.
func NewInstantMillis(millis int64) Value {
	if millis > math.MaxInt64/1000 || millis < math.MinInt64/1000 {
		return Value{tag: tag{kind: Instant}, number: millis, scale: inMillis}
	}
	return NewInstant(millis * 1000)
}

// Kind is the kind of a set value, and Unknown for the other two states.
func (v Value) Kind() Kind { return v.kind }

// IsSet reports whether v is neither NULL nor unchanged.
func (v Value) IsSet() bool { return v.kind != Unknown }

// IsUnchanged reports whether the source left v out because it stayed the same.
func (v Value) IsUnchanged() bool { return v.unchanged }

// Int returns an Int, a Bool as 0 or 1, a Date in days, and the other times in microseconds.
func (v Value) Int() int64 { return v.number }

// Float returns a Float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.number)) }

// Raw returns the contents of a String, of Bytes or of JSON.
func (v Value) Raw() string { return v.text }

// AppendKey appends an encoding in which two values of one column are equal exactly when SQL
// finds them equal. Encodings can be joined without ambiguity.
func (v Value) AppendKey(b []byte) []byte {
	switch v.kind {
	case Decimal:
		v = v.trimmed()
	case Float:
		if f := v.Float(); f == 0 {
			v = NewFloat(0)
		} else if math.IsNaN(f) {
			v = NewFloat(math.NaN())
		}
	}
	b = binary.AppendVarint(b, v.number)
	b = binary.AppendVarint(b, int64(v.scale))
	b = binary.AppendUvarint(b, uint64(len(v.text)))
	return append(b, v.text...)
}
