package tablewriter

import (
	"fmt"
	"slices"

	"tailrace/schemaevo"
)

// renamedAway returns a column of the table that the option rename would leave without new values.
func (w *Writer) renamedAway(table schemaevo.Table) (column schemaevo.Column, found bool) {
	if len(w.options.Rename) == 0 {
		return column, false
	}
	for _, c := range table.Columns {
		holdsTopic := c.Source == table.SourceColumn // it is added after the renames, which may have freed its name
		if !holdsTopic && w.options.ColumnFor(c.Source) != c.Source {
			return c, true
		}
	}
	if table.ID != "" {
		return column, false
	}
	// A table that is yet to be adopted has only the warehouse's names, whose case says nothing.
	i := slices.IndexFunc(table.Others, func(c schemaevo.Column) bool {
		return schemaevo.NormalizeName(w.options.ColumnFor(c.Name)) != schemaevo.NormalizeName(c.Name)
	})
	if i < 0 {
		return column, false
	}
	column = table.Others[i]
	column.Source = column.Name
	return column, true
}

// checkRenames returns an error if one source column's values would be split between two of the table's.
func (w *Writer) checkRenames(table schemaevo.Table) error {
	column, found := w.renamedAway(table)
	if !found {
		return nil
	}
	other := w.options.ColumnFor(column.Source)
	if table.Index(other) >= 0 {
		return fmt.Errorf("table %q has both %q and %q, which the option rename makes one column: move the values of %[2]q and drop it, "+
			"as \"Rename a column\" in docs/operations.md shows, or remove that entry", table.Name, column.Source, other)
	}
	return fmt.Errorf("table %q has column %q, and the option rename would send its new values to another, %q: "+
		"to keep feeding the column that the table has, write the entry as `%[3]s: %[2]s`", table.Name, column.Source, other)
}
