//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"os"
)

// DuckDB 1.5 lets transactions commit while it checkpoints, and a crash after that can leave a file
// that no longer opens. So its automatic checkpoints are put out of reach,
// and ours run alone.
const (
	noAutomaticCheckpoints = "checkpoint_threshold=1000TB"
	// defaultWALLimit is DuckDB's own threshold.
	defaultWALLimit = 16 << 20
)

// checkpointAbove moves the write-ahead log into the file if it is longer than limit.
func (d *destination) checkpointAbove(ctx context.Context, limit int64) error {
	due := func() bool {
		wal, err := os.Stat(d.walPath)
		return err == nil && wal.Size() > limit
	}
	if !due() {
		return nil
	}
	d.checkpointLock.Lock()
	defer d.checkpointLock.Unlock()
	if !due() {
		return nil
	}
	if _, err := d.db.ExecContext(context.WithoutCancel(ctx), "CHECKPOINT"); err != nil {
		return fmt.Errorf("checkpoint %s: %w", d.path, err)
	}
	return nil
}
