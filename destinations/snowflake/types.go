package snowflake

import (
	"fmt"
	"strconv"
	"strings"

	"tailrace/destinations/internal/fit"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	maxPrecision = 38
	maxScale     = 37
	// intPrecision marks a NUMBER without a scale as a 64-bit integer.
	intPrecision = 19
)

func (d *destination) Rules() schemaevo.Rules {
	return schemaevo.Rules{Spell: spell, Store: store, Limits: typing.PortableLimits(), Check: checkRow, Widen: widen, Retype: d.schema.retype, Layout: layoutRules}
}

func store(t typing.Type) typing.Type {
	t = fit.Within38Digits(t)
	switch {
	case t.Scale > maxScale:
		return typing.Type{Kind: typing.String}
	case t.Precision == intPrecision && t.Scale == 0:
		t.Precision++ // or it would be read back as an integer
	}
	return t
}

var nativeOfKind = map[typing.Kind]string{
	typing.Bool: "BOOLEAN", typing.Int: "NUMBER(19,0)", typing.Float: "FLOAT", typing.String: "VARCHAR",
	typing.Bytes: "BINARY", typing.Date: "DATE", typing.Time: "TIME", typing.Timestamp: "TIMESTAMP_NTZ",
	typing.Instant: "TIMESTAMP_TZ", typing.JSON: "VARIANT",
}

func nativeType(t typing.Type) string {
	if t.Kind == typing.Decimal {
		return fmt.Sprintf("NUMBER(%d,%d)", t.Precision, t.Scale)
	}
	return nativeOfKind[t.Kind]
}

// exactText overrides a schema's default collation, under which "a" and "A" could be one key.
const exactText = "VARCHAR COLLATE ''"

func declaredType(t typing.Type) string {
	if t.Kind == typing.String {
		return exactText
	}
	return nativeType(t)
}

func collated(native string) bool {
	return strings.Contains(native, "COLLATE") && !strings.HasSuffix(native, "COLLATE ''")
}

// splitType takes apart a type as DESCRIBE TABLE spells it. A number that it lacks is 0.
func splitType(native string) (family string, size, scale int) {
	native, _, _ = strings.Cut(native, " ")
	family, numbers, sized := strings.Cut(strings.TrimSuffix(native, ")"), "(")
	if !sized {
		return family, 0, 0
	}
	first, second, scaled := strings.Cut(numbers, ",")
	size, _ = strconv.Atoi(first)
	if scaled {
		scale, _ = strconv.Atoi(second)
	}
	return family, size, scale
}

var kindOfFamily = map[string]typing.Kind{
	"BOOLEAN": typing.Bool, "NUMBER": typing.Decimal, "FLOAT": typing.Float, "VARCHAR": typing.String,
	"BINARY": typing.Bytes, "DATE": typing.Date, "TIME": typing.Time, "TIMESTAMP_NTZ": typing.Timestamp,
	"TIMESTAMP_TZ": typing.Instant, "TIMESTAMP_LTZ": typing.Instant, "VARIANT": typing.JSON,
}

// parseType returns kind Unknown for a type into which Snowflake would round without saying so.
func parseType(native string) typing.Type {
	const microseconds = 6
	family, size, scale := splitType(native)
	kind := kindOfFamily[family]
	switch {
	case kind == typing.Decimal && size == intPrecision && scale == 0:
		return typing.Type{Kind: typing.Int}
	case kind == typing.Decimal:
		return typing.Type{Kind: kind, Precision: size, Scale: scale}
	case strings.HasPrefix(family, "TIME") && size < microseconds:
		return typing.Type{}
	default:
		return typing.Type{Kind: kind}
	}
}

// typePrefix is how SYSTEM$TYPEOF begins for a column of the type. Lengths are left out: Snowflake
// refuses what exceeds them, and does not always print them.
func typePrefix(native string) string {
	if family, _, _ := splitType(native); family == "VARCHAR" || family == "BINARY" {
		return family
	}
	return native
}

// fromText turns the SQL for a value's canonical text into the SQL for the value.
func fromText(text string, t typing.Type) string {
	switch t.Kind {
	case typing.String:
		return text
	case typing.Bytes:
		return "TO_BINARY(" + text + ", 'BASE64')"
	case typing.JSON:
		return "PARSE_JSON(" + text + ")"
	}
	return text + "::" + nativeType(t)
}
