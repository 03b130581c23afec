package check

import (
	"context"

	"tailrace/internal/rowoffsets"
	"tailrace/schemaevo"
)

// HighestOffsets asks the real table, since the search for gaps depends on its rows.
func (d *dryRun) HighestOffsets(ctx context.Context, table schemaevo.Table) (rowoffsets.ByPartition, error) {
	return rowoffsets.Read(ctx, d.dest, table)
}
