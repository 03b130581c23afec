package bigquery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
)

// Evolve cannot be one transaction, because BigQuery allows no DDL in those. So its DDL only adds,
// except for dropping a column, and is harmless however late it runs. Every other step is conditional
// on the fence, which is updated last.
func (d *destination) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	now, err := d.describe(ctx, plan.To.Name)
	if err != nil || !now.table.Equal(plan.From) {
		return err
	}
	err = d.carryOut(ctx, plan, now)
	if errors.Is(err, destinations.ErrTableChanged) {
		return nil // a lost race, after which the caller plans again
	}
	return err
}

func (d *destination) carryOut(ctx context.Context, plan schemaevo.Plan, now description) error {
	if plan.To.Streaming == schemaevo.Streamed {
		if _, err := d.liveQuery(plan.To, plannedColumns(plan.To)); err != nil {
			return err
		}
	}
	if plan.From.ID == "" {
		if err := d.createDatasets(ctx, plan.To.Name); err != nil {
			return err
		}
	}
	if plan.StartsStreaming() {
		if err := d.startStreaming(ctx, plan.To); err != nil {
			return err
		}
	}
	if plan.From.ID == "" {
		return d.createOrAdopt(ctx, plan, now)
	}
	return d.alterMirror(ctx, plan, now)
}

// alterMirror carries out a plan for a mirror that exists.
func (d *destination) alterMirror(ctx context.Context, plan schemaevo.Plan, now description) (err error) {
	if len(plan.Rename) > 0 {
		if now.fence, err = d.rename(ctx, plan, now); err != nil {
			return err
		}
	}
	if len(plan.Add) > 0 {
		if err := d.alter(ctx, d.addColumns(plan.To.Name, plan.Add)); err != nil {
			return err
		}
	}
	for _, w := range plan.Widen {
		if err := d.widen(ctx, plan.To.Name, w); err != nil {
			return err
		}
	}
	for _, c := range plan.Drop {
		if err := d.alter(ctx, d.dropColumn(plan.To.Name, c)); err != nil {
			return err
		}
	}
	return d.finishPlan(ctx, plan, now.fence)
}

// createOrAdopt creates or adopts a mirror. After a crash half way, the next plan adopts what is there.
func (d *destination) createOrAdopt(ctx context.Context, plan schemaevo.Plan, now description) error {
	name := plan.To.Name
	if err := checkKey(plan.To, now.mirror); err != nil {
		return err
	}
	if plan.From.Exists && plan.To.ID != "" {
		if err := d.checkAdoptable(ctx, plan.To); err != nil {
			return err
		}
	}
	if !now.hasFence {
		if err := d.alter(ctx, d.createFence(name)); err != nil {
			return err
		}
	}
	if plan.To.ID == "" { // there is no mirror to create yet, only table metadata to store
		return d.finishPlan(ctx, plan, now.fence)
	}
	if err := d.clearLeftovers(ctx, plan.To, now); err != nil {
		return err
	}
	mirror, err := d.ensureMirror(ctx, plan, now.mirror)
	if err != nil {
		return err
	}
	if err := checkKey(plan.To, mirror); err != nil { // the dataset may have a default collation
		return err
	}
	if err := d.mark(ctx, name, mirror); err != nil {
		return err
	}
	if err := d.removeInheritedExpiry(ctx, plan, now, mirror); err != nil {
		return err
	}
	var steps []string
	if now.hasBookkeeping {
		steps = append(steps, mergesql.ForgetStamps(d.qualified(name)))
	}
	if plan.To.SoftDelete {
		steps = append(steps, d.markLive(name))
	}
	if !plan.To.KeepsDeletes() {
		return d.finishPlan(ctx, plan, now.clearedFence(), steps...)
	}
	// The instance that made the mirror may have chosen other types than this plan.
	var key []schemaevo.Column
	for _, c := range plan.To.KeyColumns() {
		key = append(key, describeColumn(fieldNamed(mirror, c.Name)))
	}
	if err := d.alter(ctx, d.createTable(name+destinations.DeletesSuffix, slices.Concat(key, bookkeeping(false)), key)); err != nil {
		return err
	}
	return d.finishPlan(ctx, plan, now.clearedFence(), steps...)
}

// ensureMirror returns the mirror once it has every column of the plan.
func (d *destination) ensureMirror(ctx context.Context, plan schemaevo.Plan, mirror *bigquery.TableMetadata) (*bigquery.TableMetadata, error) {
	columns := slices.Concat(plan.To.Columns, bookkeeping(plan.To.SoftDelete))
	missing := func() []schemaevo.Column {
		return slices.DeleteFunc(slices.Clone(columns), func(c schemaevo.Column) bool { return fieldNamed(mirror, c.Name) != nil })
	}
	if len(missing()) == 0 {
		return mirror, nil
	}
	ddl := d.addColumns(plan.To.Name, missing())
	if mirror == nil {
		ddl = d.createWithLayout(plan.To.Name, columns, clusteredByKey(plan.Layout, plan.To.KeyColumns()))
	}
	err := d.alter(ctx, ddl)
	if err == nil {
		mirror, err = d.getTable(ctx, plan.To.Name)
	}
	if err == nil && len(missing()) > 0 {
		err = destinations.ErrTableChanged
	}
	return mirror, err
}

// clearedFence is the fence without an earlier mirror's table metadata. A truncate that arrived before
// this mirror was created is kept.
func (now description) clearedFence() fence {
	if now.table.HasTruncate() {
		return now.fence
	}
	return fence{}
}

// clearLeftovers empties the side tables of an earlier mirror of this name. It must run before the new
// mirror has bookkeeping columns, or the old table metadata would be taken for the new mirror's.
// It drops nothing: a DROP cannot be conditional, and a late one would hit the new mirror's deletes.
func (d *destination) clearLeftovers(ctx context.Context, table schemaevo.Table, now description) error {
	name := table.Name + destinations.DeletesSuffix
	deletes, err := d.getTable(ctx, name)
	if err != nil {
		return err
	}
	deletesAreOurs := !slices.ContainsFunc(bookkeeping(false), func(c schemaevo.Column) bool { return fieldNamed(deletes, c.Name) == nil })
	deletesFitKey := deletesAreOurs && !slices.ContainsFunc(table.KeyColumns(), func(key schemaevo.Column) bool {
		field := fieldNamed(deletes, key.Name)
		return field == nil || !sameKeyType(field, key)
	})
	if deletes != nil && table.KeepsDeletes() && !deletesFitKey {
		if later, err := d.readFence(ctx, table.Name); err != nil || later.fence != now.fence {
			return errors.Join(err, destinations.ErrTableChanged)
		}
		return fmt.Errorf("table %q is in the way of the new mirror's deletes, and has other columns: drop or rename it", d.shown(name))
	}
	switch {
	case now.hasBookkeeping:
		return nil
	case deletesAreOurs:
		return d.execDML(ctx, d.moveFence(table.Name, now.fence, now.clearedFence(), d.clearDeletes(table.Name)))
	case now.fence != now.clearedFence():
		return d.execDML(ctx, d.moveFence(table.Name, now.fence, fence{}))
	}
	return nil
}

// alter runs DDL. IF NOT EXISTS may still fail when two run at once.
func (d *destination) alter(ctx context.Context, s statement) error {
	if err := d.pace.ddl(ctx, s.table); err != nil {
		return err
	}
	_, err := d.run(ctx, s)
	if errors.Is(err, errExists) {
		return destinations.ErrTableChanged
	}
	return err
}
