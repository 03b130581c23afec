package postgres

import (
	"fmt"
	"strconv"
	"strings"

	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

var dialect = &mergesql.Dialect{
	Quote:       quote,
	CatalogName: catalogName,
	TypeName:    nativeType,
	Convert:     converted,
	Placeholder: func(p mergesql.Parameter) string { return fmt.Sprint("$", p.Number) },
	Now:         "statement_timestamp()",
	InstantType: "timestamptz",
	Stream: mergesql.StreamDialect{
		Respell:    respellFarYear,
		FromText:   fromText,
		FromMicros: fromMicros,
		TextType:   "text",
		Literal:    literal,
		ParseJSON:  parseMetadata,
		Member:     member,
		Elements:   elements,
		WindowKey:  mergesql.AsItIs,
		// After a merge, the statistics say that no change waits. The planner would then compare each
		// row of the mirror with each change.
		NoRows: "generate_series(1, (SELECT 0))",
	},
	Versions: mergesql.VersionsDialect{
		// PostgreSQL has no IGNORE NULLS, but its LAG takes another distance in each row.
		LastValue:      func(value, rowsBack string) string { return "LAG(" + value + ", CAST(" + rowsBack + " AS integer))" },
		ComparableJSON: func(value string) string { return "CAST(" + value + " AS text)" },
		// An expression loses a column's length or precision, and a view whose types change cannot be replaced.
		Declare: func(value string, c schemaevo.Column) string { return "CAST(" + value + " AS " + nativeType(c) + ")" },
	},
}

func quote(name string) string { return mergesql.DoubleQuote(name) }

// fromText never casts to a length, which would cut a waiting value if the user has since shortened the column.
func fromText(text string, c schemaevo.Column) string {
	if c.Type.Kind == typing.Bytes {
		return "decode(" + text + ", 'base64')"
	}
	native := nativeType(c)
	if strings.HasPrefix(native, varchar+"(") {
		native = varchar
	}
	return "CAST(" + text + " AS " + native + ")"
}

// respellFarYear spells a year outside 1 to 9999 as the server does: without a sign, and with no year 0.
func respellFarYear(v typing.Value) typing.Value {
	if !mergesql.HasFarYear(v) {
		return v
	}
	text := v.Text()
	if later, isLater := strings.CutPrefix(text, "+"); isLater {
		return typing.NewString(later)
	}
	digits, rest, _ := strings.Cut(strings.TrimPrefix(text, "-"), "-")
	yearsBeforeZero, _ := strconv.Atoi(digits)
	return typing.NewString(fmt.Sprintf("%04d-%s BC", yearsBeforeZero+1, rest))
}

// fromMicros goes by way of text, since multiplying an interval rounds through a double.
func fromMicros(micros string) string {
	return "(CAST('epoch' AS timestamptz) + CAST(" + micros + " || ' microseconds' AS interval))"
}

// parseMetadata replaces the one escape that jsonb refuses, which the names of an append-only table's own columns have.
func parseMetadata(text string) string {
	return "CAST(replace(" + text + ", " + literal(`\u0000`) + ", " + literal(`\u0001`) + ") AS jsonb)"
}

func member(object string, path ...string) string {
	for _, name := range path[:len(path)-1] {
		object += " -> '" + name + "'"
	}
	return "(" + object + " ->> '" + path[len(path)-1] + "')"
}

func elements(object, array string) (join, element string) {
	return " CROSS JOIN jsonb_array_elements(" + object + " -> '" + array + "') AS e(item)", "e.item"
}
