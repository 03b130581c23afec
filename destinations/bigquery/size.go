package bigquery

import (
	"context"

	"cloud.google.com/go/bigquery"

	"tailrace/internal/tablesize"
)

// TableSize reads the table's storage statistics, which costs nothing.
func (d *destination) TableSize(ctx context.Context, table string) (tablesize.Size, error) {
	if err := d.checkName(table); err != nil {
		return tablesize.Size{}, err
	}
	found, err := d.getTableAs(ctx, table, bigquery.StorageStatsMetadataView)
	if err != nil || found == nil {
		return tablesize.Size{}, err
	}
	return tablesize.Size{Rows: int64(found.NumRows), Bytes: found.NumBytes}, nil
}
