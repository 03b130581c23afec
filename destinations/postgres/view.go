package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"tailrace/destinations/internal/lifecycle"
	"tailrace/schemaevo"
)

// RefreshView takes the write lock only if there is something to do, so as a rule it does not wait for a merge.
func (d *destination) RefreshView(ctx context.Context, table schemaevo.Table) error {
	warehouse := d.schema.warehouse()
	return classify(ctx, d.onTable(ctx, table.Name, func(ctx context.Context, s session) error {
		tx := transaction{s, d.schema}
		if err := s.Exec(ctx, s.begin()); err != nil {
			return err
		}
		if view, err := warehouse.OutdatedView(ctx, tx, table); err != nil || view == nil {
			return err
		}
		if err := s.Exec(ctx, takeWriteLock(d.schema.tables(table.Name))); err != nil {
			return err
		}
		if err := warehouse.RefreshView(ctx, tx, table.Name); err != nil {
			return err
		}
		return s.Exec(ctx, "COMMIT")
	}))
}

// findViewQuery gives the comment of relation $1, and whether anything but its own definition depends on it.
const findViewQuery = `SELECT COALESCE(obj_description(c.oid, 'pg_class'), ''),
  EXISTS (SELECT FROM pg_depend d WHERE d.refclassid = CAST('pg_class' AS regclass) AND d.refobjid = c.oid AND d.deptype = 'n'
    AND d.objid NOT IN (SELECT oid FROM pg_rewrite WHERE ev_class = c.oid))
FROM pg_class c WHERE c.oid = to_regclass($1)`

func (tx transaction) FindView(ctx context.Context, table, suffix string) (lifecycle.FoundView, error) {
	view := lifecycle.FoundView{Exists: true}
	err := tx.QueryRow(ctx, findViewQuery, tx.schema.qualified(table, suffix)).Scan(&view.Comment, &view.HasDependents)
	if errors.Is(err, pgx.ErrNoRows) {
		return lifecycle.FoundView{}, nil
	}
	return view, err
}

// HoldReaders locks the view before the mirror, as its readers do, or the two could deadlock.
// The statement changes nothing. LOCK TABLE would also lock the changes table, and so hold up appends.
func (tx transaction) HoldReaders(ctx context.Context, table string) error {
	return tx.Exec(ctx, "ALTER VIEW "+tx.schema.tables(table).Live+" RESET (check_option)")
}

func (tx transaction) ReplaceView(ctx context.Context, view lifecycle.View) error {
	oldNames, err := tx.texts(ctx, "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 ORDER BY attnum", view.Name)
	if err != nil {
		return err
	}
	var statements []string
	for i, old := range oldNames[:min(len(oldNames), len(view.Columns))] {
		if name := view.Columns[i].Name; name != old {
			statements = append(statements, "ALTER VIEW "+view.Name+" RENAME COLUMN "+quote(old)+" TO "+quote(name))
		}
	}
	return tx.Exec(ctx, append(statements, view.CreateOrReplace())...)
}

// grantsQuery gives the statements that grant what others may do with relation $1, or with its columns.
const grantsQuery = `SELECT format('GRANT %s %s ON %s TO %s %s', g.privilege_type, o.columns, CAST($1 AS text),
  CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(g.grantee)) END, CASE WHEN g.is_grantable THEN 'WITH GRANT OPTION' END)
FROM (SELECT '' AS columns, relacl AS acl FROM pg_class WHERE oid = to_regclass($1)
  UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = to_regclass($1)) o, aclexplode(o.acl) g
WHERE g.grantee <> g.grantor`

func (tx transaction) DropView(ctx context.Context, table, suffix string) (regrants []string, err error) {
	view := tx.schema.qualified(table, suffix)
	grants, err := tx.texts(ctx, grantsQuery, view)
	if err != nil {
		return nil, err
	}
	for _, grant := range grants { // the change may drop a column that has one
		regrants = append(regrants, "DO "+literal("BEGIN "+grant+"; EXCEPTION WHEN undefined_column THEN NULL; END"))
	}
	return regrants, tx.Exec(ctx, "DROP VIEW "+view)
}

func (tx transaction) texts(ctx context.Context, query string, arguments ...any) ([]string, error) {
	rows, err := tx.Query(ctx, query, arguments...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
