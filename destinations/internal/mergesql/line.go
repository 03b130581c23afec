package mergesql

import (
	"fmt"
	"time"

	"tailrace/cdc"
	"tailrace/typing"
)

// AppendJSON appends cells as a JSON array of their canonical texts and nulls. As strings, numbers
// keep their digits through any JSON parser, and JSON's null stays apart from SQL's.
func AppendJSON(b []byte, cells []typing.Value) []byte { return escapedOnce.appendArray(b, cells) }

// AppendQuotedJSON appends a JSON string that holds what AppendJSON appends.
func AppendQuotedJSON(b []byte, cells []typing.Value) []byte {
	return append(escapedTwice.appendArray(append(b, '"'), cells), '"')
}

// LeastJSONSize is a lower bound on the size of the rows' arrays that is quick to find.
func LeastJSONSize(rows []cdc.Row) (size int) {
	const leastBookkeeping = 90
	for i := range rows {
		size += leastBookkeeping
		for _, v := range rows[i].Values {
			size += len(v.Raw()) + len(`"",`)
		}
	}
	return size
}

// escaping has what each byte becomes inside a JSON string; it is empty for one that stays.
type escaping struct {
	needed [256]bool
	of     [256]string
	// twice says that the array is itself inside a string.
	twice bool
}

var escapedOnce, escapedTwice = newEscapings()

func newEscapings() (once, twice *escaping) {
	once = &escaping{}
	twice = &escaping{twice: true}
	for c := range ' ' {
		once.of[c] = fmt.Sprintf(`\u%04x`, c)
	}
	once.of['"'] = `\"`
	once.of['\\'] = `\\`
	once.of['\n'] = `\n`
	once.of['\r'] = `\r`
	once.of['\t'] = `\t`
	for c, escape := range once.of {
		once.needed[c] = escape != ""
		twice.needed[c] = escape != ""
	}
	for c, escape := range once.of {
		twice.of[c] = string(once.appendEscaped(nil, escape))
	}
	return once, twice
}

func (e *escaping) appendEscaped(b []byte, text string) []byte {
	start := 0
	for i := range len(text) {
		if c := text[i]; e.needed[c] {
			b = append(append(b, text[start:i]...), e.of[c]...)
			start = i + 1
		}
	}
	return append(b, text[start:]...)
}

func (e *escaping) appendQuote(b []byte) []byte {
	if e.twice {
		return append(b, '\\', '"')
	}
	return append(b, '"')
}

func (e *escaping) appendArray(b []byte, cells []typing.Value) []byte {
	b = append(b, '[')
	for i := range cells {
		if i > 0 {
			b = append(b, ',')
		}
		v := &cells[i]
		switch v.Kind() {
		case typing.Unknown:
			b = append(b, "null"...)
		case typing.String, typing.JSON:
			b = e.appendQuote(e.appendEscaped(e.appendQuote(b), v.Raw()))
		case typing.Date, typing.Timestamp, typing.Instant:
			b = e.appendQuote(appendMoment(e.appendQuote(b), *v))
		default: // nothing to escape
			b = e.appendQuote(v.AppendText(e.appendQuote(b)))
		}
	}
	return append(b, ']')
}

// appendMoment is AppendText by way of RFC 3339, the one layout that package time does not interpret
// anew for each value.
func appendMoment(b []byte, v typing.Value) []byte {
	const microsPerDay, firstDay, lastDay = 86_400_000_000, -719_162, 2_932_896 // of years 1 to 9999
	day := v.Int() / microsPerDay
	micros := v.Int()
	if v.Kind() == typing.Date {
		day = v.Int()
		micros = v.Int() * microsPerDay
	}
	if day <= firstDay || day > lastDay {
		return v.AppendText(b)
	}
	text := time.UnixMicro(micros).UTC().AppendFormat(b, time.RFC3339Nano)
	switch v.Kind() {
	case typing.Date:
		return text[:len(b)+len(time.DateOnly)]
	case typing.Timestamp:
		return text[:len(text)-len("Z")]
	}
	return text
}
