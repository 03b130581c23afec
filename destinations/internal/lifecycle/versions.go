package lifecycle

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
)

// VersionsView defines the view of versions. Its comment ends in the shape, so that a change to the history
// can make the view again without knowing the mirror.
func (w Warehouse) VersionsView(history schemaevo.Table, shape versions.Shape) View {
	mirror, _ := versions.MirrorOf(history.Name)
	sql := mergesql.Versions{Dialect: w.Dialect, History: history, Shape: shape, Names: w.Tables(history.Name)}
	view := View{
		Table:   mirror,
		Suffix:  versions.Suffix,
		Name:    w.Dialect.Table(w.Schema, mirror, versions.Suffix),
		Columns: sql.Columns(),
		Query:   sql.Query(),
	}
	definition := history.ID + view.Query
	for _, c := range view.Columns { // a view keeps the column types that it was made with
		definition += "\n" + c.Native
	}
	storedShape, _ := json.Marshal(shape) // strings cannot fail
	view.Comment = commentFor(definition) + " " + string(storedShape)
	return view
}

// shape is zero if the comment has none.
func (v FoundView) shape() versions.Shape {
	_, stored, _ := strings.Cut(strings.TrimPrefix(v.Comment, ViewComment), " ")
	var shape versions.Shape
	if err := json.Unmarshal([]byte(stored), &shape); err != nil {
		return versions.Shape{}
	}
	return shape
}

// VersionsChange is how the view of versions is to be stored.
type VersionsChange struct {
	view View
	// dropFirst says that the old view has columns that cannot be kept in place.
	dropFirst bool
}

// OutdatedVersions returns the change to a view of versions that is missing or out of date, and otherwise nil.
func (w Warehouse) OutdatedVersions(ctx context.Context, tx Transaction, history schemaevo.Table, shape versions.Shape) (*VersionsChange, error) {
	mirror, _ := versions.MirrorOf(history.Name)
	found, err := tx.FindView(ctx, mirror, versions.Suffix)
	if err != nil {
		return nil, err
	}
	if found.Exists && !found.isOurs() {
		return nil, w.NameTaken(mirror, versions.Suffix)
	}
	old := found.shape().Columns
	if found.HasDependents { // it cannot be dropped, so it keeps its columns, which the history still has
		isOld := func(source string) bool { return slices.Contains(old, source) }
		shape.Columns = slices.Concat(old, slices.DeleteFunc(slices.Clone(shape.Columns), isOld))
	}
	if !shape.Fits(history) {
		return nil, nil
	}
	view := w.VersionsView(history, shape)
	if view.Comment == found.Comment {
		return nil, nil
	}
	onlyGainsColumns := len(old) <= len(shape.Columns) && slices.Equal(old, shape.Columns[:len(old)])
	return &VersionsChange{view: view, dropFirst: !onlyGainsColumns}, nil
}

// RefreshVersions is versions.Keeper's, within a transaction that has the history to itself.
func (w Warehouse) RefreshVersions(ctx context.Context, tx Transaction, name string, shape versions.Shape) (stored bool, err error) {
	history, err := w.Describe(ctx, tx, name)
	if err != nil {
		return false, err
	}
	change, err := w.OutdatedVersions(ctx, tx, history, shape)
	if err != nil || change == nil {
		return false, err
	}
	var regrants []string
	if change.dropFirst {
		mirror, _ := versions.MirrorOf(name)
		regrants, err = tx.DropView(ctx, mirror, versions.Suffix)
		if err != nil {
			return false, err
		}
	}
	if err := w.storeView(ctx, tx, change.view); err != nil {
		return false, err
	}
	return true, tx.Exec(ctx, regrants...)
}

// aroundVersions runs a change to a table so that, if it is a history table, the view of versions does not block it.
// The view need not follow new columns here, since the caller of Evolve refreshes it.
func (w Warehouse) aroundVersions(ctx context.Context, tx Transaction, plan schemaevo.Plan, change func() error) error {
	mirror, isHistory := versions.MirrorOf(plan.To.Name)
	if !isHistory || !needsNewViews(plan) {
		return change()
	}
	found, err := tx.FindView(ctx, mirror, versions.Suffix)
	if err != nil {
		return err
	}
	if !found.isOurs() || found.HasDependents {
		return change()
	}
	regrants, err := tx.DropView(ctx, mirror, versions.Suffix)
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}

	catalog, _, err := tx.Catalog(ctx, plan.To.Name, "")
	if err != nil {
		return err
	}
	changed, err := asStored(plan.To, catalog)
	if err != nil {
		return err
	}
	shape := found.shape()
	if !shape.Fits(changed) { // the view was left from an earlier table
		return nil
	}
	if err := w.storeView(ctx, tx, w.VersionsView(changed, shape)); err != nil {
		return err
	}
	return tx.Exec(ctx, regrants...)
}
