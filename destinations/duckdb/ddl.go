//go:build cgo

package duckdb

import (
	"fmt"
	"strings"

	"tailrace/config"
	"tailrace/destinations/internal/lifecycle"
	"tailrace/destinations/internal/mergesql"
	"tailrace/destinations/internal/routing"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// newWarehouse declares no primary keys, because DuckDB cannot alter a column that a constraint names.
func newWarehouse(cfg config.Routing) lifecycle.Warehouse {
	schemas := routing.New("", mainSchema, cfg)
	schemas.BareDefault = true
	return lifecycle.Warehouse{
		Dialect:          dialect,
		Schema:           schemas,
		SameColumn:       func(a, b string) bool { return schemaevo.NormalizeName(a) == schemaevo.NormalizeName(b) },
		AddColumns:       addColumns,
		AdoptBookkeeping: mergesql.ForgetStamps,
		AlterType:        alterType,
		FollowKey:        castColumn,
		FindFaultyKeys:   findFaultyKeys,
		CreateMetadata:   createMetadata,
		FinishChanges:    func(string) []string { return nil },
		TakeChanges:      takeChanges,
		Taken:            "temp." + taken,
		MayRefuse:        mayRefuse,
	}
}

func createMetadata(metadata string) string {
	return "CREATE TABLE IF NOT EXISTS " + metadata + " (record VARCHAR, revision BIGINT)"
}

func addColumns(table string, definitions []string) (statements []string) {
	for _, definition := range definitions {
		statements = append(statements, "ALTER TABLE "+table+" ADD COLUMN IF NOT EXISTS "+definition)
	}
	return statements
}

// castColumn leaves it to DuckDB to convert the values.
func castColumn(table string, from, to schemaevo.Column) string {
	return "ALTER TABLE " + table + " ALTER COLUMN " + quote(from.Name) + " TYPE " + nativeType(to)
}

// alterType spells bytes that become text as typing does, so that old keys still match new events.
func alterType(table string, from, to schemaevo.Column) string {
	statement := castColumn(table, from, to)
	if from.Type.Kind == typing.Bytes {
		statement += " USING to_base64(" + quote(from.Name) + ")"
	}
	return statement
}

func findFaultyKeys(mirror string, key []string) string {
	return fmt.Sprintf("SELECT 1 FROM %s GROUP BY %s HAVING count(*) > 1 OR %s IS NULL",
		mirror, strings.Join(key, ", "), strings.Join(key, " IS NULL OR "))
}

// isCollated tells whether a text column ignores case or accents. The catalog does not show
// collations, but coalesce takes on the column's.
func isCollated(mirror string, c schemaevo.Column) string {
	return fmt.Sprintf("SELECT coalesce(k, 'á') = 'Á' OR coalesce(k, 'á') = 'a' FROM (SELECT %s AS k FROM %s LIMIT 0) RIGHT JOIN (VALUES (1)) ON true",
		quote(c.Name), mirror)
}

// findInexact looks for integers beyond 2^53, up to which a double holds them all.
func findInexact(mirror string, c schemaevo.Column) string {
	return fmt.Sprintf("SELECT 1 FROM %s WHERE %s NOT BETWEEN -9007199254740992 AND 9007199254740992", mirror, quote(c.Name))
}

func backfill(mirror string, c schemaevo.Column) string {
	return dialect.Backfill(mirror, c, "")
}
