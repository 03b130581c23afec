package tablewriter

import (
	"fmt"
	"slices"

	"tailrace/internal/remedy"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// resolveMisfit deals with a value that its column has refused. It asks for a wider column if one would
// take the value. Otherwise it applies the user's out_of_range policy, or says how to repair the table.
func (c *caster) resolveMisfit(in columnValue, refusal error) (value typing.Value, replaced bool, err error) {
	column := c.table.Columns[in.column]
	if c.options.Masks(column.Source) {
		return value, false, fmt.Errorf("column %q is masked, which makes it text, and the table has it as %s: rebuild the table, "+
			"which also removes the values that were stored unmasked", column.Name, column.Type)
	}
	candidates := candidateTypes(column.Type, in.declared, in.value)
	if wider, possible := c.findWidening(in, candidates); possible {
		c.askForWidening(column.Source, wider)
		return value, false, refusal
	}

	// A key is never replaced, or two keys could become one. Nor is text that is no value of the column's type.
	if !in.isKey && c.checkText(in, column.Type) == nil {
		value, replaced, err = c.rules.Limits.Cast(in.value, column.Type, typing.Policy(c.options.OutOfRange))
		if err == nil {
			c.noteWithheldWidening(in, candidates)
			return value, replaced, nil
		}
	}
	if repair := c.findRepair(in, candidates); repair != nil {
		return value, false, &repairError{refusal: refusal, repair: repair}
	}
	if in.isKey {
		return value, false, fmt.Errorf("key column %q: %w: name that type in the table's types option, %s", column.Name, refusal, remedy.DropAndRebuild)
	}
	return value, false, fmt.Errorf("column %q: %w", column.Name, refusal)
}

// candidateTypes returns the types that may hold the value. The most general comes first, or a column
// would be altered again for each further digit.
func candidateTypes(column, declared typing.Type, v typing.Value) []typing.Type {
	inferred := typing.Infer(typing.Type{}, v)
	narrowest, _ := typing.Widen(column, v)
	if v.Kind() == typing.String && column.Kind != typing.Decimal && narrowest.Kind == typing.Decimal {
		// A decimal would pad the text or cut its zeros. A float takes only text that it gives back.
		narrowest = typing.Type{Kind: typing.Float}
	}
	return slices.DeleteFunc([]typing.Type{declared, inferred, narrowest}, func(t typing.Type) bool { return t.Kind == typing.Unknown })
}

// findWidening returns the first candidate for which the warehouse can widen the column to take the value.
func (c *caster) findWidening(in columnValue, candidates []typing.Type) (wider typing.Type, possible bool) {
	column := c.table.Columns[in.column]
	// Decimals come as text under decimal.handling.mode=string. Any other column that the source has
	// made text needs text.
	mayBeDecimal := column.Type.Kind == typing.Decimal
	sourceMadeText := in.declared.Kind == typing.String && !mayBeDecimal
	if !c.mayWiden || c.typeChosen[in.column] || sourceMadeText {
		return wider, false
	}
	for _, candidate := range candidates {
		widening, possible := c.rules.Widening(c.table, in.column, candidate)
		if !possible {
			continue
		}
		padsText := in.value.Kind() == typing.String && !mayBeDecimal && widening.To.Type.Kind == typing.Decimal
		if !padsText && c.fits(in, widening.To.Type) || widening.FloatIfExact && c.fits(in, candidate) {
			return candidate, true
		}
	}
	return wider, false
}

// askForWidening keeps one type for each column. If two values need types that no stored type joins, the
// second waits for the next cast.
func (c *caster) askForWidening(source string, needed typing.Type) {
	index := slices.IndexFunc(c.widenings, func(f typing.Field) bool { return f.Name == source })
	if index < 0 {
		c.widenings = append(c.widenings, typing.Field{Name: source, Type: needed})
		return
	}
	joined, isWider := typing.WidenTo(c.widenings[index].Type, needed)
	if !isWider {
		return
	}
	_, possible := c.rules.Widening(c.table, c.columnIndexes[source], joined)
	if possible && c.rules.Store(joined) == joined {
		c.widenings[index].Type = joined
	}
}

// findRepair returns how a user makes the column, here and in the history table, take the value. It is nil if no type would.
func (c *caster) findRepair(in columnValue, candidates []typing.Type) *columnRepair {
	column := c.table.Columns[in.column]
	historyIndex := c.history.Index(column.Source)
	for _, candidate := range append(candidates, typing.Type{Kind: typing.String}) {
		repair := &columnRepair{column: column.Name}
		if !repair.add(c.rules, c.table, in.column, candidate) || !c.fits(in, c.rules.Store(candidate)) {
			continue
		}
		if historyIndex >= 0 {
			repair.add(c.rules, c.history, historyIndex, candidate)
		}
		return repair
	}
	return nil
}

// noteWithheldWidening takes a value that was replaced, and keeps the first repair of each pinned column that is a widening.
func (c *caster) noteWithheldWidening(in columnValue, candidates []typing.Type) {
	column := c.table.Columns[in.column]
	isNoted := slices.ContainsFunc(c.withheldWidenings, func(r *columnRepair) bool { return r.column == column.Name })
	if !column.Pinned || c.typeChosen[in.column] || isNoted {
		return
	}
	repair := c.findRepair(in, candidates)
	if repair != nil && repair.changes[0].To.Kind != typing.String {
		c.withheldWidenings = append(c.withheldWidenings, repair)
	}
}

func (c *caster) fits(in columnValue, t typing.Type) bool {
	_, _, err := c.castExactly(in, t)
	return err == nil
}

// textInBytesColumn refuses what a schema calls text, since some words are valid base64 by chance.
func textInBytesColumn(column schemaevo.Column) error {
	return fmt.Errorf("column %q holds bytes, and the event's schema says text: alter the column to text, or if the connector's "+
		"binary.handling.mode is base64, give the column the type bytes in the table's types option", column.Name)
}
