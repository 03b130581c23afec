package postgres

import (
	"context"

	"tailrace/internal/versions"
	"tailrace/schemaevo"
)

// RefreshVersions implements versions.Keeper. It takes the history's write lock only if there is something to do.
func (d *destination) RefreshVersions(ctx context.Context, history schemaevo.Table, shape versions.Shape) (stored bool, err error) {
	warehouse := d.schema.warehouse()
	err = d.onTable(ctx, history.Name, func(ctx context.Context, s session) error {
		tx := transaction{s, d.schema}
		if err := s.Exec(ctx, s.begin()); err != nil {
			return err
		}
		if change, err := warehouse.OutdatedVersions(ctx, tx, history, shape); err != nil || change == nil {
			return err
		}
		if err := s.Exec(ctx, takeWriteLock(d.schema.tables(history.Name))); err != nil {
			return err
		}
		stored, err = warehouse.RefreshVersions(ctx, tx, history.Name, shape)
		if err != nil {
			return err
		}
		return s.Exec(ctx, "COMMIT")
	})
	return stored, classify(ctx, err)
}
