// Package heldfile is for a destination whose file only one process can have open. Other processes then
// reach it through the instance that holds it.
package heldfile

import (
	"context"
	"errors"
	"fmt"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

// ErrRefused marks a statement that QueryReadOnly did not answer for what it is, or for what it needs.
var ErrRefused = errors.New("the running instance refused the statement")

// Holder is a Destination that holds such a file.
type Holder interface {
	// FileID tells the open file from any other on the machine, whatever their paths.
	FileID() string

	// QueryReadOnly is Query for one statement that can only read tables. It is bounded in time, memory and
	// rows, and may run beside any other call. Checkpoints wait for it, so out must not block.
	QueryReadOnly(ctx context.Context, statement string, out destinations.RowWriter) error
}

// LockedError is the failure to open a file that another process holds.
type LockedError struct {
	Path string
	// FileID is what the Holder of the file gives.
	FileID string
	// Rules are those of the destination, which do not depend on the file.
	Rules schemaevo.Rules
	// Cause names the process, if the system can.
	Cause error
}

func (e *LockedError) Error() string {
	return fmt.Sprintf("%s is in use, and DuckDB allows one process per file: stop the `tailrace run` or other program that holds it (%v)", e.Path, e.Cause)
}

func (e *LockedError) Unwrap() error { return e.Cause }
