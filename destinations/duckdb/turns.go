//go:build cgo

package duckdb

import (
	"context"
	"runtime"
)

// turns bounds how many calls run at once. Each takes a connection, a thread and DuckDB's working memory,
// so thousands of tables cannot all have theirs.
type turns chan struct{}

// transactionsAtOnce leaves room beyond the cores for transactions that wait for the disk.
func transactionsAtOnce() int { return max(4, runtime.GOMAXPROCS(0)) }

// take waits for a turn, which the caller must release.
func (t turns) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t turns) release() { <-t }
