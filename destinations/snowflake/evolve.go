package snowflake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/internal/rebuild"
	"tailrace/schemaevo"
)

// Evolve cannot be one transaction, because DDL commits by itself. So its DDL only adds, except for
// dropping a column, and the table metadata changes last, by compare-and-set. A plan that stops half way,
// or goes on after a newer one, at worst leaves extra columns, which the next plan takes over.
func (d *destination) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	defer d.writers.renew(d.schema.tables(plan.To.Name).mirror)
	return d.inSession(ctx, d.fresh, "evolve", plan.To.Name, func(s *session) error {
		names, now, err := s.locateAndDescribe(ctx, d.schema, plan.To.Name)
		if err != nil || !now.table.Equal(plan.From) {
			return err
		}
		if plan.From.ID == "" {
			if err := s.createSchemas(ctx, d.schema, plan.To.Name); err != nil {
				return err
			}
		}
		if plan.To.ID == "" { // there is no mirror to create yet, only table metadata to store
			if err := s.exec(ctx, createMetadataTable(names)); err != nil {
				return err
			}
			return s.storeMetadata(ctx, names, plan.To, nil, now.metadata)
		}
		if plan.StartsStreaming() {
			if err := d.startStreaming(ctx, s, plan.To.Name); err != nil {
				return err
			}
		}
		if plan.From.ID == "" {
			return s.createOrAdopt(ctx, names, now, plan)
		}
		return s.alterMirror(ctx, names, now, plan)
	})
}

// alterMirror carries out a plan for a mirror that exists.
func (s *session) alterMirror(ctx context.Context, names tables, now description, plan schemaevo.Plan) (err error) {
	if len(plan.Rename) > 0 {
		now, err = s.rename(ctx, names, now, plan)
		lostRace := now.table.ID == ""
		if err != nil || lostRace {
			return err
		}
	}
	if _, err := s.ensureColumns(ctx, names.mirror, now.mirror, newColumns(plan.Add)); err != nil {
		return err
	}
	for _, ddl := range alterations(names, plan) {
		if err := s.exec(ctx, ddl); err != nil {
			return err
		}
	}
	changesRows := plan.Truncates() || len(plan.Fill) > 0 || rebuild.Empties(plan)
	if changesRows {
		return s.finishPlan(ctx, names, plan, now.metadata)
	}
	return s.storeMetadata(ctx, names, plan.To, nil, now.metadata)
}

// storeMetadata replaces the table metadata if it is still old, and otherwise does nothing.
func (s *session) storeMetadata(ctx context.Context, names tables, table schemaevo.Table, renames []schemaevo.Rename, old metadataRow) error {
	update, err := updateMetadata(names, table, renames, old.unchanged())
	if err != nil {
		return err
	}
	return s.exec(ctx, update)
}

// ensureColumns creates a table or adds the columns that it lacks, and returns its catalog. Another
// instance may be adding some of them, so it tries again for as long as the table gains columns.
func (s *session) ensureColumns(ctx context.Context, table string, existing catalog, columns []definition, cluster ...string) (catalog, error) {
	for {
		ddl, needed := missingColumnsDDL(table, existing, columns, cluster...)
		if !needed {
			return existing, nil
		}
		refused := s.exec(ctx, ddl)
		if errors.Is(refused, destinations.ErrTransient) {
			return existing, refused
		}
		after, err := s.catalog(ctx, table)
		switch {
		case err != nil:
			return existing, err
		case len(after.columns) > len(existing.columns):
			existing = after
		case refused != nil:
			return existing, refused
		default:
			return existing, fmt.Errorf("%w: %s is not as it was just made; if that lasts, check that the role owns it", destinations.ErrTransient, table)
		}
	}
}

// createOrAdopt creates or adopts a table.
func (s *session) createOrAdopt(ctx context.Context, names tables, before description, plan schemaevo.Plan) error {
	table := plan.To
	if err := checkKeyTypes(table); err != nil {
		return err
	}
	if before.table.Exists {
		if err := s.checkAdoption(ctx, names, before, table); err != nil {
			return err
		}
	}
	if names.side != "" { // a mark must never name a schema without the metadata's table
		if err := s.exec(ctx, createMetadataTable(names)); err != nil {
			return err
		}
	}
	columns := append(newColumns(plan.Add), withMark(bookkeepingColumns(table.SoftDelete, table.ID), names.side)...)
	mirror, err := s.ensureColumns(ctx, names.mirror, before.mirror, columns, plan.Layout.Cluster...)
	if err != nil {
		return err
	}
	if mirror.side != "" && mirror.side != names.side { // an instance with another setting came first
		return nil
	}
	if mirror.id != "" { // whoever made the column chose the ID
		table.ID = mirror.id
	}
	table.Columns = slices.Clone(table.Columns)
	for i, planned := range table.Columns {
		table.Columns[i], _ = mirror.find(planned.Name)
		table.Columns[i].Source = planned.Source
	}
	if table.KeepsDeletes() {
		if err := s.ensureDeletesTable(ctx, names, table, before.metadata); err != nil {
			return err
		}
	}
	if err := s.checkKey(ctx, names, table); err != nil {
		return err
	}
	if err := s.exec(ctx, createMetadataTable(names)); err != nil {
		return err
	}
	plan.To = table
	return s.finishPlan(ctx, names, plan, before.metadata)
}

func (s *session) ensureDeletesTable(ctx context.Context, names tables, table schemaevo.Table, old metadataRow) error {
	existing, err := s.catalog(ctx, names.deletes)
	if err != nil {
		return err
	}
	if len(existing.columns) > 0 && !existing.has(positionColumn) {
		return fmt.Errorf("%s is not Tailrace's, which needs that name for the deletes of table %q: rename it", names.deletes, table.Name)
	}
	for _, key := range table.KeyColumns() {
		// An earlier mirror's key of another type is renamed, not dropped: a late DROP would hit the new column.
		if kept, found := existing.find(key.Name); found && !canHoldKey(kept, key) {
			aside := schemaevo.Rename{From: kept.Name, To: "_CDC_FORMER_" + strings.ToUpper(digest(old.tableID+kept.Name))}
			if existing, err = s.renameOnce(ctx, names.deletes, aside); err != nil {
				return err
			}
		}
	}
	_, err = s.ensureColumns(ctx, names.deletes, existing, append(copiedColumns(table.KeyColumns()), bookkeepingColumns(false, "")...))
	return err
}

func (s *session) checkAdoption(ctx context.Context, names tables, before description, table schemaevo.Table) error {
	find := selectInvalidKeys(names, table)
	lacksKeyColumn := slices.ContainsFunc(table.KeyColumns(), func(key schemaevo.Column) bool { return !before.mirror.has(key.Name) })
	if lacksKeyColumn {
		find = selectAnyRow(names)
	}
	invalid, err := s.run(ctx, find)
	if err == nil && len(invalid) > 0 {
		return fmt.Errorf("table %q cannot be adopted, because it has rows whose key (%s) is missing or repeated: remove those rows",
			table.Name, strings.Join(table.Key, ", "))
	}
	return err
}

// rename changes the table metadata first. That stops every writer that still uses the old names, and
// makes the next reader finish the renames. It returns no table if another instance's plan came first.
func (s *session) rename(ctx context.Context, names tables, before description, plan schemaevo.Plan) (description, error) {
	table := plan.Renamed()
	want, err := table.Metadata()
	if err != nil {
		return description{}, err
	}
	if err := s.storeMetadata(ctx, names, table, plan.Rename, before.metadata); err != nil {
		return description{}, err
	}
	after, err := s.describe(ctx, names, table.Name)
	if after.metadata.text != want {
		return description{}, err
	}
	return after, err
}

func (s *session) finishRenaming(ctx context.Context, names tables, r metadataRow) error {
	for _, table := range []string{names.mirror, names.deletes} {
		for _, rename := range r.renaming {
			if _, err := s.renameOnce(ctx, table, rename); err != nil {
				return err
			}
		}
	}
	return s.exec(ctx, endRenaming(names, r))
}

// renameOnce renames a column, if the table has it, and returns the catalog. It may run at any time
// and in several instances: a rename cannot happen twice, because its new name is then taken.
func (s *session) renameOnce(ctx context.Context, table string, rename schemaevo.Rename) (catalog, error) {
	refused := s.exec(ctx, renameColumn(table, rename))
	now, err := s.catalog(ctx, table)
	stillDue := now.has(rename.From) && !now.has(rename.To)
	if err == nil && stillDue {
		return now, refused
	}
	return now, err
}
