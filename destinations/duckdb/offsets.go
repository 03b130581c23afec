//go:build cgo

package duckdb

import (
	"context"

	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/rowoffsets"
	"tailrace/schemaevo"
)

// HighestOffsets implements rowoffsets.Aggregator.
func (d *destination) HighestOffsets(ctx context.Context, table schemaevo.Table) (rowoffsets.ByPartition, error) {
	if err := d.transactionTurns.take(ctx); err != nil {
		return nil, err
	}
	defer d.transactionTurns.release()
	highest, err := mergesql.HighestOffsets(ctx, d, dialect, d.warehouse.Tables(table.Name), table)
	return highest, classify(err)
}
