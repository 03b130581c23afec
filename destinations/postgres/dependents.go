package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"tailrace/destinations"
	"tailrace/destinations/internal/lifecycle"
	"tailrace/internal/dependents"
)

// portableSpelling has the server write definitions that mean the same in the user's session.
const portableSpelling = `SET LOCAL search_path = pg_catalog;
SET LOCAL standard_conforming_strings = on;
SET LOCAL DateStyle = ISO;
SET LOCAL IntervalStyle = postgres`

// PlanRepair implements dependents.Repairer.
func (d *destination) PlanRepair(ctx context.Context, changes []dependents.TypeChange) (repair dependents.Repair, err error) {
	err = d.onTable(ctx, changes[0].Table.Name, func(ctx context.Context, s session) error {
		if err := s.Exec(ctx, s.begin(), "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
			return err
		}
		repair, err = transaction{s, d.schema}.planRepair(ctx, changes)
		return err
	})
	return repair, classify(ctx, err)
}

// explainAlteredKey improves the error's remedy if views are in its way.
func (tx transaction) explainAlteredKey(ctx context.Context, altered *lifecycle.KeyAlteredError) error {
	repair, err := tx.planRepair(ctx, []dependents.TypeChange{altered.Change})
	if err != nil {
		return err
	}
	if repair.IsBlocked() {
		altered.Remedy = repair.Advice("stop Tailrace", "start Tailrace")
	}
	return altered
}

// planRepair returns one transaction that drops the views, alters the columns, and creates the views again.
func (tx transaction) planRepair(ctx context.Context, changes []dependents.TypeChange) (repair dependents.Repair, err error) {
	if err := tx.Exec(ctx, portableSpelling); err != nil {
		return repair, err
	}
	search := dependentSearch{tx: tx, seen: map[uint32]bool{}}
	var alters []string
	for _, change := range changes {
		table := tx.schema.qualified(change.Table.Name, change.Suffix)
		alters = append(alters, alterType(table, change.Column, change.Target()))
		if err := search.follow(ctx, columnUsersQuery, table, change.Column.Name); err != nil {
			return repair, err
		}
	}

	repair.Manual = search.others
	var drops, creates, finishes []string
	for _, oid := range slices.Backward(search.views) {
		view, err := tx.readView(ctx, oid)
		if err != nil {
			return repair, err
		}
		isOurs, err := tx.updateIfLiveView(ctx, &view, changes)
		if err != nil {
			return repair, err
		}
		if !isOurs {
			repair.Recreated = append(repair.Recreated, strings.ToLower(view.kind)+" "+view.name)
		}
		drops = append(drops, "DROP "+view.kind+" "+view.name)
		creates = append(creates, view.create()...)
		finishes = append(finishes, view.finish()...)
	}
	if !repair.IsBlocked() {
		return dependents.Repair{}, nil
	}
	slices.Reverse(drops)
	repair.Role = "a superuser or a member of the roles that own the table and the views"
	for _, statement := range slices.Concat([]string{"BEGIN"}, drops, alters, creates, finishes, []string{"COMMIT"}) {
		repair.Statements = append(repair.Statements, onOneLine(statement))
	}
	return repair, nil
}

// updateIfLiveView gives a live view the definition for its table's new type, since it casts the waiting changes to that.
func (tx transaction) updateIfLiveView(ctx context.Context, view *storedView, changes []dependents.TypeChange) (isOurs bool, err error) {
	if !strings.HasPrefix(view.comment, lifecycle.ViewComment) {
		return false, nil
	}
	for _, change := range changes {
		schema, name := tx.schema.inCatalog(change.Table.Name, destinations.LiveSuffix)
		if view.schema != schema || view.bareName != name {
			continue
		}
		live, err := tx.schema.warehouse().ViewAfterRetype(ctx, tx, change.Table, change.Column.Name, change.To)
		view.query = live.Query
		return true, err
	}
	return false, nil
}

// usersQuery follows a query that defines used (classid, objid, objsubid). It gives the oid of each that is
// part of a view, and describes each of the others. A view of another session's is as good as any other object.
const usersQuery = `
SELECT DISTINCT COALESCE(v.oid, 0), CASE WHEN v.oid IS NULL THEN pg_describe_object(u.classid, u.objid, u.objsubid) ELSE '' END
FROM used u
LEFT JOIN pg_rewrite r ON u.classid = CAST('pg_rewrite' AS regclass) AND r.oid = u.objid
LEFT JOIN pg_class v ON v.relkind IN ('v', 'm') AND v.relpersistence <> 't'
  AND v.oid = CASE WHEN u.classid = CAST('pg_class' AS regclass) THEN u.objid ELSE r.ev_class END
ORDER BY 1, 2`

// columnUsersQuery finds what keeps column $2 of table $1, or of its partitions, from being altered. The
// server itself rebuilds indexes, constraints and statistics. Whatever stores whole rows of the table counts too.
const columnUsersQuery = `WITH RECURSIVE tables (oid) AS (
  SELECT CAST(to_regclass($1) AS oid) UNION SELECT inhrelid FROM pg_inherits JOIN tables ON inhparent = tables.oid),
used AS (
  SELECT d.classid, d.objid, d.objsubid FROM tables t
  JOIN pg_attribute a ON a.attrelid = t.oid AND a.attname = $2
  JOIN pg_depend d ON d.refclassid = CAST('pg_class' AS regclass) AND d.refobjid = t.oid AND d.refobjsubid = a.attnum
  WHERE d.classid = ANY (CAST('{pg_rewrite,pg_trigger,pg_policy,pg_proc,pg_publication_rel}' AS regclass[]))
    OR d.classid = CAST('pg_attrdef' AS regclass) AND d.deptype = 'n'
  UNION
  SELECT d.classid, d.objid, d.objsubid FROM tables t
  JOIN pg_type y ON y.typrelid = t.oid
  JOIN pg_depend d ON d.refclassid = CAST('pg_type' AS regclass) AND d.refobjid IN (y.oid, y.typarray)
  WHERE d.classid = CAST('pg_class' AS regclass) AND d.deptype = 'n')` + usersQuery

// viewUsersQuery finds what keeps view $1 from being dropped. What would go along with the view does not.
const viewUsersQuery = `WITH used AS (
  SELECT d.classid, d.objid, d.objsubid FROM pg_type y
  JOIN pg_depend d ON d.refclassid = CAST('pg_class' AS regclass) AND d.refobjid = y.typrelid
    OR d.refclassid = CAST('pg_type' AS regclass) AND d.refobjid IN (y.oid, y.typarray)
  WHERE y.typrelid = $1 AND d.deptype = 'n' AND NOT EXISTS (SELECT FROM pg_depend own
    WHERE own.classid = d.classid AND own.objid = d.objid AND own.deptype IN ('a', 'i')
      AND own.refclassid = CAST('pg_class' AS regclass) AND own.refobjid = y.typrelid))` + usersQuery

// dependentSearch walks from columns to all that depends on them.
type dependentSearch struct {
	tx   transaction
	seen map[uint32]bool
	// views has the oid of each view before those of the views that it reads.
	views []uint32
	// others describe the objects that are no views.
	others []string
}

func (s *dependentSearch) follow(ctx context.Context, query string, arguments ...any) error {
	type user struct {
		View        uint32
		Description string
	}
	rows, err := s.tx.Query(ctx, query, arguments...)
	if err != nil {
		return err
	}
	users, err := pgx.CollectRows(rows, pgx.RowToStructByPos[user])
	if err != nil {
		return err
	}
	for _, u := range users {
		switch {
		case u.View == 0 && !slices.Contains(s.others, u.Description):
			s.others = append(s.others, u.Description)
		case u.View != 0 && !s.seen[u.View]:
			s.seen[u.View] = true
			if err := s.follow(ctx, viewUsersQuery, u.View); err != nil {
				return err
			}
			s.views = append(s.views, u.View)
		}
	}
	return nil
}
