//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"tailrace/schemaevo"
)

func (d *destination) Describe(ctx context.Context, name string) (table schemaevo.Table, err error) {
	err = d.inTransaction(ctx, func(tx transaction) error {
		table, err = d.warehouse.Describe(ctx, tx, name)
		return err
	})
	return table, err
}

func (d *destination) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	if plan.From.ID == "" {
		if err := d.createSchemas(ctx, plan.To.Name); err != nil {
			return err
		}
	}
	err := d.inTransaction(ctx, func(tx transaction) error { return d.warehouse.Evolve(ctx, tx, plan) })
	if len(plan.Rename) > 0 { // constraints follow their columns
		d.forgetAnnotations()
	}
	if err != nil || !plan.From.Exists {
		return err
	}
	// A write-ahead log that holds both ALTER TABLE and deletes has been reported not to replay.
	return d.checkpointAbove(ctx, 0)
}

func (tx transaction) ReadMetadata(ctx context.Context, table string, _ []schemaevo.Column) (metadata string, err error) {
	err = tx.QueryRowContext(ctx, "SELECT record FROM "+tx.warehouse.Tables(table).Metadata).Scan(&metadata)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return metadata, err
}

func (tx transaction) InspectKey(ctx context.Context, table schemaevo.Table) (finish []string, err error) {
	for _, key := range table.KeyColumns() {
		if key.Native != "VARCHAR" {
			continue
		}
		var collated bool
		if err := tx.QueryRowContext(ctx, isCollated(tx.warehouse.Tables(table.Name).Mirror, key)).Scan(&collated); err != nil {
			return nil, err
		}
		if collated {
			return nil, fmt.Errorf("table %q cannot be adopted, because the collation of %q makes different keys equal: alter it to plain VARCHAR",
				table.Name, key.Name)
		}
	}
	return nil, nil
}

func (tx transaction) FitsDouble(ctx context.Context, table string, c schemaevo.Column) (bool, error) {
	inexact, err := tx.HasRows(ctx, findInexact(tx.warehouse.Tables(table).Mirror, c))
	return !inexact, err
}

func (tx transaction) Backfill(ctx context.Context, table string, fill schemaevo.Fill) error {
	_, err := tx.ExecContext(ctx, backfill(tx.warehouse.Tables(table).Mirror, fill.Column), stagedValue(fill.Value))
	return err
}

func (tx transaction) StoreMetadata(ctx context.Context, plan schemaevo.Plan, metadata string) error {
	statement := "CREATE OR REPLACE TABLE " + tx.warehouse.Tables(plan.To.Name).Metadata +
		" AS SELECT CAST(? AS VARCHAR) AS record, CAST(? AS BIGINT) AS revision"
	_, err := tx.ExecContext(ctx, statement, metadata, plan.To.Revision)
	return err
}
