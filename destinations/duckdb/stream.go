//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func (d *destination) Append(ctx context.Context, batch stream.Batch) (result destinations.Result, err error) {
	encoder, err := mergesql.NewChangeEncoder(dialect, batch.Table)
	if err != nil {
		return result, err
	}
	columns := mergesql.AppendedColumns()
	err = d.inTransaction(ctx, func(tx transaction) error {
		if err := tx.checkRevision(ctx, batch.Table); err != nil {
			return err
		}
		for _, check := range d.warehouse.CastChecks(batch) {
			if _, err := tx.ExecContext(ctx, check.Query, check.Texts); err != nil {
				return err
			}
		}
		var row []typing.Value
		err := stageCells(ctx, tx.Conn, columns, len(batch.Changes), func(i int) []typing.Value {
			row = encoder.AppendRow(row[:0], &batch.Changes[i])
			return row
		})
		if err != nil {
			return err
		}
		return tx.Exec(ctx, "INSERT INTO "+d.warehouse.Tables(batch.Table.Name).Changes+" BY NAME FROM temp."+staged, "DROP TABLE temp."+staged)
	})
	if err != nil {
		return result, err
	}
	result.Applied = int64(len(batch.Changes))
	return result, d.checkpointAbove(ctx, d.walLimit)
}

// mayRefuse is true of the user's types, of which DuckDB alone knows the range.
func mayRefuse(c schemaevo.Column) bool {
	_, isUsers := userTypes[c.Native]
	return isUsers || strings.HasPrefix(c.Native, "ENUM(")
}

func (d *destination) Merge(ctx context.Context, table schemaevo.Table, tick time.Time) (result stream.MergeResult, err error) {
	if err := d.mergeTurns.take(ctx); err != nil {
		return result, err
	}
	defer d.mergeTurns.release()
	err = d.inTransaction(ctx, func(tx transaction) error {
		result, err = d.warehouse.Merge(ctx, tx, table, tick)
		return err
	})
	if err != nil {
		return stream.MergeResult{}, err
	}
	return result, d.checkpointAbove(ctx, d.walLimit)
}

// takeChanges relies on the transaction's snapshot: both statements see the same rows.
func takeChanges(changes string) []string {
	return []string{"CREATE TEMP TABLE " + taken + " AS FROM " + changes, "DELETE FROM " + changes}
}

func (tx transaction) CountChanges(ctx context.Context, changes string) (count int64, oldest time.Time, err error) {
	err = tx.QueryRowContext(ctx, "SELECT count(*), coalesce(min(appended_at), now()) FROM "+changes).Scan(&count, &oldest)
	return count, oldest, err
}

func (tx transaction) ApplyFold(ctx context.Context, fold mergesql.Fold) error {
	return tx.Exec(ctx, foldScript(fold)...)
}

// foldScript makes the same table of winners as a write does, and applies it in the same way.
func foldScript(fold mergesql.Fold) []string {
	results := []string{"s.has_row AS stored", "s.deleted"}
	bookkeeping := fold.Bookkeeping()
	for _, field := range destinations.Bookkeeping(fold.Table.SoftDelete) {
		results = append(results, bookkeeping[field.Name]+" AS "+field.Name)
	}
	for i, c := range fold.Table.Columns {
		results = append(results, fold.Value(i, "t."+quote(c.Name))+" AS "+mergesql.ValueName(i))
	}
	script := []string{fmt.Sprintf("CREATE TEMP TABLE %s AS\nSELECT %s\nFROM (\n%s\n) s\nLEFT JOIN %s t ON %s",
		winners, strings.Join(results, ",\n  "), fold.Query(), fold.Names.Mirror, fold.SameKey("t", "s"))}
	script = append(script, merge{mergesql.Staging{Table: fold.Table}, fold.Names}.applyWinners(allEffects)...)
	return append(script, "DROP TABLE temp."+winners)
}

// HoldAppends has nothing to do: only this process has the file, and it never appends to a table that it is changing.
func (transaction) HoldAppends(context.Context, string) error { return nil }

// HoldReaders has nothing to do, since readers take no locks.
func (transaction) HoldReaders(context.Context, string) error { return nil }
