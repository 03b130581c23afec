package mergesql

import (
	"fmt"

	"tailrace/schemaevo"
)

// Backfill gives a new column the value of the statement's only parameter, which has the given name
// where parameters have names. It belongs in the transaction that adds the column to the table
// metadata, before which no event can write there. It ends in its WHERE clause.
func (d *Dialect) Backfill(mirror string, c schemaevo.Column, parameter string) string {
	placeholder := d.Placeholder(Parameter{Number: 1, Name: parameter, Type: c.Type})
	return fmt.Sprintf("UPDATE %s AS _cdc_row SET %s = %s WHERE _cdc_row.%[2]s IS NULL", mirror, d.Quote(c.Name), d.Convert(placeholder, c))
}
