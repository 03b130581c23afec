package tablewriter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/destinations"
	"tailrace/internal/decode"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// maxPlans bounds how often one step changes a table, as when another writer keeps undoing the change.
const maxPlans = 5

// evolve changes the table until it can take the events, widens the given columns, and carries out
// the events' truncates.
func (w *Writer) evolve(ctx context.Context, f *flush, t *target, part []events.Event, widenings []typing.Field) error {
	for range maxPlans {
		if err := w.describe(ctx, t); err != nil {
			return err
		}
		plan, defaults, err := w.plan(f, t, part, widenings)
		if err != nil {
			return err
		}
		if err := w.switchMode(ctx, t); err != nil {
			return err
		}
		if plan.Empty() {
			return w.reconcileStream(ctx, t)
		}
		widenings = nil
		err = w.carryOut(ctx, t, plan)
		switch {
		case err == nil:
			w.reportPlan(f, t, plan, defaults)
		case len(plan.Widen) > 0 && isRefusal(ctx, err) && !errors.Is(err, errNotMerged):
			// A view may depend on the column. Any other fault will come again without the widening.
			// A refused rescaling concerns one column's values, so it does not pause the table's other widenings.
			if !plan.Widen[0].Rescales {
				t.wideningRefusedAt = time.Now()
			}
			w.log.Warn("the warehouse would not widen a column, so values that need it are dead-lettered", zap.Error(err))
		default:
			return err
		}
	}
	return fmt.Errorf("table %q is still not as planned after %d changes: stop whatever else is altering it", t.name, maxPlans)
}

// carryOut has the destination apply a plan, after which the table must be described again.
func (w *Writer) carryOut(ctx context.Context, t *target, plan schemaevo.Plan) error {
	t.freshness = undescribed
	if stream.MustMergeFirst(plan) {
		if _, err := w.merge(ctx, t, time.Time{}); err != nil {
			return err
		}
	}
	return w.callToModify(ctx, "evolve", t, func() error { return w.env.Destination.Evolve(ctx, plan) })
}

// isRefusal reports whether the warehouse would answer the same call with the same error.
func isRefusal(ctx context.Context, err error) bool {
	return ctx.Err() == nil && !errors.Is(err, destinations.ErrTransient) && !errors.Is(err, destinations.ErrTableChanged)
}

// plan works out how the described table must change, and marks the events whose key does not fit it.
// It also returns the source's defaults, for the log.
func (w *Writer) plan(f *flush, t *target, part []events.Event, widenings []typing.Field) (plan schemaevo.Plan, defaults columnDefaults, err error) {
	arrival, err := w.admit(t, f.Batches, part)
	if err != nil {
		return plan, nil, err
	}
	if arrival.Lineage, err = w.followColumns(f, t, arrival.Topics); err != nil {
		return plan, nil, err
	}
	if !t.appendOnly {
		arrival.Key = checkKeys(part, t.table)
		arrival.KeyMask = keyMask(w.options, arrival.Key)
		if arrival.SourceColumn == "" {
			arrival.Truncates = truncates(part)
		} else {
			arrival.Shards = arrivingShards(part)
		}
	}
	if !events.Any(part, (*events.Event).IsPending) {
		return plan, nil, nil
	}
	if err := w.options.Check(w.keyAtSource(arrival.Key)); err != nil {
		return plan, nil, err
	}
	arrival.Provenance = provenance(part)
	if t != w.main || w.options.Append {
		// Only a mirror keeps track of its source. The others need just the facts that decide their columns' types.
		arrival.Provenance = schemaevo.Provenance{Habits: arrival.Provenance.Habits & uint8(decode.ColumnFacts)}
	}
	if t.table.ID == "" {
		arrival.NewID = rand.Text()
		arrival.UnsignedKey = w.unsignedKey(t, part)
	} else {
		w.warnOfNegativeKeys(t.table, part)
	}
	arrival.Fields = arrivingFields(part, t.table)
	w.fitNewColumns(&arrival, part, t.table)
	arrival.Widen = widenings
	arrival.TopicStarts = w.env.topicStarts(arrival.Topics)
	if t.appendOnly {
		arrival.Fields = withUnchangedList(arrival.Fields, part)
	} else {
		defaults = w.addSourceSchemas(&arrival, part, t.table)
	}
	if t == w.main {
		arrival.Layout = w.options.Layout
	}
	if t == w.main && !t.table.Exists {
		arrival.Fields = w.withLayoutColumns(arrival.Fields)
	}
	plan, err = schemaevo.Evolve(t.table, arrival, w.env.Destination.Rules())
	return plan, defaults, err
}

// addSourceSchemas tells a mirror's plan which columns the source had when, for backfills and drops.
func (w *Writer) addSourceSchemas(arrival *schemaevo.Arrival, decoded []events.Event, table schemaevo.Table) columnDefaults {
	schemas := sourceSchemas(decoded)
	for _, schema := range schemas {
		arrival.Sightings = append(arrival.Sightings, schema.ColumnSet)
	}
	defaults := earliestDefaults(schemas)
	arrival.Backfill = defaults.backfills(w.options)
	arrival.Withheld = defaults.leftOut(w.options)
	if !table.Exists {
		arrival.Fields = defaults.withoutLateColumns(*arrival)
	}
	if w.options.DropColumnsAfter > 0 {
		arrival.Dropping = &schemaevo.Dropping{Now: time.Now(), Grace: w.options.DropColumnsAfter}
	}
	return defaults
}
