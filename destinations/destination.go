// Package destinations defines what a warehouse must do, the batch that it takes, and the classes
// of its errors. Every implementation passes the suite in internal/conformance.
package destinations

import (
	"context"
	"errors"
	"time"

	"tailrace/cdc"
	"tailrace/internal/retry"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Destination is a warehouse. Calls for different tables may run at once; an instance makes one
// call at a time for each table, Read aside. Any call may be repeated after an unknown outcome.
type Destination interface {
	// String names the warehouse for messages, without secrets.
	String() string

	// Rules returns the warehouse's limits on columns.
	Rules() schemaevo.Rules

	// Describe reads the table as it is now. A missing table is not an error.
	// It comes before the first write for a newly assigned partition, and never in steady state.
	// It may finish a change that Evolve left half done, unless the destination was opened read-only.
	Describe(ctx context.Context, table string) (schemaevo.Table, error)

	// Evolve applies the plan and stores the table metadata of plan.To. The caller describes the
	// table again afterwards, so losing a race to another instance need not be an error.
	// A truncate that cannot be ordered against a stored row fails with cdc.ErrUnordered, and removes nothing.
	Evolve(ctx context.Context, plan schemaevo.Plan) error

	// Write applies each row that beats the stored state of its key, deleted keys included.
	// The rule is in docs/ordering.md. Writing a batch again changes nothing. An append-only table
	// takes only upserts, and applies those whose key is new. If the table's Revision has moved on, the
	// write fails with ErrTableChanged.
	Write(ctx context.Context, batch Batch) (Result, error)

	// Read visits the selected rows, soft-deleted ones included, until visit returns an error, which it
	// passes on. It holds only part of the result in memory, and may run beside any other call.
	// visit may keep the row. A table without an ID has no rows.
	Read(ctx context.Context, table schemaevo.Table, which Selection, visit func(StoredRow) error) error

	// ForgetDeletes removes the remembered deletes that were written before the given time.
	// It does nothing for a table that keeps none.
	ForgetDeletes(ctx context.Context, table schemaevo.Table, before time.Time) error

	// Query runs one statement of the user's.
	Query(ctx context.Context, statement string, out RowWriter) error

	Close() error
}

// Batch is one write: at most one row per key, with a value for each of Table.Columns that has
// been cast to that column's type. Key values are always set.
type Batch struct {
	Table schemaevo.Table
	Rows  []cdc.Row
	// Replay marks dead letters, which never beat a later offset of their own partition.
	Replay bool
	// Repair marks whole rows that correct a mirror. One applies, whatever its stamp, only if its key still has
	// the row that it Replaces. One that replaces none applies only if the key has no row and no later
	// remembered delete. A tombstone removes the row, even if deletes are soft.
	Repair bool
}

// Result is what a write did. One that fails still reports what it cost.
type Result struct {
	// Applied counts the rows that won. The others were stale.
	Applied int64
	// Incomplete counts the applied rows with an unchanged value for which nothing was stored.
	// It is 0 where finding out would cost another billed statement: in BigQuery and Snowflake.
	Incomplete int64
	// Requests and BytesBilled are what the write cost at a remote warehouse.
	Requests, BytesBilled int64
	// Pause is how long the table's next batch should fill, to stay within a quota or a budget.
	Pause time.Duration
}

// RowWriter receives the result of a query: Columns once, unless the statement has no result, and
// then each row. It must not keep the slices.
type RowWriter interface {
	Columns(names []string) error
	Row(values []typing.Value) error
}

// The classes of error that a Destination wraps around its own. Any other error stops the process.
var (
	// ErrTransient marks an error after which a retry may succeed.
	ErrTransient = retry.ErrTransient
	// ErrRejected marks a write that the warehouse refused for the data of some row, and would
	// refuse again. Its text must not quote values.
	ErrRejected = errors.New("the warehouse rejected the row")
	// ErrTableChanged marks a call that failed because the table is not as it was described.
	ErrTableChanged = errors.New("the table has changed")
)
