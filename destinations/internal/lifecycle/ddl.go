package lifecycle

import (
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Reshape returns the statements that give a table the plan's columns, and a new mirror its table of
// remembered deletes. Widening follows them.
func (w Warehouse) Reshape(plan schemaevo.Plan) []string {
	names := w.Tables(plan.To.Name)
	statements := w.renames(names, plan)
	for _, c := range plan.Drop {
		statements = append(statements, "ALTER TABLE "+names.Mirror+" DROP COLUMN "+w.Dialect.Quote(c.Name))
	}

	added := w.definitions(plan.Add)
	bookkeeping := w.bookkeepingDefinitions(plan.To.SoftDelete)
	switch {
	case !plan.From.Exists:
		statements = append(statements, CreateTable(names.Mirror, slices.Concat(added, bookkeeping, w.constraints(plan.To))))
	case adopts(plan):
		statements = append(statements, w.AddColumns(names.Mirror, slices.Concat(added, bookkeeping))...)
		statements = append(statements, w.AdoptBookkeeping(names.Mirror))
	case len(added) > 0:
		statements = append(statements, w.AddColumns(names.Mirror, added)...)
	}

	if plan.From.ID == "" && plan.To.KeepsDeletes() {
		key := w.definitions(plan.To.KeyColumns())
		statements = append(statements, CreateTable(names.Deletes, slices.Concat(key, w.bookkeepingDefinitions(false), w.constraints(plan.To))))
	}
	return statements
}

// renames renames a key column among the remembered deletes too.
func (w Warehouse) renames(names mergesql.Tables, plan schemaevo.Plan) (statements []string) {
	for _, rename := range plan.Rename {
		clause := " RENAME COLUMN " + w.Dialect.Quote(rename.From) + " TO " + w.Dialect.Quote(rename.To)
		statements = append(statements, "ALTER TABLE "+names.Mirror+clause)
		isKey := slices.ContainsFunc(plan.To.KeyColumns(), func(c schemaevo.Column) bool { return c.Name == rename.To })
		if isKey && plan.To.KeepsDeletes() {
			statements = append(statements, "ALTER TABLE "+names.Deletes+clause)
		}
	}
	return statements
}

// CreateTable is the statement that makes a table with the given columns and constraints.
func CreateTable(name string, definitions []string) string {
	return "CREATE TABLE " + name + " (\n  " + strings.Join(definitions, ",\n  ") + "\n)"
}

func (w Warehouse) definitions(columns []schemaevo.Column) (list []string) {
	for _, c := range columns {
		list = append(list, w.Dialect.Quote(c.Name)+" "+w.Dialect.TypeName(c))
	}
	return list
}

func (w Warehouse) bookkeepingDefinitions(softDelete bool) (list []string) {
	for _, field := range destinations.Bookkeeping(softDelete) {
		definition := field.Name + " " + w.Dialect.TypeName(schemaevo.Column{Type: field.Type})
		switch field.Type.Kind {
		case typing.Bool:
			definition += " DEFAULT false" // so that WHERE NOT _cdc_deleted finds adopted rows
		case typing.String:
			definition += w.PositionCollation
		}
		list = append(list, definition)
	}
	return list
}

func (w Warehouse) constraints(table schemaevo.Table) []string {
	if !w.PrimaryKeys {
		return nil
	}
	return []string{"PRIMARY KEY (" + strings.Join(w.QuotedKey(table), ", ") + ")"}
}

// QuotedKey returns the quoted names of the table's key columns.
func (w Warehouse) QuotedKey(table schemaevo.Table) (names []string) {
	for _, c := range table.KeyColumns() {
		names = append(names, w.Dialect.Quote(c.Name))
	}
	return names
}

// Truncation writes the statements that apply the table's latest truncate.
func (w Warehouse) Truncation(plan schemaevo.Plan) mergesql.Truncation {
	return mergesql.Truncation{Dialect: w.Dialect, Plan: plan, Mirror: w.Tables(plan.To.Name).Mirror}
}

// Widen is schemaevo.Rules.Widen. It allows every change, since the warehouse rewrites a column if it must.
func Widen(_ schemaevo.Column, to typing.Type) (typing.Type, bool) { return to, true }

// Retype is schemaevo.Rules.Retype.
func (w Warehouse) Retype(table schemaevo.Table, suffix string, c schemaevo.Column, to typing.Type) []string {
	var statements []string
	if table.Streaming != schemaevo.NeverStreamed && suffix == "" { // the next start makes the view again
		statements = append(statements, "DROP VIEW IF EXISTS "+w.Tables(table.Name).Live)
	}
	return append(statements, w.AlterType(w.Dialect.Table(w.Schema, table.Name, suffix), c, schemaevo.Column{Type: to}))
}
