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
	"tailrace/destinations/internal/lifecycle"
	"tailrace/internal/heldfile"
	"tailrace/internal/remedy"
)

type destination struct {
	db   *sql.DB
	path string

	warehouse lifecycle.Warehouse
	// schemaLock is held while a schema is made.
	schemaLock sync.Mutex

	// checkpointLock is shared by all other work, so that a checkpoint runs alone.
	checkpointLock sync.RWMutex
	walPath        string
	walLimit       int64

	// fileID is from when the file was opened, since its path may come to name another.
	fileID string
	// queryTurn is full while QueryReadOnly runs.
	queryTurn   chan struct{}
	queryLimits queryLimits
}

// Open opens the database file, creating it if it is missing. No other process can use the file
// until Close.
func Open(cfg config.DuckDB) (destinations.Destination, error) {
	return openAs(cfg, func(path string) string { return path + "?" })
}

const inMemory = "?"

// openAs opens the address that addressOf gives for the file's path. It must end where an option can follow.
func openAs(cfg config.DuckDB, addressOf func(path string) string) (destinations.Destination, error) {
	// An absolute path also keeps the driver from reading ":memory:" or "md:" as anything but a file.
	path, err := filepath.Abs(cfg.Path)
	if err != nil {
		return nil, fmt.Errorf("resolve TAILRACE_DUCKDB_PATH: %w", err)
	}
	if strings.ContainsAny(path, "?#%") {
		return nil, fmt.Errorf("the DuckDB driver cannot open %q: choose a TAILRACE_DUCKDB_PATH without ?, # or %%", path)
	}
	address := addressOf(path)
	connector, err := duckdbgo.NewConnector(address+"autoinstall_known_extensions=false&"+noAutomaticCheckpoints, func(conn driver.ExecerContext) error {
		_, err := conn.ExecContext(context.Background(), "SET TimeZone = 'UTC'", nil)
		return err
	})
	d := &destination{path: path, walLimit: defaultWALLimit, fileID: fileID(path), queryTurn: make(chan struct{}, 1), queryLimits: defaultQueryLimits}
	d.warehouse = newWarehouse(cfg.Routing)
	if err == nil {
		d.db = sql.OpenDB(connector)
	}
	switch {
	case err == nil && address == inMemory:
		return d, nil
	case err == nil:
		return checkStored(d)
	case strings.Contains(err.Error(), "Could not set lock"):
		return nil, &heldfile.LockedError{Path: path, FileID: d.fileID, Rules: d.Rules(), Cause: err}
	case strings.Contains(err.Error(), "replaying WAL"), strings.Contains(err.Error(), "Corrupt database"):
		return nil, fmt.Errorf("%s is damaged (%w): move it and its .wal file away, and %s", path, err, remedy.Rebuild)
	}
	return nil, fmt.Errorf("open %s: %w; TAILRACE_DUCKDB_PATH must name a DuckDB file, or a new one, in a folder that you can write to", path, err)
}

// checkStored refuses a data file, such as a CSV, which DuckDB opens as a database in memory.
func checkStored(d *destination) (destinations.Destination, error) {
	var stored sql.NullString // DuckDB resolves links, and keeps its write-ahead log beside the real file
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
