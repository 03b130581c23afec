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
	m := merge{mergesql.NewStaging(batch)}
	err = d.transaction(ctx, func(conn *sql.Conn) error {
		if err := checkRevision(ctx, conn, batch.Table); err != nil {
			return err
		}
		if _, err := conn.ExecContext(ctx, createStaged(m.Columns())); err != nil {
			return err
		}
		if err := conn.Raw(func(raw any) error { return m.stage(raw.(driver.Conn), batch.Rows) }); err != nil {
			return err
		}
		if _, err := conn.ExecContext(ctx, m.createWinners()); err != nil {
			return err
		}
		counts := conn.QueryRowContext(ctx, "SELECT count(*), count(*) FILTER (incomplete) FROM temp."+winners)
		if err := counts.Scan(&result.Applied, &result.Incomplete); err != nil {
			return err
		}
		if result.Applied > 0 {
			if err := execAll(ctx, conn, m.applyWinners()); err != nil {
				return err
			}
		}
		return execAll(ctx, conn, []string{"DROP TABLE temp." + staged, "DROP TABLE temp." + winners})
	})
	if err == nil {
		err = d.checkpointAbove(ctx, d.walLimit)
	}
	return result, err
}

func checkRevision(ctx context.Context, conn *sql.Conn, table schemaevo.Table) error {
	var revision int64
	err := conn.QueryRowContext(ctx, "SELECT revision FROM "+qualified(table.Name+destinations.MetadataSuffix)).Scan(&revision)
	if errors.Is(err, sql.ErrNoRows) || err == nil && revision != table.Revision {
		return fmt.Errorf("%w: its record is not as it was described", destinations.ErrTableChanged)
	}
	return err
}

func (m merge) stage(conn driver.Conn, rows []cdc.Row) error {
	var cells []typing.Value
	return stageCells(conn, len(rows), func(i int) []typing.Value {
		cells = m.AppendCells(cells[:0], &rows[i])
		return cells
	})
}

func stageCells(conn driver.Conn, rows int, cells func(row int) []typing.Value) error {
	appender, err := duckdbgo.NewAppender(conn, "temp", "main", staged)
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
	return d.transaction(ctx, func(conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, "DELETE FROM "+qualified(table.Name+destinations.DeletesSuffix)+
			" WHERE _cdc_written_at < make_timestamptz(CAST(? AS BIGINT))", before.UnixMicro())
		return err
	})
}
