package lifecycle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// ViewComment begins the comment of a view of ours. A hash of its definition follows.
const ViewComment = "Tailrace keeps this view up to date: "

// FoundView is whatever object has the name of a view of ours. It may be the user's.
type FoundView struct {
	Exists  bool
	Comment string
	// HasDependents says that the warehouse would refuse to drop it.
	HasDependents bool
}

func (v FoundView) isOurs() bool { return strings.HasPrefix(v.Comment, ViewComment) }

func commentFor(definition string) string {
	sum := sha256.Sum256([]byte(definition))
	return fmt.Sprintf("%s%x", ViewComment, sum[:8])
}

// View is the definition of a live view, or of a view of versions.
type View struct {
	// Table and Suffix are what Transaction.FindView finds it by.
	Table, Suffix string
	// Name is quoted and qualified.
	Name    string
	Columns []schemaevo.Column
	Query   string
	// Comment is stored with the view, and tells later whether it is up to date.
	Comment string
}

// View defines the live view of a table that has the given columns in the catalog. It has them in the same
// order, so new ones come last, and the view can be replaced under the user's own views.
func (w Warehouse) View(table schemaevo.Table, catalog []schemaevo.Column) View {
	query := w.Fold(table).Live(catalog)
	return View{
		Table:   table.Name,
		Suffix:  destinations.LiveSuffix,
		Name:    w.Tables(table.Name).Live,
		Columns: catalog,
		Query:   query,
		Comment: commentFor(table.ID + query),
	}
}

// ViewAfterRetype defines the live view that the table needs once the named column has another type.
func (w Warehouse) ViewAfterRetype(ctx context.Context, tx Transaction, table schemaevo.Table, column string, to typing.Type) (View, error) {
	catalog, _, err := tx.Catalog(ctx, table.Name, "")
	if err != nil {
		return View{}, err
	}
	for i, c := range catalog {
		if c.Name == column {
			catalog[i].Type = to
			catalog[i].Native = w.Dialect.TypeName(schemaevo.Column{Type: to})
		}
	}
	changed, err := asStored(table, catalog)
	if err != nil {
		return View{}, err
	}
	return w.View(changed, catalog), nil
}

// CreateOrReplace is the statement that stores the view.
func (v View) CreateOrReplace() string { return "CREATE OR REPLACE VIEW " + v.Name + " AS\n" + v.Query }

// OutdatedView returns the new definition of a live view that is missing or out of date, and otherwise nil.
func (w Warehouse) OutdatedView(ctx context.Context, tx Transaction, table schemaevo.Table) (*View, error) {
	if found, err := w.hasChangesTable(ctx, tx, table); err != nil || !found {
		return nil, err
	}
	found, err := tx.FindView(ctx, table.Name, destinations.LiveSuffix)
	if err != nil {
		return nil, err
	}
	droppedByUser := table.Streaming == schemaevo.FormerlyStreamed && !found.isOurs()
	if droppedByUser {
		return nil, nil
	}
	catalog, _, err := tx.Catalog(ctx, table.Name, "")
	if err != nil {
		return nil, err
	}
	view := w.View(table, catalog)
	if view.Comment == found.Comment {
		return nil, nil
	}
	return &view, nil
}

// RefreshView is stream.Streamer's, within a transaction.
func (w Warehouse) RefreshView(ctx context.Context, tx Transaction, name string) error {
	table, err := w.Describe(ctx, tx, name)
	if err != nil {
		return err
	}
	view, err := w.OutdatedView(ctx, tx, table)
	if err != nil || view == nil {
		return err
	}
	return w.storeView(ctx, tx, *view)
}

func (w Warehouse) storeView(ctx context.Context, tx Transaction, view View) error {
	if err := tx.ReplaceView(ctx, view); err != nil {
		return err
	}
	return tx.Exec(ctx, "COMMENT ON VIEW "+view.Name+" IS "+w.Dialect.Stream.Literal(view.Comment))
}

// aroundView runs a change to a table so that its live view neither blocks it nor is left behind by it.
func (w Warehouse) aroundView(ctx context.Context, tx Transaction, plan schemaevo.Plan, change func() error) error {
	name := plan.To.Name
	if plan.To.Streaming == schemaevo.NeverStreamed {
		return change()
	}
	found, err := tx.FindView(ctx, name, destinations.LiveSuffix)
	if err != nil {
		return err
	}
	if plan.To.Streaming == schemaevo.FormerlyStreamed {
		hasChanges, err := w.hasChangesTable(ctx, tx, plan.To)
		if err != nil {
			return err
		}
		if !hasChanges || !found.isOurs() {
			return change()
		}
	}

	var regrants []string
	switch {
	case !found.Exists:
	case needsNewViews(plan):
		regrants, err = tx.DropView(ctx, name, destinations.LiveSuffix)
		found.Comment = ""
	case len(plan.Add)+len(plan.Rename) > 0:
		err = tx.HoldReaders(ctx, name)
	}
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}

	// The plan lacks the warehouse's own spelling of new types, and a widening may have chosen another.
	catalog, _, err := tx.Catalog(ctx, name, "")
	if err != nil {
		return err
	}
	changed, err := asStored(plan.To, catalog)
	if err != nil {
		return err
	}
	view := w.View(changed, catalog)
	if view.Comment == found.Comment {
		return nil
	}
	if err := w.storeView(ctx, tx, view); err != nil {
		return err
	}
	return tx.Exec(ctx, regrants...)
}

// needsNewViews reports whether the table's views must be dropped and made again. A view can only gain columns
// in place, and one that is left from an earlier table may have any.
func needsNewViews(plan schemaevo.Plan) bool {
	return len(plan.Widen)+len(plan.Drop) > 0 || plan.From.ID == ""
}

// asStored describes the table as Describe will, once its metadata is stored.
func asStored(table schemaevo.Table, catalog []schemaevo.Column) (schemaevo.Table, error) {
	metadata, err := table.Metadata()
	if err != nil {
		return table, err
	}
	table, _, err = destinations.Restore(table.Name, catalog, metadata)
	return table, err
}
