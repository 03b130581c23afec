package lifecycle

import (
	"context"

	"tailrace/destinations"
	"tailrace/destinations/internal/routing"
	"tailrace/schemaevo"
)

// Locate finds the side tables of a mirror that has the given columns in the catalog.
func (w Warehouse) Locate(ctx context.Context, tx Transaction, table string, columns []schemaevo.Column) error {
	comment, err := tx.MarkedColumnComment(ctx, w.Schema.Place(table, ""))
	if err != nil {
		return err
	}
	mirror := routing.Mirror{Name: table, Columns: columns, Mark: routing.MarkIn(comment), Unmark: routing.RemoveComment}
	return w.Schema.Locate(mirror, func(place routing.Place) (bool, error) {
		return tx.HasTable(ctx, place, destinations.MetadataSuffix)
	})
}

// mark has a new mirror name its side schema, if it has one.
func (w Warehouse) mark(ctx context.Context, tx Transaction, plan schemaevo.Plan) error {
	side := w.Schema.SideOf(plan.To.Name)
	if side == "" || plan.From.ID != "" {
		return nil
	}
	column := w.Tables(plan.To.Name).Mirror + "." + routing.MarkedColumn
	return tx.Exec(ctx, "COMMENT ON COLUMN "+column+" IS "+w.Dialect.Stream.Literal(routing.Comment(side)))
}
