package postgres

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// byBytes orders positions. Some languages' collations put "aa" after "f".
const byBytes = ` COLLATE "C"`

func createTable(name string, definitions []string) string {
	return "CREATE TABLE " + name + " (\n  " + strings.Join(definitions, ",\n  ") + "\n)"
}

func addColumns(name string, definitions []string) string {
	return "ALTER TABLE " + name + "\n  ADD COLUMN IF NOT EXISTS " + strings.Join(definitions, ",\n  ADD COLUMN IF NOT EXISTS ")
}

func definitions(columns []schemaevo.Column) (list []string) {
	for _, c := range columns {
		list = append(list, quote(c.Name)+" "+nativeType(c))
	}
	return list
}

func bookkeepingDefinitions(softDelete bool) (list []string) {
	for _, field := range destinations.Bookkeeping(softDelete) {
		definition := field.Name + " " + nativeOfKind[field.Type.Kind]
		switch field.Type.Kind {
		case typing.Bool:
			definition += " DEFAULT false" // so that WHERE NOT _cdc_deleted finds adopted rows
		case typing.String:
			definition += byBytes
		}
		list = append(list, definition)
	}
	return list
}

func keyList(table schemaevo.Table) string {
	var names []string
	for _, c := range table.KeyColumns() {
		names = append(names, quote(c.Name))
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// reshape gives the table the plan's columns. Widening follows it.
func reshape(names tables, plan schemaevo.Plan) (statements []string) {
	for _, rename := range plan.Rename {
		clause := " RENAME COLUMN " + quote(rename.From) + " TO " + quote(rename.To)
		statements = append(statements, "ALTER TABLE "+names.mirror+clause)
		isKey := slices.ContainsFunc(plan.To.KeyColumns(), func(c schemaevo.Column) bool { return c.Name == rename.To })
		if isKey && plan.To.KeepsDeletes() {
			statements = append(statements, "ALTER TABLE "+names.deletes+clause)
		}
	}
	for _, c := range plan.Drop {
		statements = append(statements, "ALTER TABLE "+names.mirror+" DROP COLUMN "+quote(c.Name))
	}
	added, primaryKey := definitions(plan.Add), []string{"PRIMARY KEY " + keyList(plan.To)}
	switch bookkeeping := bookkeepingDefinitions(plan.To.SoftDelete); {
	case !plan.From.Exists:
		statements = append(statements, createTable(names.mirror, slices.Concat(added, bookkeeping, primaryKey)))
	case plan.From.ID == "":
		statements = append(statements, addColumns(names.mirror, slices.Concat(added, bookkeeping)),
			"ALTER TABLE "+names.mirror+" ALTER COLUMN _cdc_position TYPE text"+byBytes)
	case len(added) > 0:
		statements = append(statements, addColumns(names.mirror, added))
	}
	if plan.From.ID == "" && plan.To.KeepsDeletes() {
		statements = append(statements, createTable(names.deletes, slices.Concat(definitions(plan.To.KeyColumns()), bookkeepingDefinitions(false), primaryKey)))
	}
	return statements
}

// storeRecord keeps one row. It has a key so that a publication of all tables can carry its updates.
func storeRecord(names tables, table schemaevo.Table, record string, create bool) (statements []string) {
	if create {
		statements = append(statements, createTable("IF NOT EXISTS "+names.record,
			[]string{"only_row boolean PRIMARY KEY CHECK (only_row)", "id text NOT NULL", "revision bigint NOT NULL", "record text NOT NULL"}))
	}
	return append(statements, fmt.Sprintf("INSERT INTO %s VALUES (true, %s, %d, %s)\n"+
		"ON CONFLICT (only_row) DO UPDATE SET id = excluded.id, revision = excluded.revision, record = excluded.record",
		names.record, literal(table.ID), table.Revision, literal(record)))
}

func (n namespace) retype(table schemaevo.Table, suffix string, c schemaevo.Column, to typing.Type) []string {
	return []string{alterType(n.qualified(table.Name, suffix), c, schemaevo.Column{Type: to})}
}

// alterType spells a value that becomes text as typing does, so that old keys still match new events.
func alterType(table string, from, to schemaevo.Column) string {
	name := quote(from.Name)
	statement := "ALTER TABLE " + table + " ALTER COLUMN " + name + " TYPE " + nativeType(to)
	if from.Type.Kind == typing.String {
		return statement + " USING CAST(" + name + " AS " + nativeType(to) + ")"
	}
	if to.Type.Kind != typing.String {
		return statement
	}
	switch from.Type.Kind {
	case typing.Bytes:
		return statement + " USING replace(encode(" + name + ", 'base64'), chr(10), '')"
	case typing.Date, typing.Timestamp:
		return statement + " USING to_jsonb(" + name + ") #>> '{}'"
	case typing.Instant:
		return statement + " USING (to_jsonb(" + name + " AT TIME ZONE 'UTC') #>> '{}') || CASE WHEN isfinite(" + name + ") THEN 'Z' ELSE '' END"
	}
	return statement
}

// findInexact looks for integers beyond 2^53, up to which a double holds them all.
func findInexact(names tables, c schemaevo.Column) string {
	return fmt.Sprintf("SELECT FROM %s WHERE %s NOT BETWEEN -9007199254740992 AND 9007199254740992", names.mirror, quote(c.Name))
}

func truncation(names tables, table schemaevo.Table) mergesql.Truncation {
	return mergesql.Truncation{Dialect: dialect, Table: table, Mirror: names.mirror}
}

func backfill(names tables, c schemaevo.Column) string {
	return dialect.Backfill(names.mirror, c, "")
}
