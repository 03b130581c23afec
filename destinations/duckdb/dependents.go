//go:build cgo

package duckdb

import (
	"context"
	"slices"
	"strings"

	"tailrace/internal/dependents"
)

// storedIndex is an index as the catalog has it.
type storedIndex struct{ name, create string }

// PlanRepair implements dependents.Repairer. Any index of a table keeps all of its columns from being
// altered. A view is never in the way, since DuckDB binds it when it is read.
func (d *destination) PlanRepair(ctx context.Context, changes []dependents.TypeChange) (repair dependents.Repair, err error) {
	var drops, alters, creates []string
	for _, change := range changes {
		alters = append(alters, d.warehouse.Retype(change.Table, change.Suffix, change.Column, change.To)...)
		schema, name := dialect.InCatalog(d.warehouse.Schema, change.Table.Name, change.Suffix)
		var indexes []storedIndex
		err := d.inTransaction(ctx, func(tx transaction) (err error) {
			indexes, err = tx.indexes(ctx, schema, name)
			return err
		})
		if err != nil {
			return repair, err
		}
		for _, index := range indexes {
			repair.Recreated = append(repair.Recreated, "index "+index.name)
			drops = append(drops, "DROP INDEX IF EXISTS "+dialect.QuoteSchema(d.warehouse.Schema, schema)+"."+quote(index.name))
			creates = append(creates, strings.TrimSuffix(index.create, ";"))
		}
	}
	if repair.IsBlocked() {
		// An index counts until its removal is committed, so this cannot be one transaction. It can be run again.
		repair.Statements = slices.Concat(drops, []string{"BEGIN"}, alters, creates, []string{"COMMIT"})
	}
	return repair, nil
}

func (tx transaction) indexes(ctx context.Context, schema, table string) (indexes []storedIndex, err error) {
	const query = `SELECT index_name, sql FROM duckdb_indexes()
WHERE database_name = current_database() AND lower(schema_name) = lower(?) AND lower(table_name) = lower(?) ORDER BY index_name`
	rows, err := tx.QueryContext(ctx, query, schema, table)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var index storedIndex
		if err := rows.Scan(&index.name, &index.create); err != nil {
			return nil, err
		}
		indexes = append(indexes, index)
	}
	return indexes, rows.Err()
}
