package snowflake

import (
	"strings"

	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// definition is a column that a table should have.
type definition struct{ name, declaration string }

func newColumns(columns []schemaevo.Column) (list []definition) {
	for _, c := range columns {
		list = append(list, definition{upperIfUnquoted(c.Name), declaredType(c.Type)})
	}
	return list
}

// copiedColumns defines columns with the same names and types as existing ones.
func copiedColumns(columns []schemaevo.Column) (list []definition) {
	for _, c := range columns {
		declaration := c.Native
		if c.Type.Kind == typing.String && !strings.Contains(declaration, "COLLATE") {
			declaration += " COLLATE ''"
		}
		list = append(list, definition{c.Name, declaration})
	}
	return list
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// bookkeepingColumns puts the table's ID, unless it is empty, in the comment of the position column.
func bookkeepingColumns(softDelete bool, id string) (list []definition) {
	for _, field := range destinations.Bookkeeping(softDelete) {
		column := definition{upperIfUnquoted(field.Name), declaredType(field.Type)}
		switch {
		case field.Type.Kind == typing.Bool:
			column.declaration += " DEFAULT FALSE" // so that WHERE NOT _cdc_deleted finds adopted rows
		case column.name == positionColumn && id != "":
			column.declaration += " COMMENT '" + literalEscapes.Replace(idComment+id) + "'"
		}
		list = append(list, column)
	}
	return list
}

// missingColumnsDDL returns the one statement that creates a table, or adds the columns that it lacks.
// ADD COLUMN has no IF NOT EXISTS, which some editions of the manual forbid beside a default.
// Only a new table is clustered.
func missingColumnsDDL(table string, existing catalog, columns []definition, cluster ...string) (_ statement, needed bool) {
	var missing []string
	for _, c := range columns {
		if !existing.has(c.name) {
			missing = append(missing, quote(c.name)+" "+c.declaration)
		}
	}
	list := strings.Join(missing, ",\n  ")
	if len(existing.columns) == 0 {
		return sqlf("CREATE TABLE IF NOT EXISTS %s (\n  %s\n)%s", table, list, clusterBy(cluster)), true
	}
	return sqlf("ALTER TABLE %s ADD COLUMN\n  %s", table, list), len(missing) > 0
}

func renameColumn(table string, rename schemaevo.Rename) statement {
	return sqlf("ALTER TABLE %s RENAME COLUMN %s TO %s", table, quote(rename.From), quote(upperIfUnquoted(rename.To)))
}

func selectInvalidKeys(names tables, table schemaevo.Table) statement {
	var columns, nulls []string
	for _, key := range table.KeyColumns() {
		columns = append(columns, quote(key.Name))
		nulls = append(nulls, quote(key.Name)+" IS NULL")
	}
	return sqlf("SELECT 1 FROM %s GROUP BY %s HAVING COUNT(*) > 1 OR %s LIMIT 1", names.mirror, strings.Join(columns, ", "), strings.Join(nulls, " OR "))
}

func selectAnyRow(names tables) statement { return sqlf("SELECT 1 FROM %s LIMIT 1", names.mirror) }
