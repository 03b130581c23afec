package scan

import (
	"math"
	"strconv"
)

// safeDigits is the most decimal digits that always fit a uint64.
const safeDigits = 19

// Uint reads text that holds only digits, which may begin with zeros.
func Uint(text []byte) (_ uint64, ok bool) {
	if len(text) > safeDigits {
		n, err := strconv.ParseUint(string(text), 10, 64)
		return n, err == nil
	}
	n, end := appendDigits(0, text, 0)
	return n, end > 0 && end == len(text)
}

// integerPart reads the sign and the digits with which a number begins. It reports no digits if
// JSON does not allow them. N overflows if there are more than safeDigits.
func (s *Scanner) integerPart() (negative bool, n uint64, digits, end int) {
	negative = s.peek() == '-'
	start := s.at
	if negative {
		start++
	}
	n, end = appendDigits(0, s.in, start)
	hasLeadingZero := end > start+1 && s.in[start] == '0'
	if hasLeadingZero {
		return false, 0, 0, start
	}
	return negative, n, end - start, end
}

// hasFractionOrExponent reports whether a fraction or an exponent begins at an index.
func (s *Scanner) hasFractionOrExponent(at int) bool {
	return at < len(s.in) && (s.in[at] == '.' || s.in[at]|0x20 == 'e')
}

// Int reads a number that has neither a fraction nor an exponent, and fits 64 bits.
func (s *Scanner) Int() (_ int64, ok bool) {
	negative, n, digits, end := s.integerPart()
	if digits == 0 || digits > safeDigits || s.hasFractionOrExponent(end) {
		return 0, false
	}
	s.at = end
	if negative {
		return -int64(n), n <= -math.MinInt64
	}
	return int64(n), n <= math.MaxInt64
}

// Float reads a number as the nearest float, unless it is out of range.
func (s *Scanner) Float() (_ float64, ok bool) {
	negative, n, digits, end := s.integerPart()
	places := 0
	if digits > 0 && end < len(s.in) && s.in[end] == '.' {
		point := end
		n, end = appendDigits(n, s.in, point+1)
		places = end - point - 1
	}
	fitsMantissa := digits+places <= safeDigits && n <= 1<<53
	if places > 0 && fitsMantissa && !s.hasFractionOrExponent(end) {
		// Both operands are exact, so the quotient is correctly rounded.
		f := float64(n) / math.Pow10(places)
		s.at = end
		if negative {
			f = -f
		}
		return f, true
	}
	start := s.at
	if s.Next() != Number || s.skipNumber() != nil {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(s.in[start:s.at]), 64)
	return f, err == nil
}

func (s *Scanner) skipNumber() error {
	in, at := s.in, s.at
	if in[at] == '-' {
		at++
	}
	end := digitsEnd(in, at)
	if end > at && in[at] == '0' {
		end = at + 1
	}
	if end > at && end < len(in) && in[end] == '.' {
		at = end + 1
		end = digitsEnd(in, at)
	}
	if end > at && end < len(in) && in[end]|0x20 == 'e' {
		at = end + 1
		if at < len(in) && (in[at] == '+' || in[at] == '-') {
			at++
		}
		end = digitsEnd(in, at)
	}
	s.at = end
	if end == at {
		return s.expected("a digit")
	}
	return nil
}
