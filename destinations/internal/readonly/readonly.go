// Package readonly guards a destination that was opened only to be looked at.
package readonly

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tailrace/destinations"
	"tailrace/internal/compute"
	"tailrace/internal/rowoffsets"
	"tailrace/internal/stream"
	"tailrace/internal/tablesize"
	"tailrace/schemaevo"
)

var errReadOnly = errors.New("the destination was opened read-only")

// HalfRenamed is what a read-only Describe returns where another would finish the rename.
func HalfRenamed(table string) error {
	return fmt.Errorf("a column of table %q is half renamed: let `tailrace run` finish that", table)
}

// Reader is the part of a destination that changes nothing.
type Reader interface {
	destinations.Prober
	rowoffsets.Aggregator
	String() string
	Rules() schemaevo.Rules
	Describe(ctx context.Context, table string) (schemaevo.Table, error)
	Read(ctx context.Context, table schemaevo.Table, which destinations.Selection, visit func(destinations.StoredRow) error) error
	Close() error
}

// Destination refuses every call that could change the warehouse.
type Destination struct{ Reader }

// TableSize fails with errors.ErrUnsupported unless the Reader knows sizes.
func (d Destination) TableSize(ctx context.Context, table string) (tablesize.Size, error) {
	sizer, ok := d.Reader.(tablesize.Sizer)
	if !ok {
		return tablesize.Size{}, errors.ErrUnsupported
	}
	return sizer.TableSize(ctx, table)
}

// CheckStreaming implements stream.Checker.
func (d Destination) CheckStreaming() error { return stream.Check(d.Reader) }

// DescribeWarehouse fails with errors.ErrUnsupported unless the Reader has a warehouse.
func (d Destination) DescribeWarehouse(ctx context.Context) (compute.Warehouse, error) {
	describer, ok := d.Reader.(compute.Describer)
	if !ok {
		return compute.Warehouse{}, errors.ErrUnsupported
	}
	return describer.DescribeWarehouse(ctx)
}

// Evolve is refused.
func (Destination) Evolve(context.Context, schemaevo.Plan) error { return errReadOnly }

// Write is refused.
func (Destination) Write(context.Context, destinations.Batch) (destinations.Result, error) {
	return destinations.Result{}, errReadOnly
}

// ForgetDeletes is refused.
func (Destination) ForgetDeletes(context.Context, schemaevo.Table, time.Time) error {
	return errReadOnly
}

// Query is refused, since the statement could be any.
func (Destination) Query(context.Context, string, destinations.RowWriter) error { return errReadOnly }

// Append is refused. It and the next two make this a stream.Streamer, so that a streamed table can be checked.
func (Destination) Append(context.Context, stream.Batch) (destinations.Result, error) {
	return destinations.Result{}, errReadOnly
}

// Merge is refused.
func (Destination) Merge(context.Context, schemaevo.Table, time.Time) (stream.MergeResult, error) {
	return stream.MergeResult{}, errReadOnly
}

// RefreshView is refused.
func (Destination) RefreshView(context.Context, schemaevo.Table) error { return errReadOnly }

var _ stream.Streamer = Destination{}
