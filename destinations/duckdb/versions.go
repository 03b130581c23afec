//go:build cgo

package duckdb

import (
	"context"

	"tailrace/internal/versions"
	"tailrace/schemaevo"
)

// RefreshVersions implements versions.Keeper.
func (d *destination) RefreshVersions(ctx context.Context, history schemaevo.Table, shape versions.Shape) (stored bool, err error) {
	err = d.inTransaction(ctx, func(tx transaction) error {
		stored, err = d.warehouse.RefreshVersions(ctx, tx, history.Name, shape)
		return err
	})
	return stored, err
}
