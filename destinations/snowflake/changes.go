package snowflake

import (
	"context"
	"fmt"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
)

func newFold(names tables, table schemaevo.Table) mergesql.Fold {
	return mergesql.Fold{Dialect: dialect, Table: table, Names: names.shared()}
}

func createChanges(names tables) statement {
	create, _ := missingColumnsDDL(names.changes, catalog{}, newColumns(mergesql.ChangeColumns()))
	return create
}

func nameTaken(table, suffix string) error {
	return fmt.Errorf("%q is in the way of a side table of %q: rename or drop it", dialect.CatalogName(table, suffix), table)
}

// startStreaming makes the changes table, unless an earlier time in stream mode has left one.
func (d *destination) startStreaming(ctx context.Context, s *session, table string) error {
	if err := d.CheckStreaming(); err != nil {
		return err
	}
	view, err := s.findView(ctx, d.schema, table, destinations.LiveSuffix)
	if err != nil {
		return err
	}
	if view.isInTheWay() {
		return nameTaken(table, destinations.LiveSuffix)
	}
	names := d.schema.tables(table)
	changes, err := s.catalog(ctx, names.changes)
	switch {
	case err != nil:
		return err
	case len(changes.columns) == 0:
		return s.exec(ctx, createChanges(names))
	case !mergesql.IsChangesTable(changes.columns):
		return nameTaken(table, destinations.ChangesSuffix)
	}
	return nil
}

// hasChangesTable fails if a streamed table has lost it.
func (s *session) hasChangesTable(ctx context.Context, names tables, table schemaevo.Table) (bool, error) {
	if table.Streaming == schemaevo.NeverStreamed {
		return false, nil
	}
	changes, err := s.catalog(ctx, names.changes)
	if err != nil {
		return false, err
	}
	found := mergesql.IsChangesTable(changes.columns)
	if !found && table.Streaming == schemaevo.Streamed {
		return false, mergesql.ChangesGone(table.Name)
	}
	return found, nil
}
