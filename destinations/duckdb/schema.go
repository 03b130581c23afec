//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// DuckDB alters no column of a table that has an index, nor one that a constraint names.
const catalogQuery = `SELECT column_name, data_type,
  table_oid IN (SELECT table_oid FROM duckdb_indexes()) OR EXISTS (SELECT 1 FROM duckdb_constraints() k
    WHERE k.table_oid = c.table_oid AND constraint_type <> 'NOT NULL' AND list_contains(constraint_column_names, c.column_name))
FROM duckdb_columns() c
WHERE database_name = current_database() AND schema_name = 'main' AND lower(table_name) = lower(?)
ORDER BY column_index`

// catalog returns no columns for a table that does not exist.
func catalog(ctx context.Context, conn *sql.Conn, table string) ([]schemaevo.Column, error) {
	rows, err := conn.QueryContext(ctx, catalogQuery, table)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var columns []schemaevo.Column
	for rows.Next() {
		var c schemaevo.Column
		if err := rows.Scan(&c.Name, &c.Native, &c.Pinned); err != nil {
			return nil, err
		}
		c.Type = parseType(c.Native)
		columns = append(columns, c)
	}
	return columns, rows.Err()
}

func (d *destination) Describe(ctx context.Context, name string) (table schemaevo.Table, err error) {
	err = d.transaction(ctx, func(conn *sql.Conn) error {
		table, err = describe(ctx, conn, name)
		return err
	})
	return table, err
}

func describe(ctx context.Context, conn *sql.Conn, name string) (schemaevo.Table, error) {
	columns, err := catalog(ctx, conn, name)
	if err != nil {
		return schemaevo.Table{}, err
	}
	stored, err := storedRecord(ctx, conn, name)
	if err != nil || len(columns) == 0 {
		return schemaevo.Table{Name: name}.Inherit(stored), err
	}
	table, _, err := destinations.Restore(name, columns, stored)
	if err != nil || table.ID == "" || !table.KeepsDeletes() {
		return table, err
	}
	return table, checkDeletes(ctx, conn, table)
}

func storedRecord(ctx context.Context, conn *sql.Conn, table string) (record string, err error) {
	columns, err := catalog(ctx, conn, table+destinations.MetadataSuffix)
	if err != nil || len(columns) == 0 {
		return "", err
	}
	err = conn.QueryRowContext(ctx, "SELECT record FROM "+qualified(table+destinations.MetadataSuffix)).Scan(&record)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return record, err
}

func checkDeletes(ctx context.Context, conn *sql.Conn, table schemaevo.Table) error {
	name := table.Name + destinations.DeletesSuffix
	columns, err := catalog(ctx, conn, name)
	if err != nil {
		return err
	}
	for _, key := range table.KeyColumns() {
		i := slices.IndexFunc(columns, func(c schemaevo.Column) bool {
			return schemaevo.NormalizeName(c.Name) == schemaevo.NormalizeName(key.Name)
		})
		if i < 0 {
			return fmt.Errorf("table %q or its column %q is gone, so old events could bring deleted rows back: %s", name, key.Name, schemaevo.RebuildAdvice)
		}
		if columns[i].Native != key.Native {
			return fmt.Errorf("the key of table %q was altered, and its deletes must follow: run ALTER TABLE %s ALTER %s TYPE %s",
				table.Name, quote(name), quote(key.Name), key.Native)
		}
	}
	return nil
}

func (d *destination) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	record, err := plan.To.Record()
	if err != nil {
		return err
	}
	err = d.transaction(ctx, func(conn *sql.Conn) error {
		// A plan that is repeated, or was overtaken, must not reset the side tables.
		if now, err := describe(ctx, conn, plan.To.Name); err != nil || !now.Equal(plan.From) {
			return err
		}
		if plan.From.ID == "" {
			if err := dropLeftovers(ctx, conn, plan.To.Name); err != nil {
				return err
			}
		}
		if plan.To.ID != "" {
			if err := carryOut(ctx, conn, plan); err != nil {
				return err
			}
		}
		_, err := conn.ExecContext(ctx, "CREATE OR REPLACE TABLE "+qualified(plan.To.Name+destinations.MetadataSuffix)+
			" AS SELECT CAST(? AS VARCHAR) AS record, CAST(? AS BIGINT) AS revision", record, plan.To.Revision)
		return err
	})
	if err != nil || !plan.From.Exists {
		return err
	}
	// A log that holds both ALTER TABLE and deletes has been reported not to replay.
	return d.checkpointAbove(ctx, 0)
}

func carryOut(ctx context.Context, conn *sql.Conn, plan schemaevo.Plan) error {
	if err := execAll(ctx, conn, evolveStatements(plan)); err != nil {
		return err
	}
	if plan.From.Exists && plan.From.ID == "" {
		if err := checkAdoptedKeys(ctx, conn, plan.To); err != nil {
			return err
		}
	}
	if err := widenColumns(ctx, conn, plan); err != nil {
		return err
	}
	return changeRows(ctx, conn, plan)
}

// dropLeftovers removes the deletes of an earlier table of this name. Without the record beside
// it, a table of that name is not ours to drop.
func dropLeftovers(ctx context.Context, conn *sql.Conn, table string) error {
	record, err := storedRecord(ctx, conn, table)
	if err != nil {
		return err
	}
	deletes := table + destinations.DeletesSuffix
	if record != "" {
		_, err = conn.ExecContext(ctx, "DROP TABLE IF EXISTS "+qualified(deletes))
		return err
	}
	columns, err := catalog(ctx, conn, deletes)
	if len(columns) > 0 {
		return fmt.Errorf("table %q is in the way of the side table of %q: rename or drop it", deletes, table)
	}
	return err
}

func checkAdoptedKeys(ctx context.Context, conn *sql.Conn, table schemaevo.Table) error {
	var names, nulls []string
	for _, key := range table.KeyColumns() {
		names, nulls = append(names, quote(key.Name)), append(nulls, quote(key.Name)+" IS NULL")
		if key.Native != "VARCHAR" {
			continue
		}
		// The catalog does not show collations, but coalesce takes on the column's.
		var collated bool
		probe := fmt.Sprintf("SELECT coalesce(k, 'á') = 'Á' OR coalesce(k, 'á') = 'a' FROM (SELECT %s AS k FROM %s LIMIT 0) RIGHT JOIN (VALUES (1)) ON true",
			quote(key.Name), qualified(table.Name))
		if err := conn.QueryRowContext(ctx, probe).Scan(&collated); err != nil {
			return err
		}
		if collated {
			return fmt.Errorf("table %q cannot be adopted, because the collation of %q makes different keys equal: alter it to plain VARCHAR", table.Name, key.Name)
		}
	}
	var faulty bool
	err := conn.QueryRowContext(ctx, fmt.Sprintf("SELECT EXISTS (SELECT 1 FROM %s GROUP BY %s HAVING count(*) > 1 OR %s)",
		qualified(table.Name), strings.Join(names, ", "), strings.Join(nulls, " OR "))).Scan(&faulty)
	if err == nil && faulty {
		return fmt.Errorf("table %q cannot be adopted, because it has rows whose key (%s) is missing or repeated: remove those rows",
			table.Name, strings.Join(names, ", "))
	}
	return err
}

func evolveStatements(plan schemaevo.Plan) (statements []string) {
	table, deletes := qualified(plan.To.Name), qualified(plan.To.Name+destinations.DeletesSuffix)
	for _, rename := range plan.Rename {
		clause := " RENAME COLUMN " + quote(rename.From) + " TO " + quote(rename.To)
		statements = append(statements, "ALTER TABLE "+table+clause)
		isKey := slices.ContainsFunc(plan.To.KeyColumns(), func(c schemaevo.Column) bool { return c.Name == rename.To })
		if isKey && plan.To.KeepsDeletes() {
			statements = append(statements, "ALTER TABLE "+deletes+clause)
		}
	}
	for _, c := range plan.Drop {
		statements = append(statements, "ALTER TABLE "+table+" DROP COLUMN "+quote(c.Name))
	}
	added := definitions(plan.Add)
	if plan.From.ID == "" {
		added = append(added, bookkeepingDefinitions(plan.To.SoftDelete)...)
	}
	if plan.From.Exists {
		for _, definition := range added {
			statements = append(statements, "ALTER TABLE "+table+" ADD COLUMN IF NOT EXISTS "+definition)
		}
	} else {
		statements = append(statements, createTable(table, added))
	}
	if plan.From.Exists && plan.From.ID == "" {
		statements = append(statements, mergesql.ForgetStamps(table))
	}
	if plan.From.ID == "" && plan.To.KeepsDeletes() {
		statements = append(statements, createTable(deletes, append(definitions(plan.To.KeyColumns()), bookkeepingDefinitions(false)...)))
	}
	return statements
}

func createTable(name string, definitions []string) string {
	return "CREATE TABLE " + name + " (\n  " + strings.Join(definitions, ",\n  ") + "\n)"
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
		if field.Type.Kind == typing.Bool {
			definition += " DEFAULT false" // so that WHERE NOT _cdc_deleted finds adopted rows
		}
		list = append(list, definition)
	}
	return list
}
