package applier

import (
	"context"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/schemaevo"
)

// Repair writes rows that were put together from a Translator's values, each only if its key is still as
// cdc.Row.Replaces says. It returns how many it wrote. It may run beside Run, and takes its turn with Run's
// writes to the table.
func (a *Applier) Repair(ctx context.Context, options config.Table, table schemaevo.Table, rows []cdc.Row) (written int64, err error) {
	return a.env.Repair(ctx, options, table, rows)
}
