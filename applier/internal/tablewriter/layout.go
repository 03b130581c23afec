package tablewriter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/internal/remedy"
	"tailrace/internal/tablelayout"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// checkLayout returns an error if the destination lacks the kind of layout that the options ask for. It warns
// once if the main table, which has been described, exists with another.
func (w *Writer) checkLayout(ctx context.Context) error {
	wanted := w.options.Layout
	if wanted.IsZero() {
		return nil
	}
	if err := w.env.Destination.Rules().Layout.CheckOffered(wanted); err != nil {
		return fmt.Errorf("the options of table %q do not fit %s: %w", w.options.Name, w.env.Destination, err)
	}
	compared, _ := w.env.comparedLayouts.Swap(w.main.name, wanted.String())
	describer, canDescribe := w.env.Destination.(tablelayout.Describer)
	if compared == wanted.String() || !w.main.table.Exists || !canDescribe {
		return nil
	}
	var found tablelayout.Layout
	err := w.call(ctx, "describe the layout of", w.main, func() (err error) {
		found, err = describer.DescribeLayout(ctx, w.main.name)
		return err
	})
	if err != nil { // the layout has no bearing on the rows
		w.log.Warn("cannot tell whether the table is partitioned and clustered as its options say", zap.Error(err))
		return nil
	}
	var columns []tablelayout.Column
	for _, c := range w.main.table.Columns {
		columns = append(columns, tablelayout.Column{Source: c.Source, Name: c.Name})
	}
	wanted = wanted.InWarehouse(columns)
	if !found.Satisfies(wanted) {
		w.log.Warn("the table is left with another layout than its options ask for, since they apply to new tables; to change it, "+remedy.DropAndRebuild,
			zap.Stringer("has", found), zap.Stringer("wanted", wanted))
	}
	return nil
}

// withLayoutColumns adds to a new table's fields each column of its layout that only the option types
// describes, since a layout cannot name a column that is added later.
func (w *Writer) withLayoutColumns(fields []typing.Field) []typing.Field {
	for _, column := range w.options.Layout.Columns() {
		chosen, hasChosenType := w.options.TypeOf(column)
		isListed := slices.ContainsFunc(fields, func(f typing.Field) bool { return strings.EqualFold(f.Name, column) })
		if hasChosenType && !isListed {
			chosenType := typing.Type{Kind: typing.KindNamed(chosen.Kind), Precision: chosen.Precision, Scale: chosen.Scale}
			fields = append(fields, typing.Field{Name: column, Type: chosenType})
		}
	}
	return fields
}

// reportLayout warns of a new table whose layout makes its merges read more.
func reportLayout(log *zap.Logger, plan schemaevo.Plan) {
	if plan.From.Exists || len(plan.Layout.Cluster) == 0 {
		return
	}
	if !slices.Contains(keyNames(plan.To), plan.Layout.Cluster[0]) {
		log.Warn("cluster_by does not begin with a key column, so a merge, which finds rows by their key, may read the whole table")
	}
}
