package typing

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
)

var errNoCast = errors.New("there is no cast between the two")

// Cast converts v for a column of the given type, exactly or not at all, within the years 1 to 9999
// and 00:00 to 24:00. NULL and unchanged fit every column. The error never quotes the value, so it
// is safe to log. Use Limits.Cast for the ranges of a given destination.
func Cast(v Value, to Type) (Value, error) {
	if !v.IsSet() {
		return v, nil
	}
	limits := PortableLimits()
	limits.EndOfDay = true
	cast, err := limits.convert(v, to)
	// A date or time must be in range even if it is cast to another kind, such as text.
	temporal := v.kind.dated() || v.kind == Time
	if err == nil && temporal && cast.kind != v.kind {
		_, err = limits.convert(v, Type{Kind: v.kind})
	}
	if err != nil {
		return Value{}, castError(v, to, err)
	}
	return cast, nil
}

// castError says why the value does not fit, and what the user can do about it.
func castError(v Value, to Type, err error) error {
	remedy := alterColumn
	switch {
	case errors.Is(err, errNoUnit):
		remedy = "send schemas, or set the connector's time.precision.mode to isostring"
	case errors.Is(err, errNotANumber) && to.Kind == Decimal:
		remedy = "if it is base64, send schemas or set the connector's decimal.handling.mode to string"
	case errors.Is(err, errTooFine):
		remedy = "set TAILRACE_OUT_OF_RANGE to clamp, which cuts it to microseconds"
	case errors.As(err, new(rangeError)):
		remedy += ", or set TAILRACE_OUT_OF_RANGE to clamp or null"
	}
	return misfitError(v, to, err, remedy)
}

const alterColumn = "alter the column to a type that holds it"

func misfitError(v Value, to Type, cause error, remedy string) error {
	return fmt.Errorf("the %s value does not fit %s: %w; %s", v.kind, to, cause, remedy)
}

func (l Limits) convert(v Value, to Type) (Value, error) {
	switch to.Kind {
	case Bool:
		return castToBool(v)
	case Int, Decimal:
		return l.castToExact(v, to)
	case Float:
		return castToFloat(v, to.bits())
	case Bytes:
		return castToBytes(v)
	case Date, Timestamp, Instant:
		return l.castToDated(v, to.Kind)
	case Time:
		return l.castToTime(v)
	case String:
		return NewString(v.Text()), nil
	case JSON:
		return castToJSON(v), nil
	}
	return Value{}, errNoCast
}

func castToBool(v Value) (Value, error) {
	switch v.kind {
	case Bool:
		return v, nil
	case Int:
		if v.number == 0 || v.number == 1 {
			return NewBool(v.number == 1), nil
		}
		return Value{}, errRange
	case String:
		if b, err := strconv.ParseBool(v.text); err == nil {
			return NewBool(b), nil
		}
		return Value{}, errors.New("it is neither true nor false")
	}
	return Value{}, errNoCast
}

func castToBytes(v Value) (Value, error) {
	switch v.kind {
	case Bytes:
		return v, nil
	case String:
		b, err := base64.StdEncoding.Strict().DecodeString(v.text)
		if err != nil {
			return Value{}, errors.New("it is not base64")
		}
		return NewBytes(string(b)), nil
	}
	return Value{}, errNoCast
}
