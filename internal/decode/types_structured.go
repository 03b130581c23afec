package decode

import (
	"fmt"
	"math/big"
	"strings"

	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// timeParts are the numbers of a value under time.precision.mode=structured, by their names.
type timeParts map[string]int64

// structuredTimes are matched by prefix, since Debezium may add a precision and the column to a name.
// StructuredTimestamp must therefore come before StructuredTime, and likewise for the zoned types.
var structuredTimes = []struct {
	name  string
	kind  typing.Kind
	write func(timeParts) string
}{
	{debeziumTime + "StructuredDate", typing.Date, timeParts.date},
	{debeziumTime + "StructuredTimestamp", typing.Timestamp, func(p timeParts) string { return p.date() + "T" + p.clock() }},
	{debeziumTime + "StructuredTime", typing.Time, timeParts.clock},
	{debeziumTime + "StructuredZonedTimestamp", typing.Instant, func(p timeParts) string { return p.date() + "T" + p.clock() + p.offset() }},
	{debeziumTime + "StructuredZonedTime", typing.String, func(p timeParts) string { return p.clock() + p.offset() }},
	{debeziumTime + "StructuredDuration", typing.String, timeParts.duration},
}

// structuredReader writes the parts as ISO 8601 text, which keeps even MySQL's 0000-00-00, and
// casts the text to kind if nothing is lost by that.
func structuredReader(kind typing.Kind, write func(timeParts) string) reader {
	return reader{json: func(dec *scan.Scanner) (typing.Value, error) {
		parts := timeParts{}
		special := ""
		err := readFields(dec, func(dec *scan.Scanner, name []byte) (err error) {
			switch next := dec.Next(); {
			case next == scan.Null || string(name) == "zoneId":
				return dec.Skip()
			case next == scan.String && string(name) == "specialValue":
				var text []byte
				text, err = dec.Text()
				special = view(text)
			default:
				parts[string(name)], err = readInt64(dec)
			}
			return err
		})
		var v typing.Value
		switch {
		case err != nil:
			return v, err
		case special == "POSITIVE_INFINITY":
			v = typing.NewString("infinity")
		case special == "NEGATIVE_INFINITY":
			v = typing.NewString("-infinity")
		case special != "" || len(parts) == 0:
			return v, mismatch("a structured time")
		default:
			v = typing.NewString(write(parts))
		}
		if cast, _, err := nestedLimits.Cast(v, typing.Type{Kind: kind}, typing.Refuse); err == nil {
			return cast, nil
		}
		return v, nil
	}}
}

func (p timeParts) date() string {
	return fmt.Sprintf("%s-%02d-%02d", isoYear(p["year"]), p["month"], p["day"])
}

// picoseconds is the fraction of a second, which releases of Debezium send in either unit.
func (p timeParts) picoseconds() int64 { return p["picoseconds"] + p["nanos"]*1000 }

func (p timeParts) clock() string {
	return fmt.Sprintf("%02d:%02d:%02d%s", p["hour"], p["minute"], p["second"], fraction(p.picoseconds()))
}

func (p timeParts) offset() string {
	seconds := p["offsetSeconds"]
	if seconds == 0 {
		return "Z"
	}
	sign := '+'
	if seconds < 0 {
		sign = '-'
		seconds = -seconds
	}
	return strings.TrimSuffix(fmt.Sprintf("%c%02d:%02d:%02d", sign, seconds/3600, seconds/60%60, seconds%60), ":00")
}

// duration has the form of interval.handling.mode=string, in which each part has its own sign.
func (p timeParts) duration() string {
	seconds := new(big.Rat).Add(big.NewRat(p["seconds"], 1), big.NewRat(p.picoseconds(), 1e12)).FloatString(12)
	return fmt.Sprintf("P%dY%dM%dDT%dH%dM%sS", p["years"], p["months"], p["days"], p["hours"], p["minutes"],
		strings.TrimSuffix(strings.TrimRight(seconds, "0"), "."))
}
