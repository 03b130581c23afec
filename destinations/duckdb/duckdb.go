//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	duckdbgo "github.com/duckdb/duckdb-go/v2"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/schemaevo"
)

type destination struct {
	db   *sql.DB
	path string

	// alone is shared by all work, and held outright by a checkpoint.
	alone    sync.RWMutex
	walPath  string
	walLimit int64
}

// Open opens the database file, creating it if it is missing. No other process can use the file
// until Close.
func Open(cfg config.DuckDB) (destinations.Destination, error) {
	return openAs(cfg, func(path string) string { return path + "?" })
}

const inMemory = "?"

// openAs takes from source the start of the driver's address for the file, up to the next option.
func openAs(cfg config.DuckDB, source func(path string) string) (destinations.Destination, error) {
	// An absolute path also keeps the driver from reading ":memory:" or "md:" as anything but a file.
	path, err := filepath.Abs(cfg.Path)
	if err != nil {
		return nil, fmt.Errorf("resolve TAILRACE_DUCKDB_PATH: %w", err)
	}
	if strings.ContainsAny(path, "?#%") {
		return nil, fmt.Errorf("the DuckDB driver cannot open %q: choose a TAILRACE_DUCKDB_PATH without ?, # or %%", path)
	}
	address := source(path)
	connector, err := duckdbgo.NewConnector(address+"autoinstall_known_extensions=false&"+noAutomaticCheckpoints, func(conn driver.ExecerContext) error {
		_, err := conn.ExecContext(context.Background(), "SET TimeZone = 'UTC'", nil)
		return err
	})
	switch {
	case err == nil && address == inMemory:
		return &destination{db: sql.OpenDB(connector), path: path}, nil
	case err == nil:
		return checkStored(&destination{db: sql.OpenDB(connector), path: path, walLimit: defaultWALLimit})
	case strings.Contains(err.Error(), "Could not set lock"):
		return nil, fmt.Errorf("%s is in use, and DuckDB allows one process per file: stop the `tailrace run` or other program that holds it (%w)", path, err)
	case strings.Contains(err.Error(), "replaying WAL"), strings.Contains(err.Error(), "Corrupt database"):
		return nil, fmt.Errorf("%s is damaged (%w): move it and its .wal file away, and %s", path, err, schemaevo.RebuildAdvice)
	}
	return nil, fmt.Errorf("open %s: %w; TAILRACE_DUCKDB_PATH must name a DuckDB file, or a new one, in a folder that you can write to", path, err)
}

// checkStored refuses a data file, such as a CSV, which DuckDB opens as a database in memory.
func checkStored(d *destination) (destinations.Destination, error) {
	var stored sql.NullString // DuckDB resolves links, and keeps its log beside the real file
	err := d.db.QueryRow("SELECT path FROM duckdb_databases() WHERE database_name = current_database()").Scan(&stored)
	if err == nil && !stored.Valid {
		err = fmt.Errorf("%s is not a DuckDB database, so nothing would be stored: set TAILRACE_DUCKDB_PATH to one, or to a new file", d.path)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.walPath = stored.String + ".wal"
	return d, nil
}

func (d *destination) String() string { return "DuckDB file " + d.path }

func (d *destination) Close() error { return d.db.Close() }

// transaction runs work on one connection, which the appender and temporary tables need.
func (d *destination) transaction(ctx context.Context, work func(*sql.Conn) error) error {
	d.alone.RLock()
	defer d.alone.RUnlock()
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if _, err = conn.ExecContext(ctx, "BEGIN"); err == nil {
		err = work(conn)
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, "COMMIT")
	}
	if err != nil {
		// Discarding the connection rolls back, whatever state the failure left it in.
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	return classify(err)
}

func execAll(ctx context.Context, conn *sql.Conn, statements []string) error {
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func classify(err error) error {
	cause, ok := errors.AsType[*duckdbgo.Error](err)
	if !ok {
		return err
	}
	switch {
	case cause.Type == duckdbgo.ErrorTypeConstraint && !strings.Contains(cause.Msg, "key"):
		return fmt.Errorf("%w: %s", destinations.ErrRejected, cause.Msg)
	case cause.Type == duckdbgo.ErrorTypeConstraint, strings.Contains(cause.Msg, "constraint violation"):
		// DuckDB's own text would quote the value.
		return fmt.Errorf("%w: it violates a constraint of the table", destinations.ErrRejected)
	case cause.Type == duckdbgo.ErrorTypeConversion, cause.Type == duckdbgo.ErrorTypeOutOfRange:
		return fmt.Errorf("%w: a value does not convert to its column's type, such as an ENUM, a UUID or an unsigned integer", destinations.ErrRejected)
	case cause.Type == duckdbgo.ErrorTypeTransaction && strings.Contains(strings.ToLower(cause.Msg), "conflict"):
		return fmt.Errorf("%w: %w", destinations.ErrTransient, err)
	case strings.Contains(cause.Msg, "generated column"), strings.Contains(cause.Msg, "ALTER VIEW"):
		return fmt.Errorf("%w; a mirror must be a table, and the columns that the source sends must be plain ones", err)
	case cause.Type == duckdbgo.ErrorTypeCatalog, cause.Type == duckdbgo.ErrorTypeBinder:
		return fmt.Errorf("%w: %w", destinations.ErrTableChanged, err)
	}
	return err
}
