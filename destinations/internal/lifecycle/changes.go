package lifecycle

import (
	"context"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// CreateChanges returns the statements that make a table's changes table.
func (w Warehouse) CreateChanges(table string) []string {
	var definitions []string
	for _, c := range mergesql.ChangeColumns() {
		definition := c.Name + " " + w.Dialect.TypeName(c)
		switch c.Type.Kind {
		case typing.String:
			definition += w.PositionCollation
		case typing.Instant:
			definition += " DEFAULT " + w.Dialect.Now
		}
		definitions = append(definitions, definition)
	}
	changes := w.Tables(table).Changes
	return append([]string{CreateTable(changes, definitions)}, w.FinishChanges(changes)...)
}

// startStreaming makes the side tables that the live view reads. An earlier time in stream mode may have left them.
func (w Warehouse) startStreaming(ctx context.Context, tx Transaction, table string) error {
	view, err := tx.FindView(ctx, table, destinations.LiveSuffix)
	if err != nil {
		return err
	}
	if view.Exists && !view.isOurs() {
		return w.NameTaken(table, destinations.LiveSuffix)
	}
	if err := tx.Exec(ctx, w.CreateMetadata(w.Tables(table).Metadata)); err != nil {
		return err
	}
	columns, exists, err := tx.Catalog(ctx, table, destinations.ChangesSuffix)
	switch {
	case err != nil:
		return err
	case !exists:
		return tx.Exec(ctx, w.CreateChanges(table)...)
	case !mergesql.IsChangesTable(columns):
		return w.NameTaken(table, destinations.ChangesSuffix)
	}
	return nil
}

// hasChangesTable reports whether the changes table exists. In stream mode, a missing one is an error.
func (w Warehouse) hasChangesTable(ctx context.Context, tx Transaction, table schemaevo.Table) (bool, error) {
	if table.Streaming == schemaevo.NeverStreamed {
		return false, nil
	}
	columns, _, err := tx.Catalog(ctx, table.Name, destinations.ChangesSuffix)
	if err != nil {
		return false, err
	}
	found := mergesql.IsChangesTable(columns)
	if !found && table.Streaming == schemaevo.Streamed {
		return false, mergesql.ChangesGone(table.Name)
	}
	return found, nil
}
