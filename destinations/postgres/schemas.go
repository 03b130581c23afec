package postgres

import (
	"context"

	"tailrace/destinations/internal/mergesql"
	"tailrace/destinations/internal/routing"
)

const insufficientPrivilege = "42501"

// createSchemas makes the schemas that a new table lacks, and commits them, so that other tables need not wait for it.
func (tx transaction) createSchemas(ctx context.Context, table string) error {
	for _, schema := range tx.schema.Needed(table) {
		// Even with IF NOT EXISTS, CREATE SCHEMA needs a privilege on the database, and fails if two run at once.
		var exists bool
		var role string
		const query = "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1), CAST(current_user AS text)"
		if err := tx.QueryRow(ctx, query, schema).Scan(&exists, &role); err != nil {
			return err
		}
		if exists {
			continue
		}
		lock := takeWriteLock(mergesql.Tables{Mirror: quote(schema)})
		// A backend may not see a schema that was made while it waited, until it next locks a table.
		err := tx.Exec(ctx, tx.begin(), lock, "SELECT FROM pg_namespace LIMIT 1", "CREATE SCHEMA IF NOT EXISTS "+quote(schema), "COMMIT")
		if sqlState(err) == insufficientPrivilege {
			return routing.CannotCreate(schema, "the role lacks CREATE on the database", "CREATE SCHEMA "+quote(schema)+" AUTHORIZATION "+quote(role))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx transaction) HasTable(ctx context.Context, place routing.Place, suffix string) (found bool, err error) {
	const query = "SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = $1 AND relname = $2)"
	err = tx.QueryRow(ctx, query, place.Schema, catalogName(place.Table, suffix)).Scan(&found)
	return found, err
}

func (tx transaction) MarkedColumnComment(ctx context.Context, mirror routing.Place) (comment string, err error) {
	const query = `SELECT COALESCE(max(col_description(c.oid, a.attnum)), '')
FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE nspname = $1 AND relname = $2 AND attname = $3`
	err = tx.QueryRow(ctx, query, mirror.Schema, catalogName(mirror.Table, ""), routing.MarkedColumn).Scan(&comment)
	return comment, err
}
