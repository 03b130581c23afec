package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tailrace/destinations"
)

// Each query gives a line for each fault.
const (
	probeServer = `WITH schema AS (SELECT oid FROM pg_namespace WHERE nspname = $1)
SELECT fault FROM (VALUES
  (current_setting('transaction_read_only') = 'on', 'the server or the role is read-only: TAILRACE_POSTGRES_URL must lead to the primary'),
  (NOT EXISTS (SELECT FROM schema),
    format('the schema is missing: run CREATE SCHEMA %I AUTHORIZATION %I, or correct TAILRACE_POSTGRES_SCHEMA', $1, current_user)),
  ((SELECT NOT (has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE')) FROM schema),
    format('tables cannot be made: run GRANT USAGE, CREATE ON SCHEMA %I TO %I', $1, current_user)),
  (NOT has_database_privilege(current_database(), 'TEMPORARY'),
    format('batches cannot be staged: run GRANT TEMPORARY ON DATABASE %I TO %I', current_database(), current_user)),
  (NOT EXISTS (SELECT FROM pg_language WHERE lanname = 'plpgsql' AND has_language_privilege(oid, 'USAGE')),
    format('writes cannot check their table: run GRANT USAGE ON LANGUAGE plpgsql TO %I', current_user))
) v (found, fault) WHERE found`

	probeSchemas = `SELECT fault FROM unnest(CAST($1 AS text[])) s (needed) LEFT JOIN pg_namespace n ON nspname = needed, LATERAL (VALUES
  (n.oid IS NULL AND NOT has_database_privilege(current_database(), 'CREATE'),
    format('the schema is missing, and cannot be made: run CREATE SCHEMA %I AUTHORIZATION %I', needed, current_user)),
  (NOT (has_schema_privilege(n.oid, 'USAGE') AND has_schema_privilege(n.oid, 'CREATE')),
    format('tables cannot be made: run GRANT USAGE, CREATE ON SCHEMA %I TO %I', needed, current_user))
) v (found, fault) WHERE found`

	probeTables = `SELECT fault FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (VALUES
  (NOT pg_has_role(relowner, 'USAGE'), format('the table cannot be altered: run ALTER TABLE %I.%I OWNER TO %I', nspname, relname, current_user)),
  (relkind <> 'v' AND NOT (SELECT bool_and(has_table_privilege(c.oid, p)) FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) p),
    format('the table cannot be written: run GRANT SELECT, INSERT, UPDATE, DELETE ON %I.%I TO %I', nspname, relname, current_user)),
  (row_security_active(c.oid), format('row security could hide rows of %I.%I: give %I BYPASSRLS, or own the table without FORCE', nspname, relname, current_user))
) v (found, fault) WHERE (nspname, relname) IN (SELECT * FROM unnest(CAST($1 AS name[]), CAST($2 AS name[]))) AND found ORDER BY relname`

	// In merge mode, the user may have a table and a view of these names.
	probeStreamed = `SELECT count(*) = 2 FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE nspname = $1 AND relname = $2 AND attname IN ('source_position', 'cells')`
)

func (d *destination) Probe(ctx context.Context) ([]string, error) {
	return nil, d.faults(ctx, probeServer, d.cfg.Schema)
}

// ProbeTable never finds a table half changed, since a change is one transaction.
func (d *destination) ProbeTable(ctx context.Context, table string) ([]string, error) {
	suffixes := []string{"", destinations.DeletesSuffix, destinations.MetadataSuffix}
	var hasChangesTable bool
	err := d.withSession(ctx, d.cfg.LockTimeout, func(s session) error {
		if err := d.schema.warehouse().Locate(ctx, transaction{s, d.schema}, table, nil); err != nil {
			return err
		}
		schema, changes := d.schema.inCatalog(table, destinations.ChangesSuffix)
		return s.QueryRow(ctx, probeStreamed, schema, changes).Scan(&hasChangesTable)
	})
	if err != nil {
		return nil, classify(ctx, err)
	}
	if hasChangesTable {
		suffixes = append(suffixes, destinations.ChangesSuffix, destinations.LiveSuffix)
	}
	var schemas, names []string
	for _, suffix := range suffixes {
		schema, name := d.schema.inCatalog(table, suffix)
		schemas = append(schemas, schema)
		names = append(names, name)
	}
	return nil, errors.Join(d.faults(ctx, probeSchemas, d.schema.Needed(table)), d.faults(ctx, probeTables, schemas, names))
}

func (d *destination) faults(ctx context.Context, query string, arguments ...any) error {
	var faults []error
	err := d.withSession(ctx, d.cfg.LockTimeout, func(s session) error {
		rows, err := s.Query(ctx, query, arguments...)
		if err != nil {
			return err
		}
		var fault string
		_, err = pgx.ForEachRow(rows, []any{&fault}, func() error {
			faults = append(faults, errors.New(fault))
			return nil
		})
		return err
	})
	if connectionFailed(err) {
		return fmt.Errorf("%w; check that the server is up, and the host and port in TAILRACE_POSTGRES_URL", classify(ctx, err))
	}
	return errors.Join(append(faults, classify(ctx, err))...)
}
