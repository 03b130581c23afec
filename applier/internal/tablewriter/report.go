package tablewriter

import (
	"slices"

	"go.uber.org/zap"

	"tailrace/internal/metrics"
	"tailrace/schemaevo"
)

// reportPlan logs and counts a plan that has been carried out.
func (w *Writer) reportPlan(f *flush, t *target, plan schemaevo.Plan, defaults columnDefaults) {
	log := w.env.Log.With(zap.String("table", t.name))
	added := make([]string, len(plan.Add))
	for i, c := range plan.Add {
		added[i] = c.Name
		if plan.From.ID != "" {
			w.reportOlderRows(log.With(zap.String("column", c.Name)), plan, c, defaults[c.Source])
		}
	}
	switch {
	case plan.To.ID == "":
	case !plan.From.Exists:
		log.Info("created table", zap.Strings("columns", added), zap.Strings("key", keyNames(plan.To)))
		reportLayout(log, plan)
	case plan.From.ID == "":
		log.Info("adopted table", zap.Strings("added", added), zap.Strings("key", keyNames(plan.To)))
	case len(added) > 0:
		log.Info("added columns", zap.Strings("columns", added))
	}
	if t == w.main {
		w.reportSwaps(log)
	}
	for _, c := range plan.Misfilled {
		log.Warn("an earlier event shows another default than a column was added with, so any rows from before the column may be wrong; "+
			"if the table has such rows, take a snapshot", zap.String("column", c.Name))
	}
	for _, rename := range plan.Rename {
		log.Warn("renamed a column, because a new one differs from it only by case", zap.String("from", rename.From), zap.String("to", rename.To))
	}
	for _, widening := range plan.Widen {
		log.Info("widened a column", zap.String("column", widening.From.Name), zap.Stringer("from", widening.From.Type))
	}
	for _, c := range plan.To.Columns {
		if plan.From.AbsentSince(c.Source).IsZero() && !plan.To.AbsentSince(c.Source).IsZero() {
			log.Warn("a column has left the source, and will be dropped", zap.String("column", c.Name), zap.Duration("after", w.options.DropColumnsAfter))
		}
	}
	for _, c := range plan.Drop {
		log.Warn("dropped a column that has left the source", zap.String("column", c.Name))
	}
	if plan.From.Floor != plan.To.Floor && plan.To.Floor != nil {
		f.changedRows++ // the truncate counts as applied
		log.Warn("the source table was truncated, and the rows from before that are deleted",
			zap.Int32("partition", plan.To.Floor.Stamp.Partition), zap.Int64("offset", plan.To.Floor.Stamp.Offset))
	}
	for _, shard := range plan.TruncatedShards() {
		if shard.Truncate == plan.From.TruncateOf(shard.Topic) {
			continue // it came before the table's first row, and was reported then
		}
		f.changedRows++
		log.Warn("a shard's source table was truncated, and its rows from before that are deleted",
			zap.String("topic", shard.Topic), zap.Int32("partition", shard.Truncate.Stamp.Partition), zap.Int64("offset", shard.Truncate.Stamp.Offset))
	}
	if plan.From.ID != plan.To.ID || len(plan.Add)+len(plan.Rename)+len(plan.Widen)+len(plan.Drop) > 0 {
		w.count(func(m *metrics.Table) { m.SchemaChanges++ })
	}
}

// reportOlderRows says what a table's existing rows have in a column that it has just gained.
func (w *Writer) reportOlderRows(log *zap.Logger, plan schemaevo.Plan, c schemaevo.Column, d columnDefault) {
	switch {
	case slices.Contains(plan.From.Dropped, c.Source):
		log.Warn("a column that was dropped from the mirror is added again, and is NULL in rows that have not changed since; rebuild the table to fill it")
		return
	case plan.From.Withheld(c.Source):
		log.Warn("a column that was left out is now added, and is NULL in the existing rows; rebuild the table to fill it")
		return
	case slices.ContainsFunc(plan.Fill, func(f schemaevo.Fill) bool { return f.Column.Source == c.Source }):
		log.Info("gave the existing rows the new column's default")
	case d.computed:
		log.Warn("a new column has a computed default, which Debezium does not report, and is NULL in the existing rows; take a snapshot to fill it")
	case d.value.IsSet():
		log.Warn("a new column has a default, which the source gave its rows without an event, and is NULL in the existing rows; " +
			"take a snapshot or update them yourself, and set TAILRACE_BACKFILL_DEFAULTS=true to have it done next time")
	}
	var gone []string
	for _, old := range plan.From.Columns {
		leftSchema := d.schemaColumns != nil && !slices.Contains(d.schemaColumns, old.Source)
		// The user has said that a column in clear is not a hidden one renamed. If that is wrong, a snapshot would spread it.
		wouldReveal := w.hides(old.Source) && !w.hides(c.Source)
		if leftSchema && !wouldReveal && !slices.Contains(plan.From.Key, old.Source) && !schemaevo.IsOwn(old.Source) {
			gone = append(gone, old.Name)
		}
	}
	if len(gone) > 0 {
		log.Warn("a new column's schema lacks others that the table has; if it is one of them renamed, "+
			"the existing rows have its values under the old name: take a snapshot, or join the two with the option rename", zap.Strings("gone", gone))
	}
}

func keyNames(table schemaevo.Table) (names []string) {
	for _, c := range table.KeyColumns() {
		names = append(names, c.Name)
	}
	return names
}
