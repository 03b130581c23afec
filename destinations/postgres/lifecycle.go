package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"tailrace/destinations"
	"tailrace/destinations/internal/lifecycle"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Describe reads from one snapshot, so it need not wait for the table's write lock.
func (d *destination) Describe(ctx context.Context, name string) (table schemaevo.Table, err error) {
	err = d.onTable(ctx, name, func(ctx context.Context, s session) error {
		if err := s.Exec(ctx, s.begin(), "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
			return err
		}
		table, err = d.schema.warehouse().Describe(ctx, transaction{s, d.schema}, name)
		if altered, isAltered := errors.AsType[*lifecycle.KeyAlteredError](err); isAltered {
			return transaction{s, d.schema}.explainAlteredKey(ctx, altered)
		}
		return err
	})
	return table, classify(ctx, err)
}

// Evolve is one transaction, DDL included. It holds the write lock between its requests, so it is
// here that the server's idle time-out takes the lock from a frozen client.
func (d *destination) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	err := d.onTable(ctx, plan.To.Name, func(ctx context.Context, s session) error {
		if plan.From.ID == "" {
			if err := (transaction{s, d.schema}).createSchemas(ctx, plan.To.Name); err != nil {
				return err
			}
		}
		if err := s.Exec(ctx, s.begin(), takeWriteLock(d.schema.tables(plan.To.Name))); err != nil {
			return err
		}
		return d.schema.warehouse().Evolve(ctx, transaction{s, d.schema}, plan)
	})
	return classify(ctx, err)
}

// transaction implements lifecycle.Transaction, on a session that has begun one.
type transaction struct {
	session
	schema namespace
}

// A column is pinned if anything but its default or NOT NULL depends on it: altering it would fail for a
// view, and dropping it would take an index along. A table without columns gives one row without a name.
// Our live view and view of versions, $3 and $5 in schema $4, pin nothing while we can drop them: that is, until something else depends on one.
const catalogQuery = `WITH ours AS (SELECT v.oid, r.oid AS rule FROM pg_class v
  JOIN pg_namespace n ON n.oid = v.relnamespace JOIN pg_rewrite r ON r.ev_class = v.oid
  WHERE n.nspname = $4 AND v.relname IN ($3, $5) AND starts_with(obj_description(v.oid, 'pg_class'), '` + lifecycle.ViewComment + `')),
dependents AS (SELECT FROM ours JOIN pg_depend u ON u.refclassid = CAST('pg_class' AS regclass) AND u.refobjid = ours.oid
  WHERE u.deptype = 'n' AND u.objid NOT IN (SELECT rule FROM ours))
SELECT c.relkind IN ('r', 'p'), COALESCE(a.attname, ''), COALESCE(format_type(a.atttypid, a.atttypmod), ''),
  EXISTS (SELECT FROM pg_type t WHERE t.oid = a.atttypid AND t.typtype = 'e'),
  EXISTS (SELECT FROM pg_depend d
    WHERE d.refclassid = CAST('pg_class' AS regclass) AND d.refobjid = c.oid AND d.refobjsubid = a.attnum
      AND NOT (d.classid = CAST('pg_attrdef' AS regclass) AND d.deptype = 'a')
      AND NOT (d.classid = CAST('pg_constraint' AS regclass) AND EXISTS (SELECT FROM pg_constraint k WHERE k.oid = d.objid AND k.contype = 'n'))
      AND NOT (d.classid = CAST('pg_rewrite' AS regclass) AND d.objid IN (SELECT rule FROM ours) AND NOT EXISTS (SELECT FROM dependents)))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE n.nspname = $1 AND c.relname = $2
ORDER BY a.attnum`

func (tx transaction) Catalog(ctx context.Context, table, suffix string) (columns []schemaevo.Column, exists bool, err error) {
	schema, name := tx.schema.inCatalog(table, suffix)
	liveSchema, live := tx.schema.inCatalog(table, destinations.LiveSuffix)
	versionsView := "" // only a history table has one
	if mirror, isHistory := versions.MirrorOf(table); isHistory {
		_, versionsView = tx.schema.inCatalog(mirror, versions.Suffix)
	}
	rows, err := tx.Query(ctx, catalogQuery, schema, name, live, liveSchema, versionsView)
	if err != nil {
		return nil, false, err
	}
	var c schemaevo.Column
	var isTable, isEnum bool
	_, err = pgx.ForEachRow(rows, []any{&isTable, &c.Name, &c.Native, &isEnum, &c.Pinned}, func() error {
		if !isTable {
			return fmt.Errorf("%s is a view, an index or the like, and Tailrace needs that name for a table: rename it, or change TAILRACE_TABLE_NAME",
				tx.schema.qualified(table, suffix))
		}
		exists = true
		c.Type = parseType(c.Native)
		if isEnum {
			c.Type = typing.Type{Kind: typing.String}
		}
		if c.Name != "" {
			columns = append(columns, c)
		}
		return nil
	})
	return columns, exists, err
}

func (tx transaction) ReadMetadata(ctx context.Context, table string, columns []schemaevo.Column) (metadata string, err error) {
	isOurs := slices.ContainsFunc(columns, func(c schemaevo.Column) bool { return c.Name == "record" })
	if !isOurs {
		return "", tx.schema.warehouse().NameTaken(table, destinations.MetadataSuffix)
	}
	err = tx.QueryRow(ctx, "SELECT record FROM "+tx.schema.tables(table).Metadata, pgx.QueryExecModeExec).Scan(&metadata)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	return metadata, err
}

// keyFacts tells, of table $1 and its key columns $2, whether a collation makes different keys equal,
// whether a unique index is on just those columns, and whether there is a primary key.
const keyFacts = `WITH k AS (SELECT attnum, attcollation FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = ANY ($2))
SELECT EXISTS (SELECT FROM k JOIN pg_collation c ON c.oid = k.attcollation WHERE NOT c.collisdeterministic),
  EXISTS (SELECT FROM pg_index WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indpred IS NULL
    AND indnkeyatts = (SELECT count(*) FROM k) AND (CAST(indkey AS smallint[]))[0:indnkeyatts - 1] @> ARRAY(SELECT attnum FROM k)),
  EXISTS (SELECT FROM pg_index WHERE indrelid = to_regclass($1) AND indisprimary)`

// InspectKey also sees to it that the key has a unique index, by which writes look rows up.
func (tx transaction) InspectKey(ctx context.Context, table schemaevo.Table) (finish []string, err error) {
	mirror := tx.schema.tables(table.Name).Mirror
	var names []string
	for _, c := range table.KeyColumns() {
		names = append(names, c.Name)
	}
	var collated, indexed, hasPrimaryKey bool
	if err := tx.QueryRow(ctx, keyFacts, mirror, names).Scan(&collated, &indexed, &hasPrimaryKey); err != nil {
		return nil, err
	}
	key := columnList(tx.schema.warehouse().QuotedKey(table))
	if collated {
		return nil, fmt.Errorf("table %q cannot be adopted, because a collation in its key %s makes different keys equal: use a deterministic one",
			table.Name, key)
	}
	forget := mergesql.ForgetStamps(mirror)
	switch {
	case indexed:
		return []string{forget}, nil
	case hasPrimaryKey:
		return []string{"ALTER TABLE " + mirror + " ADD UNIQUE " + key, forget}, nil
	}
	return []string{"ALTER TABLE " + mirror + " ADD PRIMARY KEY " + key, forget}, nil
}

// FitsDouble locks out the user's own writes, which do not take the write lock.
func (tx transaction) FitsDouble(ctx context.Context, table string, c schemaevo.Column) (bool, error) {
	names := tx.schema.tables(table)
	if err := tx.Exec(ctx, "LOCK TABLE "+names.Mirror); err != nil {
		return false, err
	}
	inexact, err := tx.HasRows(ctx, findInexact(names, c))
	return !inexact, err
}

func (tx transaction) Backfill(ctx context.Context, table string, fill schemaevo.Fill) error {
	const lengthBytes = 4 // a parameter is a cell without its length
	oid := wireOf(fill.Column.Type).oid
	value := appendCell(nil, &fill.Value, oid)[lengthBytes:]
	statement := backfill(tx.schema.tables(table), fill.Column)
	_, err := tx.PgConn().ExecParams(ctx, statement, [][]byte{value}, []uint32{oid}, inBinary, nil).Close()
	return err
}

// StoreMetadata commits in the same message.
func (tx transaction) StoreMetadata(ctx context.Context, plan schemaevo.Plan, metadata string) error {
	isNew := plan.From.ID == ""
	statements := storeMetadata(tx.schema.tables(plan.To.Name), plan.To, metadata, isNew)
	return tx.Exec(ctx, append(statements, "COMMIT")...)
}
