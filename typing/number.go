package typing

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// maxScale lies above PostgreSQL's widest numeric. It keeps 1e999999999 from being spelled out.
const maxScale = 200_000

var (
	errNotANumber = errors.New("it is not a plainly written number")
	errExponent   = errors.New("its exponent is out of range")
)

// NewDecimal returns the Decimal unscaled × 10^-scale, where unscaled is big-endian two's
// complement, as Kafka Connect sends it.
func NewDecimal(unscaled []byte, scale int) (Value, error) {
	if scale > maxScale || scale < -maxScale {
		return Value{}, errExponent
	}
	if len(unscaled) == 0 || len(unscaled) > maxScale/2 {
		return Value{}, errNotANumber
	}
	if len(unscaled) <= 8 {
		n := int64(int8(unscaled[0]))
		for _, b := range unscaled[1:] {
			n = n<<8 | int64(b)
		}
		return Value{tag: tag{kind: Decimal}, number: n, scale: int32(scale)}, nil
	}
	n := new(big.Int).SetBytes(unscaled)
	negative := unscaled[0] >= 0x80
	if negative {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	return decimalOfDigits(n.String(), scale), nil
}

func decimalOfDigits(digits string, scale int) Value {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return Value{tag: tag{kind: Decimal}, number: n, scale: int32(scale)}
	}
	return Value{tag: tag{kind: Decimal}, text: digits, scale: int32(scale)}
}

// ParseNumber reads a JSON number that came without a schema, keeping every digit.
func ParseNumber(literal string) (Value, error) {
	v, err := parseDecimal(literal)
	isInt64 := err == nil && v.text == "" && v.scale == 0 && strings.IndexByte(literal, '.') < 0
	if isInt64 {
		v.kind = Int
	}
	v.untyped = true
	return v, err
}

// parseDecimal takes only numbers as JSON writes them, so that "007" and "7" never become one key.
func parseDecimal(s string) (Value, error) {
	rest, negative := strings.CutPrefix(s, "-")
	whole, rest := cutDigits(rest)
	leadingZero := len(whole) > 1 && whole[0] == '0'
	if whole == "" || leadingZero {
		return Value{}, errNotANumber
	}
	var fraction string
	if after, found := strings.CutPrefix(rest, "."); found {
		fraction, rest = cutDigits(after)
		if fraction == "" {
			return Value{}, errNotANumber
		}
	}
	scale := len(fraction)
	if rest != "" {
		exponent, err := strconv.ParseInt(rest[1:], 10, 32)
		isExponent := rest[0] == 'e' || rest[0] == 'E'
		if !isExponent || err != nil {
			return Value{}, errNotANumber
		}
		scale -= int(exponent)
	}
	if scale > maxScale || scale < -maxScale {
		return Value{}, errExponent
	}
	mayOverflowInt64 := len(whole)+len(fraction) > 18
	if mayOverflowInt64 {
		digits := strings.TrimLeft(whole+fraction, "0")
		if digits == "" {
			digits = "0"
		} else if negative {
			digits = "-" + digits
		}
		return decimalOfDigits(digits, scale), nil
	}
	var n int64
	for _, digits := range [...]string{whole, fraction} {
		for i := range len(digits) {
			n = n*10 + int64(digits[i]-'0')
		}
	}
	if negative {
		n = -n
	}
	return Value{tag: tag{kind: Decimal}, number: n, scale: int32(scale)}, nil
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return s[:i], s[i:]
}

// trimmed returns the one spelling of a Decimal that has no trailing zeros.
func (v Value) trimmed() Value {
	if v.text != "" {
		digits := strings.TrimRight(v.text, "0")
		return decimalOfDigits(digits, int(v.scale)-(len(v.text)-len(digits)))
	}
	if v.number == 0 {
		return Value{tag: tag{kind: Decimal}}
	}
	n := v.number
	scale := v.scale
	for n%10 == 0 {
		n /= 10
		scale--
	}
	return Value{tag: tag{kind: Decimal}, number: n, scale: scale}
}

// digitCount counts the digits of a Decimal's unscaled value; zero has none.
func (v Value) digitCount() int {
	if v.text != "" {
		return len(strings.TrimPrefix(v.text, "-"))
	}
	count := 0
	for n := v.number; n != 0; n /= 10 {
		count++
	}
	return count
}

func (v Value) unscaled() string {
	if v.text != "" {
		return v.text
	}
	return strconv.FormatInt(v.number, 10)
}

func (v Value) appendDecimal(b []byte) []byte {
	digits, negative := strings.CutPrefix(v.unscaled(), "-")
	if negative {
		b = append(b, '-')
	}
	scale := int(v.scale)
	switch {
	case scale <= 0 && digits == "0":
		return append(b, '0')
	case scale <= 0:
		b = append(b, digits...)
		return append(b, strings.Repeat("0", -scale)...)
	case scale >= len(digits):
		b = append(b, "0."...)
		b = append(b, strings.Repeat("0", scale-len(digits))...)
		return append(b, digits...)
	}
	point := len(digits) - scale
	b = append(b, digits[:point]...)
	b = append(b, '.')
	return append(b, digits[point:]...)
}

// asDecimal reads any value that holds a number. A Float counts as its shortest spelling.
func (v Value) asDecimal() (Value, error) {
	if _, found := v.notFinite(); found {
		return Value{}, errNotFinite
	}
	switch v.kind {
	case Decimal:
		return v, nil
	case Int, Bool:
		return Value{tag: tag{kind: Decimal}, number: v.number}, nil
	case Float:
		return parseDecimal(strconv.FormatFloat(v.Float(), 'g', -1, 64))
	case String:
		return parseDecimal(v.text)
	}
	return Value{}, errNoCast
}

// exactFloat returns the float that prints as the Decimal's own digits, if there is one.
func (v Value) exactFloat(bits int) (float64, bool) {
	v = v.trimmed()
	digits := v.digitCount()
	// A float64 holds 15 digits, and powers of ten up to 1e22, exactly. Their quotient is correctly rounded.
	operandsExact := bits == 64 && digits <= 15 && v.scale >= 0 && v.scale <= 22
	if operandsExact {
		return float64(v.number) / math.Pow10(int(v.scale)), true
	}
	f, err := strconv.ParseFloat(string(v.appendDecimal(nil)), bits)
	if err != nil {
		return 0, false
	}
	// Java does not always print the shortest spelling, so the given length counts too.
	for _, precision := range [...]int{-1, digits - 1} {
		printed, err := parseDecimal(strconv.FormatFloat(f, 'e', precision, bits))
		if err == nil && printed.trimmed() == v {
			return f, true
		}
	}
	return 0, false
}
