package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/rebuild"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Evolve applies a plan and stores the table metadata. It does nothing if the table is no longer as
// the plan found it: a plan that is repeated, or that lost a race, must not reset the side tables.
func (w Warehouse) Evolve(ctx context.Context, tx Transaction, plan schemaevo.Plan) error {
	metadata, err := plan.To.Metadata()
	if err != nil {
		return err
	}
	current, err := w.Describe(ctx, tx, plan.To.Name)
	if err != nil {
		return err
	}
	if !current.Equal(plan.From) {
		return nil
	}
	if plan.From.ID == "" {
		if err := w.dropOldDeletes(ctx, tx, plan.To.Name); err != nil {
			return err
		}
	}
	switch {
	case rebuild.Empties(plan):
		tables := w.Tables(plan.To.Name)
		err = tx.Exec(ctx, mergesql.Emptying(plan.To, tables.Mirror, tables.Deletes)...)
	case plan.From.Revision != plan.To.Revision:
		err = w.mergeBeforeRevision(ctx, tx, plan.From)
	}
	if err != nil {
		return err
	}
	if plan.StartsStreaming() {
		if err := w.startStreaming(ctx, tx, plan.To.Name); err != nil {
			return err
		}
	}
	// A truncate that comes before the table's first row leaves only table metadata.
	if plan.To.ID != "" {
		change := func() error { return w.changeTable(ctx, tx, plan) }
		// The view of versions may read the live view, so it is dropped first and made last.
		if err := w.aroundVersions(ctx, tx, plan, func() error { return w.aroundView(ctx, tx, plan, change) }); err != nil {
			return err
		}
	}
	return tx.StoreMetadata(ctx, plan, metadata)
}

// dropOldDeletes removes the remembered deletes of an earlier mirror of this name. Without table
// metadata beside it, such a table is the user's.
func (w Warehouse) dropOldDeletes(ctx context.Context, tx Transaction, table string) error {
	_, exists, err := tx.Catalog(ctx, table, destinations.DeletesSuffix)
	if err != nil || !exists {
		return err
	}
	metadata, err := storedMetadata(ctx, tx, table)
	if err != nil {
		return err
	}
	if metadata == "" {
		return w.NameTaken(table, destinations.DeletesSuffix)
	}
	return tx.Exec(ctx, "DROP TABLE "+w.Tables(table).Deletes)
}

func (w Warehouse) changeTable(ctx context.Context, tx Transaction, plan schemaevo.Plan) error {
	if err := tx.Exec(ctx, w.Reshape(plan)...); err != nil {
		return err
	}
	if err := w.mark(ctx, tx, plan); err != nil {
		return err
	}
	if adopts(plan) {
		if err := w.adopt(ctx, tx, plan.To); err != nil {
			return err
		}
	}
	for _, widening := range plan.Widen {
		if err := w.widen(ctx, tx, plan.To, widening); err != nil {
			return err
		}
	}
	if plan.Truncates() {
		if err := w.truncate(ctx, tx, plan); err != nil {
			return err
		}
	}
	for _, fill := range plan.Fill {
		if err := tx.Backfill(ctx, plan.To.Name, fill); err != nil {
			return err
		}
	}
	return nil
}

// adopts reports whether the plan makes a mirror of a user's table.
func adopts(plan schemaevo.Plan) bool { return plan.From.Exists && plan.From.ID == "" }

// adopt makes sure that the key of a user's table tells its rows apart.
func (w Warehouse) adopt(ctx context.Context, tx Transaction, table schemaevo.Table) error {
	finish, err := tx.InspectKey(ctx, table)
	if err != nil {
		return err
	}
	key := w.QuotedKey(table)
	faulty, err := tx.HasRows(ctx, w.FindFaultyKeys(w.Tables(table.Name).Mirror, key))
	if err != nil {
		return err
	}
	if faulty {
		return fmt.Errorf("table %q cannot be adopted, because it has rows whose key (%s) is missing or repeated: remove those rows",
			table.Name, strings.Join(key, ", "))
	}
	return tx.Exec(ctx, finish...)
}

func (w Warehouse) widen(ctx context.Context, tx Transaction, table schemaevo.Table, widening schemaevo.Widening) error {
	if widening.Rescales {
		return w.rescale(ctx, tx, table, widening)
	}
	to := schemaevo.Column{Type: widening.To.Type}
	if widening.FloatIfExact {
		fits, err := tx.FitsDouble(ctx, table.Name, widening.From)
		if err != nil {
			return err
		}
		if fits {
			to.Type = typing.Type{Kind: typing.Float}
		}
	}
	return tx.Exec(ctx, w.AlterType(w.Tables(table.Name).Mirror, widening.From, to))
}

// rescale refuses a decimal type that lacks a digit of a stored value. It counts digits in the
// values' text, since arithmetic at full precision could overflow.
func (w Warehouse) rescale(ctx context.Context, tx Transaction, table schemaevo.Table, widening schemaevo.Widening) error {
	to := widening.To
	names := w.Tables(table.Name)
	holders := []string{names.Mirror}
	if table.KeepsDeletes() && slices.Contains(table.Key, to.Source) {
		holders = append(holders, names.Deletes)
	}
	fitting := fmt.Sprintf(`^-?0?[0-9]{0,%d}([.][0-9]{0,%d}0*)?$`, to.Type.Precision-to.Type.Scale, to.Type.Scale)
	for _, holder := range holders {
		query := fmt.Sprintf("SELECT 1 FROM %s WHERE CAST(%s AS VARCHAR) !~ '%s'", holder, w.Dialect.Quote(to.Name), fitting)
		hasMisfit, err := tx.HasRows(ctx, query)
		if err != nil {
			return err
		}
		if hasMisfit {
			return fmt.Errorf("column %q of table %q has values that %s would not hold", to.Name, table.Name, to.Type)
		}
		if err := tx.Exec(ctx, w.AlterType(holder, widening.From, schemaevo.Column{Type: to.Type})); err != nil {
			return err
		}
	}
	return nil
}

// truncate removes the rows from before the table's latest truncate, unless one cannot be ordered against it.
func (w Warehouse) truncate(ctx context.Context, tx Transaction, plan schemaevo.Plan) error {
	truncation := w.Truncation(plan)
	unordered, err := tx.HasRows(ctx, truncation.Unordered())
	if err != nil {
		return err
	}
	if unordered {
		return truncation.Refusal()
	}
	return tx.Exec(ctx, truncation.Remove())
}
