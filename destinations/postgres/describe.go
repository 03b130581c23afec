package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// A column is pinned if anything but its default or NOT NULL depends on it: altering it would fail for a
// view, and dropping it would take an index along. A table without columns gives one row without a name.
const catalogQuery = `SELECT c.relkind IN ('r', 'p'), COALESCE(a.attname, ''), COALESCE(format_type(a.atttypid, a.atttypmod), ''),
  EXISTS (SELECT FROM pg_type t WHERE t.oid = a.atttypid AND t.typtype = 'e'),
  EXISTS (SELECT FROM pg_depend d
    WHERE d.refclassid = CAST('pg_class' AS regclass) AND d.refobjid = c.oid AND d.refobjsubid = a.attnum
      AND NOT (d.classid = CAST('pg_attrdef' AS regclass) AND d.deptype = 'a')
      AND NOT (d.classid = CAST('pg_constraint' AS regclass) AND EXISTS (SELECT FROM pg_constraint k WHERE k.oid = d.objid AND k.contype = 'n')))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE n.nspname = $1 AND c.relname = $2
ORDER BY a.attnum`

func (n namespace) catalog(ctx context.Context, s session, table, suffix string) (columns []schemaevo.Column, exists bool, err error) {
	rows, err := s.Query(ctx, catalogQuery, string(n), relation(table, suffix))
	if err != nil {
		return nil, false, err
	}
	var c schemaevo.Column
	var isTable, isEnum bool
	_, err = pgx.ForEachRow(rows, []any{&isTable, &c.Name, &c.Native, &isEnum, &c.Pinned}, func() error {
		if !isTable {
			return fmt.Errorf("%s is a view, an index or the like, and Tailrace needs that name for a table: rename it, or change TAILRACE_TABLE_NAME",
				n.qualified(table, suffix))
		}
		if c.Type = parseType(c.Native); isEnum {
			c.Type = typing.Type{Kind: typing.String}
		}
		if exists = true; c.Name != "" {
			columns = append(columns, c)
		}
		return nil
	})
	return columns, exists, err
}

// Describe reads from one snapshot, so it need not wait for the table's turn.
func (d *destination) Describe(ctx context.Context, name string) (table schemaevo.Table, err error) {
	err = d.onTable(ctx, name, func(ctx context.Context, s session) error {
		if err := s.run(ctx, s.begin(), "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
			return err
		}
		table, err = d.schema.describe(ctx, s, name)
		return err
	})
	return table, classify(ctx, err)
}

func (n namespace) describe(ctx context.Context, s session, name string) (schemaevo.Table, error) {
	columns, exists, err := n.catalog(ctx, s, name, "")
	if err != nil {
		return schemaevo.Table{}, err
	}
	stored, err := n.storedRecord(ctx, s, name)
	if err != nil || !exists {
		return schemaevo.Table{Name: name}.Inherit(stored), err
	}
	table, _, err := destinations.Restore(name, columns, stored)
	if err != nil || table.ID == "" || !table.KeepsDeletes() {
		return table, err
	}
	return table, n.checkDeletes(ctx, s, table)
}

func (n namespace) inTheWay(table, suffix string) error {
	return fmt.Errorf("table %s is in the way of a side table of %q: rename or drop it", n.qualified(table, suffix), table)
}

func (n namespace) storedRecord(ctx context.Context, s session, table string) (record string, err error) {
	columns, exists, err := n.catalog(ctx, s, table, destinations.MetadataSuffix)
	if err != nil || !exists {
		return "", err
	}
	if !slices.ContainsFunc(columns, func(c schemaevo.Column) bool { return c.Name == "record" }) {
		return "", n.inTheWay(table, destinations.MetadataSuffix)
	}
	err = s.QueryRow(ctx, "SELECT record FROM "+n.tables(table).record, pgx.QueryExecModeExec).Scan(&record)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	return record, err
}

func (n namespace) checkDeletes(ctx context.Context, s session, table schemaevo.Table) error {
	columns, _, err := n.catalog(ctx, s, table.Name, destinations.DeletesSuffix)
	if err != nil {
		return err
	}
	deletes := n.tables(table.Name).deletes
	for _, key := range table.KeyColumns() {
		i := slices.IndexFunc(columns, func(c schemaevo.Column) bool { return c.Name == key.Name })
		if i < 0 {
			return fmt.Errorf("table %s or its column %q is gone, so old events could bring deleted rows back: %s", deletes, key.Name, schemaevo.RebuildAdvice)
		}
		if columns[i].Native != key.Native {
			return fmt.Errorf("the key of table %q was altered, and its deletes must follow: run %s", table.Name, alterType(deletes, columns[i], key))
		}
	}
	return nil
}
