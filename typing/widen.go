package typing

import (
	"cmp"
	"math"
	"strconv"
)

// maxPrecision is PostgreSQL's, the greatest that a warehouse lets a decimal declare.
const maxPrecision = 1000

// Widen returns the narrowest type that holds v and every value of have. It returns false if have holds
// v already, or if only text would. The destination may lack the type, or be unable to change to it in place.
func Widen(have Type, v Value) (Type, bool) {
	if _, err := Cast(v, have); err == nil {
		return Type{}, false
	}
	for _, needed := range typesHolding(v) {
		if have.Kind == Decimal && needed.Kind == Int {
			continue // it would add more digits than v has
		}
		if wider, ok := WidenTo(have, needed); ok {
			if _, err := Cast(v, wider); err == nil {
				return wider, true
			}
		}
	}
	return Type{}, false
}

// typesHolding lists types that may hold v, the best first.
func typesHolding(v Value) (types []Type) {
	if m, err := v.asMoment(); err == nil && m.infinite == 0 {
		return []Type{{Kind: m.written}}
	}
	d, err := v.asDecimal()
	if err != nil {
		return []Type{{Kind: Float}} // for NaN and the infinities
	}
	if v.kind == Float {
		types = append(types, Type{Kind: Float})
	}
	for _, bits := range [...]int{16, 32, 0} {
		if _, err := Cast(v, Type{Kind: Int, Bits: bits}); err == nil {
			types = append(types, Type{Kind: Int, Bits: bits})
		}
	}
	d = d.trimmed()
	scale := max(int(d.scale), 0)
	exact := Type{Kind: Decimal, Precision: max(d.digitCount()-int(d.scale), 0) + scale, Scale: scale}
	return append(types, exact, Type{Kind: Float})
}

// WidenTo returns the narrowest type that holds every value of both have and declared, if there is one
// and it is not have itself. It is never text.
func WidenTo(have, declared Type) (Type, bool) {
	wider := union(have, declared)
	if wider.Kind == Unknown || wider == have || wider.Precision > maxPrecision {
		return Type{}, false
	}
	return wider, true
}

// union returns a type that holds every value of both types, or the zero Type if only text would.
func union(a, b Type) Type {
	exact := func(t Type) bool { return t.Kind == Int || t.Kind == Decimal }
	// A 64-bit float holds every integer of 53 bits, and so not every one of 64.
	fitsFloat := func(t Type) bool { return t.Kind == Float || t.Kind == Int && t.Bits != 0 }
	switch {
	case a.Kind == Date && b.Kind.dated():
		return Type{Kind: b.Kind}
	case a.Kind == b.Kind && (a.Kind == Int || a.Kind == Float):
		return Type{Kind: a.Kind, Bits: max(a.bits(), b.bits()) % 64} // 64 bits are written as 0
	case fitsFloat(a) && fitsFloat(b):
		return Type{Kind: Float}
	case !exact(a) || !exact(b):
		return Type{}
	case a == Type{Kind: Decimal} || b == Type{Kind: Decimal}:
		return Type{Kind: Decimal}
	}
	scale := max(a.Scale, b.Scale, 0)
	return Type{Kind: Decimal, Precision: max(a.wholeDigits(), b.wholeDigits(), 0) + scale, Scale: scale}
}

func (t Type) bits() int { return cmp.Or(t.Bits, 64) }

func (t Type) greatestInt() int64 { return math.MaxInt64 >> (64 - t.bits()) }

// wholeDigits counts the digits before the point of an Int or a bounded Decimal.
func (t Type) wholeDigits() int {
	if t.Kind == Int {
		return len(strconv.FormatInt(t.greatestInt(), 10))
	}
	return t.Precision - t.Scale
}
