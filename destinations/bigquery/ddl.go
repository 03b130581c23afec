package bigquery

import (
	"fmt"
	"strings"

	"tailrace/destinations"
	"tailrace/internal/tablelayout"
	"tailrace/schemaevo"
)

func bookkeeping(softDelete bool) (columns []schemaevo.Column) {
	for _, field := range destinations.Bookkeeping(softDelete) {
		columns = append(columns, schemaevo.Column{Name: field.Name, Type: field.Type})
	}
	return columns
}

func definitions(prefix string, columns []schemaevo.Column) string {
	lines := make([]string, len(columns))
	for i, c := range columns {
		lines[i] = "\n  " + prefix + quote(c.Name) + " " + baseType(c)
	}
	return strings.Join(lines, ",")
}

// createTable makes a table that is clustered by its key.
func (s dataset) createTable(table string, columns, key []schemaevo.Column) statement {
	return s.createWithLayout(table, columns, clusteredByKey(tablelayout.Layout{}, key))
}

func (s dataset) createWithLayout(table string, columns []schemaevo.Column, l tablelayout.Layout) statement {
	return statement{table: table, work: "evolve", sql: "CREATE TABLE IF NOT EXISTS " + s.qualified(table) + " (" + definitions("", columns) + "\n)" + layoutClauses(l, columns)}
}

func (s dataset) addColumns(table string, columns []schemaevo.Column) statement {
	return statement{table: table, work: "evolve", sql: "ALTER TABLE " + s.qualified(table) + definitions("ADD COLUMN IF NOT EXISTS ", columns)}
}

func (s dataset) renameColumn(table string, rename schemaevo.Rename) statement {
	return statement{table: table, work: "evolve", sql: "ALTER TABLE " + s.qualified(table) + " RENAME COLUMN " + quote(rename.From) + " TO " + quote(rename.To)}
}

// findInvalidKey returns a row if a key is missing or repeated. If the table still lacks a key
// column, the key is missing in every row.
func (s dataset) findInvalidKey(table string, key []schemaevo.Column) statement {
	sql := "SELECT 1 FROM " + s.qualified(table) + " AS t"
	var names []string
	for _, c := range key {
		if c.Native != "" {
			names = append(names, "t."+quote(c.Name))
		}
	}
	if len(names) == len(key) {
		sql += fmt.Sprintf(" GROUP BY %s HAVING COUNT(*) > 1 OR %s IS NULL", strings.Join(names, ", "), strings.Join(names, " IS NULL OR "))
	}
	return statement{table: table, work: "evolve", sql: sql + " LIMIT 1"}
}

func (s dataset) clearDeletes(table string) string {
	return "DELETE FROM " + s.qualified(table+destinations.DeletesSuffix) + " WHERE TRUE"
}

// markLive lets WHERE NOT _cdc_deleted find adopted rows.
func (s dataset) markLive(table string) string {
	return "UPDATE " + s.qualified(table) + " SET _cdc_deleted = FALSE WHERE _cdc_deleted IS NULL"
}
