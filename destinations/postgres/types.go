package postgres

import (
	"fmt"
	"strings"

	"tailrace/destinations/internal/lifecycle"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const maxPrecision = 1000

func (d *destination) Rules() schemaevo.Rules {
	return schemaevo.Rules{
		Spell: spell, Store: store, Limits: limits, Check: checkRow,
		Widen: lifecycle.Widen, Retype: d.schema.warehouse().Retype, RetypeSpellsAsCast: true,
	}
}

// store gives integers 64 bits whatever the source has, since a key that outgrew its column could not be widened.
func store(t typing.Type) typing.Type {
	scale := max(t.Scale, 0)
	precision := max(t.Precision-t.Scale, 0) + scale
	if t.Kind != typing.Decimal || t.Precision == 0 || precision > maxPrecision {
		return typing.Type{Kind: t.Kind}
	}
	return typing.Type{Kind: typing.Decimal, Precision: precision, Scale: scale}
}

// nativeOfKind spells types as format_type does.
var nativeOfKind = map[typing.Kind]string{
	typing.Bool: "boolean", typing.Int: "bigint", typing.Float: "double precision", typing.Decimal: "numeric", typing.String: "text",
	typing.Bytes: "bytea", typing.Date: "date", typing.Time: "time without time zone", typing.Timestamp: "timestamp without time zone",
	typing.Instant: "timestamp with time zone", typing.JSON: "jsonb",
}

const varchar = "character varying"

// userTypes are those that only users create.
var userTypes = map[string]typing.Type{
	"smallint":                       {Kind: typing.Int, Bits: 16},
	"integer":                        {Kind: typing.Int, Bits: 32},
	"real":                           {Kind: typing.Float, Bits: 32},
	varchar:                          {Kind: typing.String},
	"uuid":                           {Kind: typing.String},
	"json":                           {Kind: typing.JSON},
	"time(6) without time zone":      {Kind: typing.Time},
	"timestamp(6) without time zone": {Kind: typing.Timestamp},
	"timestamp(6) with time zone":    {Kind: typing.Instant},
}

func nativeType(c schemaevo.Column) string {
	switch {
	case c.Native != "":
		return c.Native
	case c.Type.Kind == typing.Decimal && c.Type.Precision != 0:
		return fmt.Sprintf("numeric(%d,%d)", c.Type.Precision, c.Type.Scale)
	}
	return nativeOfKind[c.Type.Kind]
}

// parseType returns kind Unknown for a type into which the server would round or pad without saying so.
func parseType(native string) typing.Type {
	for kind, name := range nativeOfKind {
		if name == native {
			return typing.Type{Kind: kind}
		}
	}
	if !strings.HasSuffix(native, ")") {
		return userTypes[native]
	}
	if strings.HasPrefix(native, varchar+"(") {
		return typing.Type{Kind: typing.String}
	}
	t := typing.Type{Kind: typing.Decimal}
	if _, err := fmt.Sscanf(native, "numeric(%d,%d)", &t.Precision, &t.Scale); err != nil {
		return typing.Type{}
	}
	return t
}

// converted turns an expression in the column's wire type into one that compares as the column does.
// It never casts to a length, which would cut a value where an assignment refuses it.
func converted(expression string, c schemaevo.Column) string {
	native := nativeType(c)
	if c.Type.Kind == typing.Decimal {
		native = "numeric"
	}
	if native == wireOf(c.Type).native || strings.HasPrefix(native, varchar) {
		return expression
	}
	return "CAST(" + expression + " AS " + native + ")"
}
