package applier

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	deleteRetention = 30 * 24 * time.Hour
	sweepInterval   = time.Hour
	// maxPlans bounds how often a table is changed for one pass, as when another writer undoes it.
	maxPlans = 5
	// wideningPause keeps a change that is refused from using up the warehouse's quota of changes.
	wideningPause = 5 * time.Minute
)

// target is a warehouse table that a pipeline writes: a mirror, or a log of events.
type target struct {
	*pipeline
	name  string
	isLog bool

	table     schemaevo.Table
	described bool
	// remembered says that the description is older than the batches at hand.
	remembered bool
	// wanted are the wider types that the last pass found a need for.
	wanted          []typing.Field
	wideningRefused time.Time
	// counted is how many of the events at hand have changed a row.
	counted int64
	// writes counts the attempts for those events, and pausedUntil is when the next may start.
	writes      int
	pausedUntil time.Time
	swept       time.Time
}

func (t *target) isMain() bool { return t == t.targets[0] }

func (t *target) try(ctx context.Context, verb string, attempt func() error) error {
	return t.retry(ctx, fmt.Sprintf("%s table %q", verb, t.name), attempt)
}

// apply writes the events that are still pending, and marks those that the table cannot take.
func (t *target) apply(ctx context.Context, w *work) error {
	if !t.isLog {
		t.reader.findResetsAt(t.table.Floor, w.events)
	}
	if err := t.evolve(ctx, w); err != nil || t.table.ID == "" {
		return err
	}
	if !t.isLog {
		if err := t.carryOverKeyChanges(ctx, w.events); err != nil {
			return err
		}
	}
	return t.write(ctx, w, w.events, true)
}

func (t *target) admit(ctx context.Context, batches []*batch, events []event) (arrival schemaevo.Arrival, err error) {
	if !t.described {
		err := t.try(ctx, "describe", func() (err error) {
			t.table, err = t.dest.Describe(ctx, t.name)
			return err
		})
		if err != nil {
			return arrival, err
		}
		if t.described, t.remembered = true, false; t.isMain() {
			t.columns.Store(int32(len(t.table.Columns)))
			t.mirrors.Store(t.pipeline.name, mirror{t.table, t.options})
		}
	}
	arrival.Log, arrival.SoftDelete = t.isLog, t.options.SoftDelete
	arrival.Shared = slices.ContainsFunc(t.cfg.SharedTables, func(name string) bool {
		return schemaevo.NormalizeName(name) == schemaevo.NormalizeName(t.pipeline.name)
	})
	for _, b := range batches {
		before := b.before
		if !t.isMain() {
			before.Table, before.TableID = t.name, before.HistoryID
		}
		if err := before.continuesIn(t.table, t.dest.String()); err != nil {
			return arrival, err
		}
	}
	arrival.Topics, arrival.KeyMask = claims(batches, events), keyMask(t.options, t.table.Key)
	if err := t.table.Admits(arrival); err != nil {
		return arrival, err
	}
	return arrival, t.checkOptions(arrival.Topics)
}

// evolve changes the table until it can take the events, and carries out their truncates.
func (t *target) evolve(ctx context.Context, w *work) error {
	wanted := t.wanted
	t.wanted = nil
	for range maxPlans {
		arrival, err := t.admit(ctx, w.batches, w.events)
		if err != nil {
			return err
		}
		if !t.isLog {
			arrival.Key, arrival.Truncates = checkKeys(w.events, t.table), truncates(w.events)
			arrival.KeyMask = keyMask(t.options, arrival.Key)
		}
		if t.isMain() && !t.options.Append {
			arrival.Provenance = provenance(w.events)
		}
		if !slices.ContainsFunc(w.events, func(e event) bool { return e.pending() }) {
			return nil
		}
		if err := t.options.Check(arrival.Key); err != nil {
			return err
		}
		arrival.Fields, arrival.Widen = arrivingFields(w.events, t.table), wanted
		var defaults map[string]columnDefault
		if t.isLog {
			arrival.Fields = withUnchanged(arrival.Fields, w.events)
		} else {
			seen := sight(w.events)
			for _, s := range seen {
				arrival.Sightings = append(arrival.Sightings, s.Sighting)
			}
			defaults = earliestDefaults(seen)
			arrival.Backfill, arrival.Withheld = backfills(defaults, t.options), withheld(defaults, t.options)
			if !t.table.Exists {
				arrival.Fields = withoutLateDefaults(arrival, defaults)
			}
			if grace := t.options.DropColumnsAfter; grace > 0 {
				arrival.Dropping = &schemaevo.Dropping{Now: time.Now(), Grace: grace}
			}
		}
		if t.table.ID == "" {
			arrival.NewID = rand.Text()
		}
		plan, err := schemaevo.Evolve(t.table, arrival, t.dest.Rules())
		if err != nil || plan.Empty() {
			return err
		}
		t.described, wanted = false, nil
		switch err := t.try(ctx, "evolve", func() error { return t.dest.Evolve(ctx, plan) }); {
		case err == nil:
			t.report(plan, defaults)
		case len(plan.Widen) == 0 || ctx.Err() != nil || errors.Is(err, destinations.ErrTransient) || errors.Is(err, destinations.ErrTableChanged):
			return err
		default: // a view or the like may depend on the column; any other fault comes again without the widening
			t.wideningRefused = time.Now()
			t.log.Warn("the warehouse would not widen a column, so values that need it are dead-lettered", zap.Error(err))
		}
	}
	return fmt.Errorf("table %q is still not as planned after %d changes: stop whatever else is altering it", t.name, maxPlans)
}

func (t *target) sweep(ctx context.Context) error {
	if t.table.ID == "" || !t.table.KeepsDeletes() || time.Since(t.swept) < sweepInterval {
		return nil
	}
	t.swept = time.Now()
	return t.try(ctx, "forget old deletes of", func() error {
		return t.dest.ForgetDeletes(ctx, t.table, t.swept.Add(-deleteRetention))
	})
}
