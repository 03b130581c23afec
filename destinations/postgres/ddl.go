package postgres

import (
	"fmt"
	"strings"

	"tailrace/destinations/internal/lifecycle"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// byBytes orders positions. Some languages' collations put "aa" after "f".
const byBytes = ` COLLATE "C"`

func (n namespace) warehouse() lifecycle.Warehouse {
	return lifecycle.Warehouse{
		Dialect:           dialect,
		Schema:            n.Schemas,
		SameColumn:        func(a, b string) bool { return a == b },
		PositionCollation: byBytes,
		PrimaryKeys:       true,
		AddColumns:        addColumns,
		AdoptBookkeeping:  collatePosition,
		AlterType:         alterType,
		FollowKey:         alterType,
		FindFaultyKeys:    findFaultyKeys,
		CreateMetadata:    createMetadata,
		FinishChanges:     allowPublishing,
		TakeChanges:       takeChanges,
		Taken:             taken,
		MayRefuse:         mayRefuse,
	}
}

func addColumns(table string, definitions []string) []string {
	const add = "\n  ADD COLUMN IF NOT EXISTS "
	return []string{"ALTER TABLE " + table + add + strings.Join(definitions, ","+add)}
}

func collatePosition(mirror string) string {
	return "ALTER TABLE " + mirror + " ALTER COLUMN _cdc_position TYPE text" + byBytes
}

func columnList(quoted []string) string { return "(" + strings.Join(quoted, ", ") + ")" }

func findFaultyKeys(mirror string, key []string) string {
	return fmt.Sprintf("SELECT FROM %s GROUP BY %s HAVING count(*) > 1 OR NOT (%[2]s IS NOT NULL)", mirror, columnList(key))
}

// createMetadata gives the table a key, so that a publication of all tables can replicate its updates.
func createMetadata(metadata string) string {
	return lifecycle.CreateTable("IF NOT EXISTS "+metadata,
		[]string{"only_row boolean PRIMARY KEY CHECK (only_row)", "id text NOT NULL", "revision bigint NOT NULL", "record text NOT NULL"})
}

// storeMetadata keeps one row.
func storeMetadata(names mergesql.Tables, table schemaevo.Table, metadata string, create bool) (statements []string) {
	if create {
		statements = append(statements, createMetadata(names.Metadata))
	}
	return append(statements, fmt.Sprintf("INSERT INTO %s VALUES (true, %s, %d, %s)\n"+
		"ON CONFLICT (only_row) DO UPDATE SET id = excluded.id, revision = excluded.revision, record = excluded.record",
		names.Metadata, literal(table.ID), table.Revision, literal(metadata)))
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
func findInexact(names mergesql.Tables, c schemaevo.Column) string {
	return fmt.Sprintf("SELECT FROM %s WHERE %s NOT BETWEEN -9007199254740992 AND 9007199254740992", names.Mirror, quote(c.Name))
}

func backfill(names mergesql.Tables, c schemaevo.Column) string {
	return dialect.Backfill(names.Mirror, c, "")
}
