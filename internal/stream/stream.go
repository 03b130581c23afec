// Package stream is what a destination must do for stream mode, which docs/write-modes.md explains:
// append changes at once, show them in a live view, and merge them on a schedule.
package stream

import (
	"context"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/schemaevo"
)

// Streamer is a Destination that has stream mode. Any call may be repeated after an unknown outcome.
//
// Its Evolve makes the changes table before it stores the metadata of a plan that StartsStreaming.
// Its Read, and its rowoffsets.Aggregator, see the waiting changes of a table that is Streamed.
// Append, Describe, Read and RefreshView may run while the table is being merged, and do not wait for that.
type Streamer interface {
	// Append adds the changes to the changes table. When it returns they are durable, and in the live view.
	// A key's changes become visible in the order given.
	//
	// It need not notice that the description is out of date, since the fold copes with that.
	// It fails with destinations.ErrRejected if it cannot take some change, or cannot tell whether a
	// merge could. The caller then merges and uses Write, which finds the row.
	Append(ctx context.Context, batch Batch) (destinations.Result, error)

	// Merge applies all waiting changes to the table, and removes exactly those from the changes table.
	// Once it has succeeded, none of them is left there.
	//
	// Unless tick is zero, the merge is a scheduled one. It does nothing unless some change has waited
	// since before the tick, so one instance of several does the work. A budget may put it off too.
	//
	// It fails with destinations.ErrTableChanged if the table has columns that the description lacks,
	// whose values would be lost. It does nothing for a FormerlyStreamed table that has no changes table.
	Merge(ctx context.Context, table schemaevo.Table, tick time.Time) (MergeResult, error)

	// RefreshView makes the live view fit the table as it is now. It is cheap if there is nothing to do.
	// It makes the missing view of a Streamed table, and fails if the changes table is gone.
	// For a FormerlyStreamed table it only updates a view that exists.
	RefreshView(ctx context.Context, table schemaevo.Table) error
}

// Checker is a destination whose stream mode works only with some settings.
type Checker interface {
	// CheckStreaming fails, with the remedy, if the settings rule stream mode out. It makes no request.
	CheckStreaming() error
}

// Check returns the error of a destination that is a Checker, and nil for any other.
func Check(destination any) error {
	if checker, ok := destination.(Checker); ok {
		return checker.CheckStreaming()
	}
	return nil
}

// Batch is one append.
type Batch struct {
	Table schemaevo.Table
	// Changes are not folded. Those of one partition are in offset order, and all came through Kafka.
	Changes []Change
}

// Change is an event that has been cast to its table's columns.
type Change struct {
	// Topic tells apart the partitions of the same number that feed a shared table.
	Topic string
	cdc.Change
}

// MergeResult is what a Merge did. One that fails still reports what it cost.
type MergeResult struct {
	// Merged counts the changes that left the changes table. It is 0 if the merge did nothing.
	Merged int64
	// OldestWaiting is when the oldest change that the merge left alone was appended, or zero if it saw none.
	OldestWaiting time.Time
	// OldestContested is set if another instance merged at the same time, so that OldestWaiting is only a guess.
	// It is when the oldest change was appended that waited before both began.
	OldestContested time.Time
	// Requests and BytesBilled are what the merge cost at a remote warehouse.
	Requests, BytesBilled int64
	// Pause is how long the next scheduled merge must wait, to stay within a budget.
	Pause time.Duration
}
