package snowflake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

// DDL commits by itself, so a plan cannot be one transaction. Instead, the drop of a column aside, no
// DDL takes anything away, and the record changes last, by compare-and-set. A plan that stops half way,
// or goes on long after it was overtaken, leaves at most columns that the next plan claims.
func (d *destination) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	names := d.schema.tables(plan.To.Name)
	defer d.writers.renew(names.mirror)
	return d.inSession(ctx, d.fresh, "evolve", plan.To.Name, func(s *session) error {
		now, err := s.state(ctx, names, plan.To.Name)
		if err != nil || !now.table.Equal(plan.From) {
			return err
		}
		if plan.To.ID == "" {
			if err := s.exec(ctx, createRecord(names)); err != nil {
				return err
			}
			return s.store(ctx, names, plan.To, nil, now.record)
		}
		if plan.From.ID == "" {
			return s.setUp(ctx, names, now, plan)
		}
		if len(plan.Rename) > 0 {
			if now, err = s.rename(ctx, names, now, plan); err != nil || now.table.ID == "" {
				return err
			}
		}
		if _, err := s.provide(ctx, names.mirror, now.mirror, newColumns(plan.Add)); err != nil {
			return err
		}
		for _, ddl := range alterations(names, plan) {
			if err := s.exec(ctx, ddl); err != nil {
				return err
			}
		}
		if plan.Truncates() || len(plan.Fill) > 0 {
			return s.conclude(ctx, names, plan, now.record)
		}
		return s.store(ctx, names, plan.To, nil, now.record)
	})
}

func (s *session) store(ctx context.Context, names tables, table schemaevo.Table, renames []schemaevo.Rename, old record) error {
	update, err := storeRecord(names, table, renames, old.unchanged())
	if err != nil {
		return err
	}
	return s.exec(ctx, update)
}

// provide gives a table the columns, and returns its catalog. Another instance may be adding some of
// them, so it goes on for as long as the catalog changes.
func (s *session) provide(ctx context.Context, table string, has catalog, columns []definition) (catalog, error) {
	for {
		ddl, needed := provide(table, has, columns)
		if !needed {
			return has, nil
		}
		refused := s.exec(ctx, ddl)
		if errors.Is(refused, destinations.ErrTransient) {
			return has, refused
		}
		after, err := s.catalog(ctx, table)
		switch {
		case err != nil:
			return has, err
		case len(after.columns) > len(has.columns):
			has = after
		case refused != nil:
			return has, refused
		default:
			return has, fmt.Errorf("%w: %s is not as it was just made; if that lasts, check that the role owns it", destinations.ErrTransient, table)
		}
	}
}

// setUp creates or adopts a table.
func (s *session) setUp(ctx context.Context, names tables, before state, plan schemaevo.Plan) error {
	table := plan.To
	if err := checkKeyTypes(table); err != nil {
		return err
	}
	if before.table.Exists {
		if err := s.checkAdoption(ctx, names, before, table); err != nil {
			return err
		}
	}
	mirror, err := s.provide(ctx, names.mirror, before.mirror, append(newColumns(plan.Add), bookkeepingColumns(table.SoftDelete, table.ID)...))
	if err != nil {
		return err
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
		if err := s.provideDeletes(ctx, names, table, before.record); err != nil {
			return err
		}
	}
	if err := s.checkKey(ctx, names, table); err != nil {
		return err
	}
	if err := s.exec(ctx, createRecord(names)); err != nil {
		return err
	}
	plan.To = table
	return s.conclude(ctx, names, plan, before.record)
}

func (s *session) provideDeletes(ctx context.Context, names tables, table schemaevo.Table, old record) error {
	has, err := s.catalog(ctx, names.deletes)
	if err != nil {
		return err
	}
	if len(has.columns) > 0 && !has.has(positionColumn) {
		return fmt.Errorf("%s is not Tailrace's, which needs that name for the deletes of table %q: rename it", names.deletes, table.Name)
	}
	for _, key := range table.KeyColumns() {
		// An earlier mirror's key of another type is moved aside. Dropping it could happen twice.
		if kept, found := has.find(key.Name); found && !holds(kept, key) {
			aside := schemaevo.Rename{From: kept.Name, To: "_CDC_FORMER_" + strings.ToUpper(digest(old.tableID+kept.Name))}
			if has, err = s.renameOnce(ctx, names.deletes, aside); err != nil {
				return err
			}
		}
	}
	_, err = s.provide(ctx, names.deletes, has, append(copiedColumns(table.KeyColumns()), bookkeepingColumns(false, "")...))
	return err
}

func (s *session) checkAdoption(ctx context.Context, names tables, before state, table schemaevo.Table) error {
	find := selectFaultyKeys(names, table)
	if slices.ContainsFunc(table.KeyColumns(), func(key schemaevo.Column) bool { return !before.mirror.has(key.Name) }) {
		find = selectAnyRow(names)
	}
	faulty, err := s.run(ctx, find)
	if err == nil && len(faulty) > 0 {
		return fmt.Errorf("table %q cannot be adopted, because it has rows whose key (%s) is missing or repeated: remove those rows",
			table.Name, strings.Join(table.Key, ", "))
	}
	return err
}

// rename changes the record first. That stops every writer that still uses the old names, and makes
// whoever next reads the table finish the job. It returns no table if the plan was overtaken.
func (s *session) rename(ctx context.Context, names tables, before state, plan schemaevo.Plan) (state, error) {
	table := plan.Renamed()
	want, err := table.Record()
	if err == nil {
		err = s.store(ctx, names, table, plan.Rename, before.record)
	}
	if err != nil {
		return state{}, err
	}
	after, err := s.state(ctx, names, table.Name)
	if after.record.text != want {
		return state{}, err
	}
	return after, err
}

func (s *session) finishRenaming(ctx context.Context, names tables, r record) error {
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
	if err == nil && now.has(rename.From) && !now.has(rename.To) {
		return now, refused
	}
	return now, err
}
