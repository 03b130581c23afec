package tablewriter

import (
	"slices"

	"tailrace/internal/decode"
	"tailrace/typing"
)

// columnValue is a value on its way to a column.
type columnValue struct {
	value typing.Value
	// column is the column's place in the table.
	column int
	// declared is the type that the types option gives the value, or else its schema.
	declared typing.Type
	isKey    bool
	// source is the shape that the source gave the event's row, or nil.
	source *decode.Shape
	// repeatsKey marks the row's copy of a column of the event's key, which only an append-only table reads.
	repeatsKey bool
	// mayBeBareDecimal is the event's MayHaveBareDecimals.
	mayBeBareDecimal bool
}

// castExactly casts a value if that loses nothing, not even a text's spelling.
func (c *caster) castExactly(in columnValue, to typing.Type) (value typing.Value, replaced bool, err error) {
	if err := c.checkText(in, to); err != nil {
		return typing.Value{}, false, err
	}
	if in.isKey {
		return c.rules.Limits.CastKey(in.value, to)
	}
	return c.rules.Limits.Cast(in.value, to, typing.Refuse)
}

// checkText refuses text that a column of the given type would rewrite. Any other value passes.
func (c *caster) checkText(in columnValue, to typing.Type) error {
	if in.value.Kind() != typing.String || to.Kind == typing.String {
		return nil
	}
	origin := typing.TextOrigin{Declared: in.declared.Kind, TypeChosen: c.typeChosen[in.column], Key: in.isKey}
	if origin.TypeChosen {
		origin.Declared = sourceType(in.source, c.table.Columns[in.column].Source).Kind
	}
	return origin.Check(in.value.Raw(), to)
}

// sourceType returns the type that the source's schema gives a column, or the zero Type.
func sourceType(source *decode.Shape, column string) typing.Type {
	if source == nil {
		return typing.Type{}
	}
	index := slices.IndexFunc(source.Fields, func(f typing.Field) bool { return f.Name == column })
	if index < 0 {
		return typing.Type{}
	}
	return source.Fields[index].Type
}

// chosenTypes marks the columns that the table's types option names.
func (c *caster) chosenTypes() []bool {
	chosen := make([]bool, len(c.table.Columns))
	for i, column := range c.table.Columns {
		_, chosen[i] = c.options.TypeOf(column.Source)
	}
	return chosen
}
