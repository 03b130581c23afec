//go:build cgo

package duckdb

// SQLName implements sqlname.Namer.
func (d *destination) SQLName(table, suffix string) string {
	return dialect.Table(d.warehouse.Schema, table, suffix)
}
