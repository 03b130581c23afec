//go:build cgo

package duckdb

import "context"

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
