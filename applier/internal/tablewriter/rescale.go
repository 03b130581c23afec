package tablewriter

import (
	"context"
	"time"

	"tailrace/applier/internal/events"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// rescale moves the point of each column that a numeric without a precision or a Decimal128 feeds, if the column
// would then hold more of the events' values.
func (w *Writer) rescale(ctx context.Context, f *flush, t *target, part []events.Event) error {
	for _, wanted := range w.wantedScales(t, part) {
		// The history has more values, so it is the likelier to refuse. With two scales, the tables would
		// each refuse what the other takes.
		if t == w.main && w.history != nil && hasOtherScale(w.history.table, wanted) {
			if err := w.rescaleColumn(ctx, f, w.history, part, wanted); err != nil {
				return err
			}
			if hasOtherScale(w.history.table, wanted) {
				continue
			}
		}
		if err := w.rescaleColumn(ctx, f, t, part, wanted); err != nil {
			return err
		}
	}
	return nil
}

// rescaleColumn tries the change, unless it failed a short while ago.
func (w *Writer) rescaleColumn(ctx context.Context, f *flush, t *target, part []events.Event, wanted typing.Field) error {
	if time.Since(t.rescaleRefusedAt[wanted]) < wideningPause {
		return nil
	}
	if err := w.evolve(ctx, f, t, part, []typing.Field{wanted}); err != nil {
		return err
	}
	if !hasOtherScale(t.table, wanted) {
		return nil
	}
	if t.rescaleRefusedAt == nil {
		t.rescaleRefusedAt = map[typing.Field]time.Time{}
	}
	t.rescaleRefusedAt[wanted] = time.Now()
	return nil
}

// hasOtherScale reports whether the table has the column with the wanted precision, but another scale.
func hasOtherScale(table schemaevo.Table, wanted typing.Field) bool {
	at := table.Index(wanted.Name)
	if at < 0 {
		return false
	}
	current := table.Columns[at].Type
	return current.Precision == wanted.Type.Precision && current.Scale != wanted.Type.Scale
}

// wantedScales returns the columns that would be better off with another scale, and their new types.
func (w *Writer) wantedScales(t *target, part []events.Event) (wanted []typing.Field) {
	rules := w.env.Destination.Rules()
	if !rules.Rescales {
		return nil
	}
	for _, column := range t.table.Columns {
		_, chosen := w.options.TypeOf(column.Source)
		if chosen || column.Type.Precision != typing.PortablePrecision {
			continue
		}
		sample := sampleColumn(part, column.Source)
		if !sample.isKey && w.replacesValues() {
			continue
		}
		better := decimalFor(sample.values, column.Type.Scale, rules)
		hasAnyScale := sample.isUnbounded || sample.hasDecimal128
		if hasAnyScale && better != column.Type {
			wanted = append(wanted, typing.Field{Name: column.Source, Type: better})
		}
	}
	return wanted
}
