//go:build cgo

package duckdb

import (
	"context"
	"database/sql/driver"
	"strings"

	duckdbgo "github.com/duckdb/duckdb-go/v2"

	"tailrace/destinations/internal/routing"
	"tailrace/schemaevo"
)

// DuckDB's catalog functions, such as duckdb_columns(), list the whole file before any condition applies.
// Calling them for each table would cost the square of the number of tables, so tables are looked up by name.

// placeOf returns the names that the catalog has for a mirror or, with a suffix, for its side table or view.
func (tx transaction) placeOf(table, suffix string) routing.Place {
	schema, name := dialect.InCatalog(tx.warehouse.Schema, table, suffix)
	return routing.Place{Schema: schema, Table: name}
}

func (tx transaction) Catalog(ctx context.Context, table, suffix string) (columns []schemaevo.Column, exists bool, err error) {
	place := tx.placeOf(table, suffix)
	exists, err = tx.hasTableOrView(place)
	if err != nil || !exists {
		return nil, false, err
	}
	columns, err = tx.columns(ctx, place)
	if err != nil {
		return nil, false, err
	}
	found, err := tx.annotations.of(ctx, tx, place)
	if err != nil {
		return nil, false, err
	}
	for i, c := range columns {
		columns[i].Pinned = found.pins(c.Name)
	}
	return columns, true, nil
}

func (tx transaction) HasTable(_ context.Context, place routing.Place, suffix string) (bool, error) {
	return tx.hasTableOrView(routing.Place{Schema: place.Schema, Table: place.Table + suffix})
}

// hasTableOrView opens an appender, which is the driver's only plain lookup by name. A statement that names
// a missing table searches the whole catalog for similar names, and may take the name for that of a file.
func (tx transaction) hasTableOrView(place routing.Place) (found bool, err error) {
	err = tx.Raw(func(raw any) error {
		appender, refusal := duckdbgo.NewAppender(raw.(driver.Conn), tx.database, place.Schema, place.Table)
		if refusal == nil {
			found = true
			return appender.Close()
		}
		// A view is refused too, as is any table of a read-only file. No statement can confirm those, since a view
		// may be broken. Any other trouble fails the transaction's next statement.
		found = !strings.HasSuffix(refusal.Error(), "could not be found")
		return nil
	})
	return found, err
}

func (tx transaction) columns(ctx context.Context, place routing.Place) (columns []schemaevo.Column, err error) {
	rows, err := tx.QueryContext(ctx, "DESCRIBE "+quote(tx.database)+"."+quote(place.Schema)+"."+quote(place.Table))
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var c schemaevo.Column
		var nullable, key, byDefault, extra any
		if err := rows.Scan(&c.Name, &c.Native, &nullable, &key, &byDefault, &extra); err != nil {
			return nil, err
		}
		c.Type = parseType(c.Native)
		columns = append(columns, c)
	}
	return columns, rows.Err()
}

func (tx transaction) MarkedColumnComment(ctx context.Context, mirror routing.Place) (string, error) {
	found, err := tx.annotations.of(ctx, tx, mirror)
	return found.columnComment, err
}
