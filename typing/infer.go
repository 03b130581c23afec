package typing

import "strings"

// PortablePrecision is the widest decimal that every warehouse has.
const PortablePrecision = 38

// Infer returns the type for a new column, given the type that its earlier values suggested
// (the zero Type at first) and one more value.
//
// Numbers widen to hold each other. So do dates and times in ISO 8601 text, unless other text comes
// too, which makes the column text. In any other mix the first kind is kept, as it would be if the
// column had been created already.
func Infer(soFar Type, v Value) Type {
	if !v.IsSet() || soFar.Kind == String {
		return soFar
	}
	if v.kind == String && (soFar.Kind == Unknown || soFar.Kind.dated()) {
		return Type{Kind: inferText(soFar.Kind, v.text)}
	}
	next := typeOf(v)
	if soFar.Kind == Unknown {
		return next
	}
	if soFar.Kind == Float && next.Kind == Int {
		if _, err := Cast(v, soFar); err != nil {
			return Type{Kind: Decimal}
		}
	}
	bothNumeric := soFar.Kind.numeric() && next.Kind.numeric()
	if !bothNumeric || next == soFar || next.Kind == Int {
		return soFar
	}
	if soFar.Kind == Int {
		return next
	}
	return Type{Kind: Decimal}
}

func inferText(soFar Kind, text string) Kind {
	next := kindOfText(text)
	switch {
	case soFar == Unknown, soFar == Date && next.dated():
		return next
	case next == soFar, next == Date, infinitySign(text) != 0:
		return soFar
	}
	return String
}

// kindOfText returns Date, Timestamp or Instant for text in a full form of RFC 3339, with or without the
// offset, whose value every warehouse holds exactly. For any other text it returns String.
func kindOfText(text string) Kind {
	m, err := parseMoment(text)
	if err != nil || m.infinite != 0 {
		return String
	}
	signedYear := text[0] < '0'
	portable := !m.tooFine && firstDay <= m.day && m.day <= lastDay
	if signedYear || !portable || !isStandardForm(text, m.written) {
		return String
	}
	return m.written
}

// isStandardForm reports whether a valid date, or date and time, has the separators of RFC 3339, its
// seconds, and any offset as Z or ±hh:mm.
func isStandardForm(text string, written Kind) bool {
	if written == Date {
		return true
	}
	const afterMinutes = len("15:04")
	_, clock, hasT := strings.Cut(text, "T")
	if !hasT || !strings.HasPrefix(clock[afterMinutes:], ":") || strings.Contains(clock, ",") {
		return false
	}
	sign := text[len(text)-len("+07:00")]
	return written == Timestamp || text[len(text)-1] == 'Z' || sign == '+' || sign == '-'
}

func (k Kind) numeric() bool { return k == Int || k == Float || k == Decimal }

// typeOf returns the type that one value suggests. For a number without a schema, that depends on its digits.
func typeOf(v Value) Type {
	if v.kind != Decimal || !v.untyped {
		return Type{Kind: v.kind}
	}
	integerBeyond64Bits := v.scale == 0 && v.text != ""
	if integerBeyond64Bits && v.digitCount() <= PortablePrecision {
		return Type{Kind: Decimal, Precision: PortablePrecision}
	}
	if _, exact := v.exactFloat(64); exact {
		return Type{Kind: Float}
	}
	return Type{Kind: Decimal}
}
