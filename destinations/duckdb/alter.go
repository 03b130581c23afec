//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"fmt"

	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// widen allows every change, since DuckDB rewrites the column.
func widen(_ schemaevo.Column, to typing.Type) (typing.Type, bool) { return to, true }

func retype(table schemaevo.Table, suffix string, c schemaevo.Column, to typing.Type) []string {
	statement := "ALTER TABLE " + qualified(table.Name+suffix) + " ALTER COLUMN " + quote(c.Name) + " TYPE " + nativeType(schemaevo.Column{Type: to})
	if c.Type.Kind == typing.Bytes {
		statement += " USING to_base64(" + quote(c.Name) + ")"
	}
	return []string{statement}
}

// findInexact looks for integers beyond 2^53, up to which a double holds them all.
func findInexact(table string, c schemaevo.Column) string {
	return fmt.Sprintf("SELECT 1 FROM %s WHERE %s NOT BETWEEN -9007199254740992 AND 9007199254740992", qualified(table), quote(c.Name))
}

func finds(ctx context.Context, conn *sql.Conn, query string) (found bool, err error) {
	err = conn.QueryRowContext(ctx, "SELECT EXISTS ("+query+")").Scan(&found)
	return found, err
}

func widenColumns(ctx context.Context, conn *sql.Conn, plan schemaevo.Plan) error {
	for _, w := range plan.Widen {
		to := w.To.Type
		if w.FloatIfExact {
			inexact, err := finds(ctx, conn, findInexact(plan.To.Name, w.From))
			if err != nil {
				return err
			}
			if !inexact {
				to = typing.Type{Kind: typing.Float}
			}
		}
		if err := execAll(ctx, conn, retype(plan.To, "", w.From, to)); err != nil {
			return err
		}
	}
	return nil
}

func truncation(table schemaevo.Table) mergesql.Truncation {
	return mergesql.Truncation{Dialect: dialect, Table: table, Mirror: qualified(table.Name)}
}

func backfill(table string, c schemaevo.Column) string {
	return dialect.Backfill(qualified(table), c, "")
}

// changeRows does what a plan asks of the rows.
func changeRows(ctx context.Context, conn *sql.Conn, plan schemaevo.Plan) error {
	if t := truncation(plan.To); plan.Truncates() {
		if unordered, err := finds(ctx, conn, t.Unordered()); err != nil {
			return err
		} else if unordered {
			return t.Refusal()
		}
		if _, err := conn.ExecContext(ctx, t.Remove()); err != nil {
			return err
		}
	}
	for _, fill := range plan.Fill {
		if _, err := conn.ExecContext(ctx, backfill(plan.To.Name, fill.Column), stagedValue(fill.Value)); err != nil {
			return err
		}
	}
	return nil
}
