//go:build cgo

package duckdb

import (
	"context"

	"tailrace/destinations/internal/routing"
)

// createSchemas makes the schemas that a new table lacks. Two transactions that make the same one would conflict.
func (d *destination) createSchemas(ctx context.Context, table string) error {
	d.schemaLock.Lock()
	defer d.schemaLock.Unlock()
	for _, schema := range d.warehouse.Schema.Needed(table) {
		err := d.inTransaction(ctx, func(tx transaction) error { return tx.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+quote(schema)) })
		if err != nil {
			return err
		}
	}
	return nil
}

// inSchema is the condition on a catalog function's rows. Its parameter is the schema's name.
const inSchema = "database_name = current_database() AND lower(schema_name) = lower(?)"

func (tx transaction) HasTable(ctx context.Context, place routing.Place, suffix string) (found bool, err error) {
	const query = "SELECT count(*) > 0 FROM duckdb_tables() WHERE " + inSchema + " AND lower(table_name) = lower(?)"
	err = tx.QueryRowContext(ctx, query, place.Schema, place.Table+suffix).Scan(&found)
	return found, err
}

func (tx transaction) ColumnComment(ctx context.Context, mirror routing.Place, column string) (comment string, err error) {
	const query = "SELECT coalesce(max(comment), '') FROM duckdb_columns() WHERE " + inSchema + " AND lower(table_name) = lower(?) AND lower(column_name) = ?"
	err = tx.QueryRowContext(ctx, query, mirror.Schema, mirror.Table, column).Scan(&comment)
	return comment, err
}
