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
	"sync/atomic"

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
	// database is the name that DuckDB gives the file in SQL.
	database string

	warehouse lifecycle.Warehouse
	// schemaLock is held while a schema is made.
	schemaLock sync.Mutex

	// annotations is replaced after any statement that may have outdated it.
	annotations atomic.Pointer[annotations]

	// transactionTurns is taken before checkpointLock. No holder calls its caller back or takes a second
	// turn, so it cannot deadlock. Read, Query and QueryReadOnly do call back, and take none.
	transactionTurns turns
	// mergeTurns keeps long merges from taking all of transactionTurns, which appends need too.
	mergeTurns turns

	// checkpointLock is shared by all other work, so that a checkpoint runs alone.
	checkpointLock sync.RWMutex
	walPath        string
	walLimit       int64

	// fileID is from when the file was opened, since its path may come to name another.
	fileID string
	// queryTurn is full while QueryReadOnly runs.
	queryTurn   turns
	queryLimits queryLimits
}

// Open opens the database file, creating it if it is missing. No other process can use the file
// until Close.
func Open(cfg config.DuckDB) (destinations.Destination, error) {
	return openAs(cfg, func(path string) string { return path + "?" })
}

const inMemory = "?"

// smallBlocks applies to a new file. Each table with rows takes a block at least, in the file and in memory, and
// DuckDB's default is four times this size. Clients before DuckDB 1.1 can open only the default.
const smallBlocks = "default_block_size=65536"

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
	options := strings.Join([]string{"autoinstall_known_extensions=false", noAutomaticCheckpoints, smallBlocks}, "&")
	connector, err := duckdbgo.NewConnector(address+options, func(conn driver.ExecerContext) error {
		_, err := conn.ExecContext(context.Background(), "SET TimeZone = 'UTC'", nil)
		return err
	})
	d := newDestination(path, cfg.Routing)
	switch {
	case err == nil:
		d.db = sql.OpenDB(connector)
		d.db.SetMaxIdleConns(cap(d.transactionTurns))
		if err := d.identify(address != inMemory); err != nil {
			return nil, errors.Join(err, d.Close())
		}
		return d, nil
	case strings.Contains(err.Error(), "Could not set lock"):
		return nil, &heldfile.LockedError{Path: path, FileID: d.fileID, Rules: d.Rules(), Cause: err}
	case strings.Contains(err.Error(), "replaying WAL"), strings.Contains(err.Error(), "Corrupt database"):
		return nil, fmt.Errorf("%s is damaged (%w): move it and its .wal file away, and %s", path, err, remedy.Rebuild)
	}
	return nil, fmt.Errorf("open %s: %w; TAILRACE_DUCKDB_PATH must name a DuckDB file, or a new one, in a folder that you can write to", path, err)
}

func newDestination(path string, routing config.Routing) *destination {
	d := &destination{
		path:             path,
		warehouse:        newWarehouse(routing),
		transactionTurns: make(turns, transactionsAtOnce()),
		mergeTurns:       make(turns, transactionsAtOnce()/2),
		walLimit:         defaultWALLimit,
		fileID:           fileID(path),
		queryTurn:        make(turns, 1),
		queryLimits:      defaultQueryLimits,
	}
	d.forgetAnnotations()
	return d
}

// identify asks DuckDB what it has opened. It refuses a data file, such as a CSV, which DuckDB opens as a database in memory.
func (d *destination) identify(mustBeStored bool) error {
	var stored sql.NullString // DuckDB resolves links, and keeps its write-ahead log beside the real file
	err := d.db.QueryRow("SELECT database_name, path FROM duckdb_databases() WHERE database_name = current_database()").Scan(&d.database, &stored)
	if err != nil || !mustBeStored {
		return err
	}
	if !stored.Valid {
		return fmt.Errorf("%s is not a DuckDB database, so nothing would be stored: set TAILRACE_DUCKDB_PATH to one, or to a new file", d.path)
	}
	d.walPath = stored.String + ".wal"
	return nil
}

func (d *destination) String() string { return "DuckDB file " + d.path }

func (d *destination) Close() error { return d.db.Close() }
