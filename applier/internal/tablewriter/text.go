package tablewriter

import (
	"slices"

	"tailrace/internal/decode"
	"tailrace/typing"
)

// cell is a value on its way to a column.
type cell struct {
	value typing.Value
	// column is the column's place in the table.
	column int
	// declared is the type that the types option gives the value, or else its schema.
	declared typing.Type
	isKey    bool
	// source is the shape that the source gave the event's row, or nil.
	source *decode.Shape
}

// castExactly casts a value if that loses nothing, not even a text's spelling.
func (c *caster) castExactly(in cell, to typing.Type) (value typing.Value, replaced bool, err error) {
	if err := c.checkText(in, to); err != nil {
		return typing.Value{}, false, err
	}
	return c.rules.Limits.Cast(in.value, to, typing.Refuse)
}

// checkText refuses text that a column of the given type would rewrite. Any other value passes.
func (c *caster) checkText(in cell, to typing.Type) error {
	if in.value.Kind() != typing.String || to.Kind == typing.String {
		return nil
	}
	origin := typing.TextOrigin{Declared: in.declared.Kind, TypeChosen: c.typeChosen[in.column], Key: in.isKey}
	if origin.TypeChosen {
		origin.Declared = sourceKind(in.source, c.table.Columns[in.column].Source)
	}
	return origin.Check(in.value.Raw(), to)
}

// sourceKind returns the kind that the source's schema gives a column, or Unknown.
func sourceKind(source *decode.Shape, column string) typing.Kind {
	if source == nil {
		return typing.Unknown
	}
	index := slices.IndexFunc(source.Fields, func(f typing.Field) bool { return f.Name == column })
	if index < 0 {
		return typing.Unknown
	}
	return source.Fields[index].Type.Kind
}

// chosenTypes marks the columns that the table's types option names.
func (c *caster) chosenTypes() []bool {
	chosen := make([]bool, len(c.table.Columns))
	for i, column := range c.table.Columns {
		_, chosen[i] = c.options.TypeOf(column.Source)
	}
	return chosen
}
