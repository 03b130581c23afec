package main

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"tailrace/internal/retry"
)

const (
	// leastBesideBuffer is for all that the buffer does not count. It has room for tablesIncluded tables.
	leastBesideBuffer = 64 << 20
	tablesIncluded    = 500
	// bytesPerTable covers the schemas, descriptions and goroutine of a table of about 20 columns.
	bytesPerTable = 256 << 10
)

// memoryLimit is a little above what the process needs. Without a limit, the garbage collector would let the heap
// grow to twice that. With a limit below the need, the collector would never stop running.
func memoryLimit(bufferBytes int64, tables int) int64 {
	furtherTables := int64(max(tables-tablesIncluded, 0))
	return bufferBytes + max(bufferBytes/4, leastBesideBuffer) + furtherTables*bytesPerTable
}

// limitMemory keeps Go's soft memory limit in step with the number of tables, until ctx ends.
// A GOMEMLIMIT that the user set is left alone.
func (p process) limitMemory(ctx context.Context, bufferBytes int64, countTables func() int) {
	userSetLimit := slices.ContainsFunc(p.environ, func(pair string) bool { return strings.HasPrefix(pair, "GOMEMLIMIT=") })
	if userSetLimit {
		return
	}
	for ctx.Err() == nil {
		debug.SetMemoryLimit(memoryLimit(bufferBytes, countTables()))
		_ = retry.Sleep(ctx, time.Second) // its error is that of ctx
	}
}
