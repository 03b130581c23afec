package typing

import "errors"

// Limits are the ranges of a destination's types.
type Limits struct {
	// FirstDay and LastDay bound a Date, in days from 1970-01-01.
	FirstDay, LastDay int64
	// FirstMicro and LastMicro bound a finite Timestamp or Instant, in microseconds from 1970-01-01.
	FirstMicro, LastMicro int64
	// InfiniteTimes says that a Date, a Timestamp and an Instant can be infinite.
	InfiniteTimes bool
	// EndOfDay says that a Time can be 24:00.
	EndOfDay bool
	// SpecialDecimals says that a Decimal holds NaN and, if it has no precision, the infinities.
	SpecialDecimals bool
}

// PortableLimits returns the ranges that every warehouse has: the years 1 to 9999, and no 24:00.
func PortableLimits() Limits {
	return Limits{FirstDay: firstDay, LastDay: lastDay, FirstMicro: firstDay * microsPerDay, LastMicro: (lastDay+1)*microsPerDay - 1}
}

// Policy says what becomes of a value that is of a column's kind, but beyond its range or precision.
// It is spelled as in the settings.
type Policy string

// The policies. Any other counts as Refuse.
const (
	Refuse Policy = "dead-letter"
	Clamp  Policy = "clamp" // the nearest value that the column holds, or NULL if none is near
	Null   Policy = "null"
)

// rangeError is the error for a value beyond its column's range or precision, which a Policy may replace.
type rangeError struct {
	cause error
	// nearest is the closest value that the column holds. It is NULL if there is none, as for NaN.
	nearest Value
	// infinite says that the value is an infinite time, which nearest replaces under every policy.
	infinite bool
}

func (e rangeError) Error() string { return e.cause.Error() }
func (e rangeError) Unwrap() error { return e.cause }

// Cast converts v for a column of the given type. The result is exact unless replaced is true,
// which under Refuse happens only to an infinite time that the destination cannot hold. Use CastKey
// for a key, or two keys could become one. The error never quotes the value.
func (l Limits) Cast(v Value, to Type, policy Policy) (cast Value, replaced bool, err error) {
	if !v.IsSet() {
		return v, false, nil
	}
	cast, err = l.convert(v, to)
	if err == nil {
		return cast, false, nil
	}
	outOfRange, replaceable := errors.AsType[rangeError](err)
	switch {
	case replaceable && (outOfRange.infinite || policy == Clamp):
		return outOfRange.nearest, true, nil
	case replaceable && policy == Null:
		return Value{}, true, nil
	}
	return Value{}, false, castError(v, to, err)
}

// CastKey is Cast under Refuse. Its error advises no other policy, since none applies to a key.
func (l Limits) CastKey(v Value, to Type) (cast Value, replaced bool, err error) {
	cast, replaced, err = l.Cast(v, to, Refuse)
	if outOfRange, found := errors.AsType[rangeError](err); found {
		err = misfitError(v, to, outOfRange, alterColumn)
	}
	return cast, replaced, err
}
