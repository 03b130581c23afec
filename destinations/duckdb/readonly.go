//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"tailrace/destinations"
	"tailrace/internal/heldfile"
	"tailrace/typing"
)

// queryLimits bound one call of QueryReadOnly.
type queryLimits struct {
	time time.Duration
	// memory is by how many bytes the process and DuckDB's temporary files may grow.
	memory int64
	rows   int
}

var defaultQueryLimits = queryLimits{time: 20 * time.Second, memory: 1 << 30, rows: 100_000}

const memoryPoll = 20 * time.Millisecond

// closeOffFiles holds for the whole database until it is closed. It also covers what the user's own views and
// macros do, which the guard does not see. DuckDB keeps the use of its own files.
const closeOffFiles = "SET autoload_known_extensions = false; SET enable_external_access = false"

// fileID does not open the file, since closing it would release this process's lock. It is empty for a missing file.
func fileID(path string) string {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

// FileID implements heldfile.Holder.
func (d *destination) FileID() string { return d.fileID }

// QueryReadOnly implements heldfile.Holder. Statements take turns, so that the limits hold for all together.
func (d *destination) QueryReadOnly(ctx context.Context, statement string, out destinations.RowWriter) error {
	if err := d.queryTurn.take(ctx); err != nil {
		return fmt.Errorf("wait for other statements to finish: %w", err)
	}
	defer d.queryTurn.release()
	d.checkpointLock.RLock()
	defer d.checkpointLock.RUnlock()

	limits := d.queryLimits
	ctx, cancel := context.WithTimeoutCause(ctx, limits.time, refusef("it ran for more than %s; ask for less, or stop `tailrace run`", limits.time))
	defer cancel()
	ctx, interrupt := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer interrupt(nil)
	before, err := d.memoryInUse(ctx)
	if err != nil {
		return err
	}
	watching.Go(func() {
		if d.awaitMemoryAbove(ctx, before+limits.memory) {
			interrupt(refusef("it needed more than %d MiB of memory; ask for less, or stop `tailrace run`", limits.memory>>20))
		}
	})

	err = d.queryGuarded(ctx, statement, &rowCounter{RowWriter: out, limit: limits.rows})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (d *destination) queryGuarded(ctx context.Context, statement string, out *rowCounter) error {
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer discard(conn)
	if err := checkStatement(ctx, conn, statement); err != nil {
		return err
	}
	tx := d.transactionOn(conn)
	if err := tx.Exec(ctx, closeOffFiles, "BEGIN TRANSACTION READ ONLY"); err != nil {
		return err
	}
	wrapper, natives := exactSelect(ctx, conn, statement)
	// A failure there may have aborted the transaction, which would hide its cause.
	if err := tx.Exec(ctx, "ROLLBACK", "BEGIN TRANSACTION READ ONLY"); err != nil {
		return err
	}
	if wrapper != "" { // the driver holds the whole result
		wrapper += fmt.Sprint(" LIMIT ", out.limit+1)
	}
	if err := runQuery(ctx, conn, statement, wrapper, natives, out); err != nil {
		return fmt.Errorf("%w: %w", heldfile.ErrRefused, err)
	}
	return nil
}

// rowCounter fails at the first row beyond its limit.
type rowCounter struct {
	destinations.RowWriter
	count, limit int
}

func (c *rowCounter) Row(values []typing.Value) error {
	c.count++
	if c.count > c.limit {
		return fmt.Errorf("its answer has more than %d rows; add a LIMIT, or stop `tailrace run`", c.limit)
	}
	return c.RowWriter.Row(values)
}

// awaitMemoryAbove reports false if ctx ends first. DuckDB's own memory_limit is one for all connections, so a
// statement that reached it would make writes fail.
func (d *destination) awaitMemoryAbove(ctx context.Context, limit int64) bool {
	ticker := time.NewTicker(memoryPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		if used, err := d.memoryInUse(ctx); err == nil && used > limit {
			return true
		}
	}
}

// memoryInUse includes temporary files, and leaves out the cache of tables, which DuckDB gives up when it must.
func (d *destination) memoryInUse(ctx context.Context) (int64, error) {
	const query = `SELECT CAST(sum(memory_usage_bytes) AS BIGINT), CAST(sum(memory_usage_bytes) FILTER (tag = 'BASE_TABLE') AS BIGINT),
  CAST(sum(temporary_storage_bytes) AS BIGINT) FROM duckdb_memory()`
	var counted, cache, spilled sql.NullInt64
	if err := d.db.QueryRowContext(ctx, query).Scan(&counted, &cache, &spilled); err != nil {
		return 0, err
	}
	// DuckDB does not count all that it allocates, such as the strings of an expression.
	return max(counted.Int64, residentBytes()) - cache.Int64 + spilled.Int64, nil
}

// residentBytes is 0 where the system does not tell as Linux does.
func residentBytes() int64 {
	text, _ := os.ReadFile("/proc/self/statm")
	var size, resident int64
	_, _ = fmt.Sscan(string(text), &size, &resident)
	return resident * int64(os.Getpagesize())
}
