package snowflake

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"tailrace/destinations/internal/fit"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	maxJSONBytes = 16 << 20
	// maxRowBytes keeps a staged row, with its positions and offsets, well inside the 128 MB of a VARIANT.
	maxRowBytes  = 96 << 20
	microsPerDay = 86_400_000_000
)

// checkRow refuses what Snowflake would reject, or would store as something else.
func checkRow(columns []schemaevo.Column, values []typing.Value) error {
	for i, v := range values {
		if err := checkValue(v, columns[i].Native); err != nil {
			return fmt.Errorf("column %q: %w", columns[i].Name, err)
		}
	}
	if !(fit.Line{MaxBytes: maxRowBytes}).Holds(values) {
		return fmt.Errorf("the row is over %d MiB once encoded, which is the most that Tailrace sends Snowflake", maxRowBytes>>20)
	}
	return nil
}

func checkValue(v typing.Value, native string) error {
	text := v.Raw()
	kind := v.Kind()
	switch {
	case kind == typing.Time && v.Int() >= microsPerDay:
		return errors.New("a TIME in Snowflake ends before 24:00; alter the column to VARCHAR")
	case (kind == typing.String || kind == typing.JSON) && !utf8.ValidString(text):
		return errors.New("the text is not valid UTF-8")
	case kind == typing.String || kind == typing.Bytes:
		_, limit, _ := splitType(native)
		hasTooManyBytes := limit > 0 && len(text) > limit
		if hasTooManyBytes && (kind == typing.Bytes || utf8.RuneCountInString(text) > limit) { // text is limited in characters
			return fmt.Errorf("the value is too long for %s; widen the column", native)
		}
	case kind == typing.JSON && len(text) > maxJSONBytes:
		return fmt.Errorf("the JSON has %d bytes, and the limit is %d", len(text), maxJSONBytes)
	case kind == typing.JSON:
		if err := (fit.JSON{Keeps: roundTrips}).Check(text); err != nil {
			return fmt.Errorf("%w; make the column VARCHAR", err)
		}
	}
	return nil
}

// roundTrips reports whether PARSE_JSON keeps a number's value. It makes a double of one that has an
// exponent or does not fit NUMBER.
func roundTrips(number string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(number, "-0"), ".")
	if !strings.ContainsAny(number, "eE") && len(whole)+len(fraction) <= maxPrecision && len(fraction) <= maxScale {
		return true
	}
	_, err := typing.Cast(typing.NewString(number), typing.Type{Kind: typing.Float})
	return err == nil
}
