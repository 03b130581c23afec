//go:build cgo

package duckdb

import (
	"fmt"
	"math"
	"strings"

	"tailrace/destinations/internal/fit"
	"tailrace/destinations/internal/lifecycle"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// limits are DuckDB's: the numbers just beyond them stand for infinity.
var limits = typing.Limits{
	FirstDay: -math.MaxInt32 + 1, LastDay: math.MaxInt32 - 1, FirstMicro: -9_223_372_022_400_000_000, LastMicro: math.MaxInt64 - 1,
	InfiniteTimes: true, EndOfDay: true,
}

func (d *destination) Rules() schemaevo.Rules {
	return schemaevo.Rules{Spell: spell, Store: fit.Within38Digits, Limits: limits, Widen: lifecycle.Widen, Rescales: true, Retype: d.warehouse.Retype}
}

func spell(name string) string {
	if name == "" {
		return "_"
	}
	return strings.ReplaceAll(name, "\x00", "_")
}

var nativeOfKind = map[typing.Kind]string{
	typing.Bool: "BOOLEAN", typing.Int: "BIGINT", typing.Float: "DOUBLE", typing.String: "VARCHAR",
	typing.Bytes: "BLOB", typing.Date: "DATE", typing.Time: "TIME", typing.Timestamp: "TIMESTAMP",
	typing.Instant: "TIMESTAMP WITH TIME ZONE", typing.JSON: "JSON",
}

// userTypes are those that only users create. DuckDB itself refuses values that do not fit them.
var userTypes = map[string]typing.Type{
	"TINYINT":   {Kind: typing.Int, Bits: 8},
	"SMALLINT":  {Kind: typing.Int, Bits: 16},
	"INTEGER":   {Kind: typing.Int, Bits: 32},
	"UTINYINT":  {Kind: typing.Int},
	"USMALLINT": {Kind: typing.Int},
	"UINTEGER":  {Kind: typing.Int},
	"UBIGINT":   {Kind: typing.Decimal, Precision: 20},
	"HUGEINT":   {Kind: typing.Decimal, Precision: 39},
	"UHUGEINT":  {Kind: typing.Decimal, Precision: 39},
	"FLOAT":     {Kind: typing.Float, Bits: 32},
	"UUID":      {Kind: typing.String},
}

func nativeType(c schemaevo.Column) string {
	switch {
	case c.Native != "":
		return c.Native
	case c.Type.Kind == typing.Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", c.Type.Precision, c.Type.Scale)
	}
	return nativeOfKind[c.Type.Kind]
}

// parseType returns kind Unknown for a type into which DuckDB would round without saying so.
func parseType(native string) typing.Type {
	for kind, name := range nativeOfKind {
		if name == native {
			return typing.Type{Kind: kind}
		}
	}
	if !strings.HasSuffix(native, ")") {
		return userTypes[native]
	}
	if strings.HasPrefix(native, "ENUM(") {
		return typing.Type{Kind: typing.String}
	}
	t := typing.Type{Kind: typing.Decimal}
	if _, err := fmt.Sscanf(native, "DECIMAL(%d,%d)", &t.Precision, &t.Scale); err != nil {
		return typing.Type{}
	}
	return t
}
