package postgres

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"tailrace/schemaevo"
	"tailrace/typing"
)

// limits begin in 4714 BC. The server's timestamps go on for 30 years after a typing.Value's end.
var limits = typing.Limits{
	FirstDay: -2_440_588, LastDay: 2_145_042_905, FirstMicro: -2_440_588 * microsPerDay, LastMicro: math.MaxInt64 - 1,
	InfiniteTimes: true, EndOfDay: true, SpecialDecimals: true,
}

// checkRow refuses what the server would reject, or would store as something else. The sizes of rows
// and keys are left to the server, since they count after compression.
func checkRow(columns []schemaevo.Column, values []typing.Value) error {
	for i := range values {
		if kind := values[i].Kind(); kind == typing.String || kind == typing.JSON {
			if err := checkText(values[i].Raw(), kind, columns[i].Native); err != nil {
				return fmt.Errorf("column %q: %w", columns[i].Name, err)
			}
		}
	}
	return nil
}

func checkText(text string, kind typing.Kind, native string) error {
	switch {
	case strings.IndexByte(text, 0) >= 0:
		return errors.New("the text has a NUL character, which PostgreSQL cannot store; remove it at the source, or exclude the column")
	case !utf8.ValidString(text):
		return errors.New("the text is not valid UTF-8")
	case kind == typing.JSON && native != "json" && escapesNUL(text):
		return errors.New(`the JSON has \u0000, which jsonb cannot store; alter the column to json`)
	}
	// The server would drop trailing spaces to make it fit.
	if length, bounded := strings.CutPrefix(native, varchar+"("); bounded {
		most, _ := strconv.Atoi(strings.TrimSuffix(length, ")"))
		if len(text) > most && utf8.RuneCountInString(text) > most {
			return fmt.Errorf("the text is too long for %s; widen the column", native)
		}
	}
	return nil
}

func escapesNUL(document string) bool {
	for {
		_, escaped, found := strings.Cut(document, `\`)
		if !found || escaped == "" {
			return false
		}
		if strings.HasPrefix(escaped, "u0000") {
			return true
		}
		document = escaped[1:]
	}
}
