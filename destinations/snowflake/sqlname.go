package snowflake

// SQLName implements sqlname.Namer.
func (d *destination) SQLName(table, suffix string) string {
	return dialect.Table(d.schema.Schemas, table, suffix)
}
