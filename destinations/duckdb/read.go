//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	selected = "selected" + destinations.MetadataSuffix
	pageRows = 2048
)

func (d *destination) Read(ctx context.Context, table schemaevo.Table, which destinations.Selection, visit func(destinations.StoredRow) error) error {
	readings, err := mergesql.NewReadings(table, which, visit)
	for i := 0; i < len(readings) && err == nil; i++ {
		err = d.read(ctx, readings[i])
	}
	return err
}

// read copies the result to a temporary table, which can spill to disk, because the driver would hold
// all of it in memory. No lock is held while a page is visited, so a slow reader delays no checkpoint.
func (d *destination) read(ctx context.Context, r mergesql.Reading) error {
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer discard(conn)
	count, err := d.copySelection(ctx, conn, r)
	if err != nil {
		return classify(err)
	}
	for from := int64(0); from < count; from += pageRows {
		page, err := readPage(ctx, conn, r, from)
		for i := 0; i < len(page) && err == nil; i++ {
			err = r.Row(page[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *destination) copySelection(ctx context.Context, conn *sql.Conn, r mergesql.Reading) (count int64, err error) {
	d.checkpointLock.RLock()
	defer d.checkpointLock.RUnlock()
	if r.Keys != nil {
		err := stageCells(ctx, conn, r.StagedKey(), len(r.Keys), func(i int) []typing.Value { return r.Keys[i] })
		if err != nil {
			return 0, err
		}
	}
	err = conn.QueryRowContext(ctx, createSelected(d.warehouse.Tables(r.Table.Name), r)).Scan(&count)
	return count, err
}

func createSelected(names mergesql.Tables, r mergesql.Reading) string {
	return "CREATE TEMP TABLE " + selected + " AS\n" + r.SelectFrom(dialect, names, typed(r.StagedKey()))
}

// selectPage has DuckDB print what the driver would distort.
func selectPage(r mergesql.Reading) string {
	columns := make([]string, len(r.Selected))
	for i, c := range r.Selected {
		columns[i] = mergesql.ValueName(i)
		if c.Type.Kind == typing.Time || stagedType(c.Type.Kind) == "VARCHAR" {
			columns[i] = "CAST(" + columns[i] + " AS VARCHAR)"
		}
	}
	return fmt.Sprintf("SELECT %s\nFROM temp.%s WHERE rowid >= ? AND rowid < ? ORDER BY rowid", strings.Join(columns, ", "), selected)
}

func readPage(ctx context.Context, conn *sql.Conn, r mergesql.Reading, from int64) (page [][]typing.Value, err error) {
	rows, err := conn.QueryContext(ctx, selectPage(r), from, from+pageRows)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	cells, targets := scanTargets(len(types))
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		values := make([]typing.Value, len(cells))
		for i, cell := range cells {
			if text, printed := cell.(string); printed && r.Selected[i].Type.Kind == typing.Decimal {
				cell = respell(text, typing.Decimal)
			}
			if cell != nil {
				values[i] = driverValue(cell, types[i].DatabaseTypeName())
			}
		}
		page = append(page, values)
	}
	return page, rows.Err()
}
