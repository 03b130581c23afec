//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	duckdbgo "github.com/duckdb/duckdb-go/v2"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func (d *destination) Write(ctx context.Context, batch destinations.Batch) (result destinations.Result, err error) {
	m := merge{mergesql.NewStaging(batch), d.warehouse.Tables(batch.Table.Name)}
	err = d.inTransaction(ctx, func(tx transaction) error {
		if err := tx.checkRevision(ctx, batch.Table); err != nil {
			return err
		}
		if err := m.stage(ctx, tx, batch.Rows); err != nil {
			return err
		}
		if err := tx.Exec(ctx, m.createWinners()); err != nil {
			return err
		}
		var needed effects
		survey := tx.QueryRowContext(ctx, surveyWinners)
		if err := survey.Scan(&result.Applied, &result.Incomplete, &needed.replacesRow, &needed.remembersDelete, &needed.forgetsDelete); err != nil {
			return err
		}
		if result.Applied > 0 {
			if err := tx.Exec(ctx, m.applyWinners(needed)...); err != nil {
				return err
			}
		}
		return tx.Exec(ctx, "DROP TABLE temp."+staged, "DROP TABLE temp."+winners)
	})
	if err != nil {
		return result, err
	}
	return result, d.checkpointAbove(ctx, d.walLimit)
}

func (tx transaction) checkRevision(ctx context.Context, table schemaevo.Table) error {
	var revision int64
	err := tx.QueryRowContext(ctx, "SELECT revision FROM "+tx.warehouse.Tables(table.Name).Metadata).Scan(&revision)
	missing := errors.Is(err, sql.ErrNoRows)
	if err != nil && !missing {
		return err
	}
	if missing || revision != table.Revision {
		return fmt.Errorf("%w: its table metadata is not as it was described", destinations.ErrTableChanged)
	}
	return nil
}

func (m merge) stage(ctx context.Context, tx transaction, rows []cdc.Row) error {
	var cells []typing.Value
	return stageCells(ctx, tx.Conn, m.Columns(), len(rows), func(i int) []typing.Value {
		cells = m.AppendCells(cells[:0], &rows[i])
		return cells
	})
}

// stageCells creates the staged table, and loads each row's cells into it.
func stageCells(ctx context.Context, conn *sql.Conn, columns []schemaevo.Column, rows int, cells func(row int) []typing.Value) error {
	if _, err := conn.ExecContext(ctx, createStaged(columns)); err != nil {
		return err
	}
	return conn.Raw(func(raw any) error {
		appender, err := duckdbgo.NewAppender(raw.(driver.Conn), "temp", "main", staged)
		if err != nil {
			return err
		}
		var args []driver.Value
		for i := 0; i < rows && err == nil; i++ {
			args = args[:0]
			for _, cell := range cells(i) {
				args = append(args, stagedValue(cell))
			}
			err = appender.AppendRow(args...)
		}
		return errors.Join(err, appender.Close())
	})
}

// stagedValue matches stagedType.
func stagedValue(v typing.Value) driver.Value {
	switch v.Kind() {
	case typing.Unknown:
		return nil
	case typing.Float:
		return v.Float()
	case typing.Bytes:
		return []byte(v.Raw())
	case typing.String, typing.JSON, typing.Decimal:
		return v.Text()
	}
	return v.Int()
}

// Times are staged as numbers, because the driver's time.Time turns 24:00 into 00:00.
func stagedType(kind typing.Kind) string {
	switch kind {
	case typing.Float, typing.Bytes:
		return nativeOfKind[kind]
	case typing.String, typing.JSON, typing.Decimal:
		return "VARCHAR"
	}
	return "BIGINT"
}

func (d *destination) ForgetDeletes(ctx context.Context, table schemaevo.Table, before time.Time) error {
	if !table.KeepsDeletes() {
		return nil
	}
	return d.inTransaction(ctx, func(tx transaction) error {
		_, err := tx.ExecContext(ctx, "DELETE FROM "+d.warehouse.Tables(table.Name).Deletes+
			" WHERE _cdc_written_at < make_timestamptz(CAST(? AS BIGINT))", before.UnixMicro())
		return err
	})
}
