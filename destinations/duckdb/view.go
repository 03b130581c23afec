//go:build cgo

package duckdb

import (
	"context"

	"tailrace/destinations/internal/lifecycle"
	"tailrace/destinations/internal/routing"
	"tailrace/schemaevo"
)

// viewComments has the comment of each view that Tailrace has stored, and "" for one that it has dropped.
// Its keys are in lower case.
type viewComments map[routing.Place]string

func (d *destination) RefreshView(ctx context.Context, table schemaevo.Table) error {
	return d.inTransaction(ctx, func(tx transaction) error { return d.warehouse.RefreshView(ctx, tx, table.Name) })
}

// FindView gives a table of that name no comment.
func (tx transaction) FindView(ctx context.Context, table, suffix string) (lifecycle.FoundView, error) {
	place := tx.placeOf(table, suffix)
	exists, err := tx.hasTableOrView(place)
	if err != nil || !exists {
		return lifecycle.FoundView{}, err
	}
	if comment, changed := tx.changedViews[lowerCase(place)]; changed {
		return lifecycle.FoundView{Exists: true, Comment: comment}, nil
	}
	found, err := tx.annotations.of(ctx, tx, place)
	return lifecycle.FoundView{Exists: true, Comment: found.viewComment}, err
}

func (tx transaction) ReplaceView(ctx context.Context, view lifecycle.View) error {
	tx.changedViews[lowerCase(tx.placeOf(view.Table, view.Suffix))] = view.Comment
	return tx.Exec(ctx, view.CreateOrReplace())
}

func (tx transaction) DropView(ctx context.Context, table, suffix string) ([]string, error) {
	tx.changedViews[lowerCase(tx.placeOf(table, suffix))] = ""
	return nil, tx.Exec(ctx, "DROP VIEW "+dialect.Table(tx.warehouse.Schema, table, suffix))
}
