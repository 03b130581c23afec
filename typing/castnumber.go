package typing

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

var (
	errRange     = errors.New("it is out of range")
	errFraction  = errors.New("digits after the point would be lost")
	errRounded   = errors.New("it would be rounded")
	errNotFinite = errors.New("it is not a finite number")
)

// notFinite reads NaN and the infinities as Kafka Connect and decimal.handling.mode=string spell them.
func (v Value) notFinite() (f float64, found bool) {
	switch v.kind {
	case Float:
		f = v.Float()
		return f, math.IsNaN(f) || math.IsInf(f, 0)
	case String, Decimal:
		switch v.text {
		case "NaN", "NAN":
			return math.NaN(), true
		case "Infinity", "POSITIVE_INFINITY":
			return math.Inf(1), true
		case "-Infinity", "NEGATIVE_INFINITY":
			return math.Inf(-1), true
		}
	}
	return 0, false
}

// extreme returns the greatest or least value of an Int or a Decimal, and NULL if it has none.
func (t Type) extreme(negative bool) Value {
	switch {
	case t.Kind == Int && negative:
		return NewInt(-t.greatestInt() - 1)
	case t.Kind == Int:
		return NewInt(t.greatestInt())
	case t.Precision == 0:
		return Value{}
	case negative:
		return decimalOfDigits("-"+strings.Repeat("9", t.Precision), t.Scale)
	}
	return decimalOfDigits(strings.Repeat("9", t.Precision), t.Scale)
}

func notFiniteError(f float64, to Type) error {
	if math.IsNaN(f) {
		return rangeError{cause: errNotFinite}
	}
	return rangeError{cause: errNotFinite, nearest: to.extreme(f < 0)}
}

func (v Value) negative() bool { return v.number < 0 || strings.HasPrefix(v.text, "-") }

// rounded shortens a Decimal to a lower scale, with halves away from zero as in SQL.
func (v Value) rounded(scale int) Value {
	digits := strings.TrimPrefix(v.unscaled(), "-")
	keep := len(digits) - (int(v.scale) - scale)
	if keep < 0 {
		return Value{tag: tag{kind: Decimal}}
	}
	n, _ := new(big.Int).SetString("0"+digits[:keep], 10)
	if digits[keep] >= '5' {
		n.Add(n, big.NewInt(1))
	}
	if v.negative() {
		n.Neg(n)
	}
	return decimalOfDigits(n.String(), scale)
}

// clampTo converts a Decimal to an Int or a bounded Decimal, whose scale must be enough for it.
// If the value is too large, it returns the type's greatest or least value, and false.
func (v Value) clampTo(to Type) (nearest Value, fits bool) {
	digits := v.digitCount()
	tooManyWholeDigits := digits > 0 && digits-int(v.scale) > to.wholeDigits()
	if tooManyWholeDigits {
		return to.extreme(v.negative()), false
	}
	if to.Kind == Decimal {
		return v, true
	}
	n, err := strconv.ParseInt(v.Text(), 10, 64)
	if err != nil || n > to.greatestInt() || n < -to.greatestInt()-1 {
		return to.extreme(v.negative()), false
	}
	return NewInt(n), true
}

// castToExact casts to an Int or a Decimal.
func (l Limits) castToExact(v Value, to Type) (Value, error) {
	if v.kind == Int && to == (Type{Kind: Int}) {
		return NewInt(v.number), nil
	}
	if f, found := v.notFinite(); found {
		columnHoldsIt := l.SpecialDecimals && to.Kind == Decimal && (math.IsNaN(f) || to.Precision == 0)
		if columnHoldsIt {
			return Value{tag: tag{kind: Decimal}, text: string(appendFloat(nil, f))}, nil
		}
		return Value{}, notFiniteError(f, to)
	}
	d, err := v.asDecimal()
	unbounded := to == Type{Kind: Decimal}
	if err != nil || unbounded {
		return d, err
	}
	if int(d.scale) > to.Scale {
		d = d.trimmed()
		losesDigits := int(d.scale) > to.Scale && d.digitCount() > 0
		if losesDigits {
			nearest, _ := d.rounded(to.Scale).clampTo(to)
			return Value{}, rangeError{cause: errFraction, nearest: nearest}
		}
	}
	nearest, fits := d.clampTo(to)
	if !fits {
		return Value{}, rangeError{cause: errRange, nearest: nearest}
	}
	return nearest, nil
}

func castToFloat(v Value, bits int) (Value, error) {
	if f, found := v.notFinite(); found {
		return NewFloat(f), nil
	}
	fitsAsItIs := v.kind == Float && (bits == 64 || float64(float32(v.Float())) == v.Float())
	if fitsAsItIs {
		return v, nil
	}
	d, err := v.asDecimal()
	if err != nil {
		return Value{}, err
	}
	if f, exact := d.exactFloat(bits); exact {
		return NewFloat(f), nil
	}
	greatest := math.MaxFloat64
	if bits == 32 {
		greatest = math.MaxFloat32
	}
	nearest, _ := strconv.ParseFloat(d.Text(), bits)
	return Value{}, rangeError{cause: errRounded, nearest: NewFloat(min(max(nearest, -greatest), greatest))}
}
