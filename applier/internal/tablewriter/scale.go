package tablewriter

import (
	"slices"
	"strings"

	"tailrace/schemaevo"
	"tailrace/typing"
)

// DuckDB and Snowflake have 38 digits and need a fixed scale, even for a numeric without a precision.
const (
	// quotientScale is what PostgreSQL gives a quotient such as 1/3.0.
	quotientScale = 20
	// identifierScale leaves 28 digits before the point, as many as an Oracle sequence has.
	identifierScale = 10
)

// numberType is the type of a new column. Bare decimals that no scale holds together become text,
// since a column without a schema takes whatever its first batch has.
func (s *columnSample) numberType(rules schemaevo.Rules) typing.Type {
	decimal := decimalFor(s.values, s.usualScale(rules), rules)
	isMisfit := func(v typing.Value) bool {
		_, err := typing.Cast(v, decimal)
		return err != nil
	}
	if s.isBare && !s.isKey && slices.ContainsFunc(s.values, isMisfit) {
		return typing.Type{Kind: typing.String}
	}
	return decimal
}

// usualScale is the scale that the column gets unless its values need another.
func (s *columnSample) usualScale(rules schemaevo.Rules) int {
	switch {
	case !s.isUnbounded:
		return rules.Store(unbounded).Scale
	case s.isKey:
		return identifierScale
	}
	return quotientScale
}

// decimalFor returns the decimal of 38 digits that holds the most of the values, and all that the usual scale
// holds. Among equals it prefers the usual scale, then that of an identifier, and then the one nearest to the usual.
func decimalFor(values []typing.Value, usualScale int, rules schemaevo.Rules) typing.Type {
	const digits = typing.PortablePrecision
	var held [digits + 1]int     // by scale
	lowest, highest := 0, digits // the scales that hold what the usual one does
	for _, v := range values {
		number, err := typing.Cast(v, unbounded)
		if err != nil {
			continue
		}
		whole, fraction, _ := strings.Cut(number.Text(), ".")
		greatestScale := digits - len(strings.TrimLeft(whole, "-0"))
		leastScale := len(strings.TrimRight(fraction, "0"))
		for scale := leastScale; scale <= greatestScale; scale++ {
			held[scale]++
		}
		if leastScale <= usualScale && usualScale <= greatestScale {
			lowest = max(lowest, leastScale)
			highest = min(highest, greatestScale)
		}
	}
	scales := []int{identifierScale}
	for distance := 1; distance <= digits; distance++ {
		scales = append(scales, min(usualScale+distance, digits), max(usualScale-distance, 0))
	}
	best := typing.Type{Kind: typing.Decimal, Precision: digits, Scale: usualScale}
	for _, scale := range scales {
		candidate := typing.Type{Kind: typing.Decimal, Precision: digits, Scale: scale}
		losesNothing := lowest <= scale && scale <= highest
		if losesNothing && held[scale] > held[best.Scale] && rules.Store(candidate) == candidate {
			best = candidate
		}
	}
	return best
}
