// Package lifecycle describes, creates, adopts and alters tables in a warehouse whose DDL is
// transactional: DuckDB or PostgreSQL. The steps and their order are here. A warehouse supplies its
// statements, as a Warehouse, and runs them in a Transaction.
package lifecycle

import (
	"context"
	"time"

	"tailrace/destinations/internal/mergesql"
	"tailrace/destinations/internal/routing"
	"tailrace/schemaevo"
)

// Warehouse has the statements that differ between warehouses, for the tables of one destination.
// Its functions take tables' names quoted and qualified.
type Warehouse struct {
	Dialect *mergesql.Dialect
	Schema  routing.Schemas

	// SameColumn reports whether two names mean one column.
	SameColumn func(a, b string) bool
	// PositionCollation follows the type of _cdc_position, where text does not sort by its bytes anyway.
	PositionCollation string
	// PrimaryKeys says that a new table declares its key.
	PrimaryKeys bool

	// AddColumns adds those of the defined columns that the table lacks.
	AddColumns func(table string, definitions []string) []string
	// AdoptBookkeeping follows AddColumns for a user's table, which may have had bookkeeping columns already.
	AdoptBookkeeping func(mirror string) string
	// AlterType changes a column's type, and converts its values.
	AlterType func(table string, from, to schemaevo.Column) string
	// FollowKey is what a user who has altered the type of a key column must run on the table of
	// remembered deletes.
	FollowKey func(deletes string, from, to schemaevo.Column) string
	// FindFaultyKeys finds a row if a key is missing or repeated. The key's columns are quoted.
	FindFaultyKeys func(mirror string, key []string) string

	// CreateMetadata makes the side table for the table metadata, unless it exists.
	CreateMetadata func(metadata string) string
	// FinishChanges follows the creation of a changes table.
	FinishChanges func(changes string) []string
	// TakeChanges moves the waiting changes to Taken, a temporary table.
	TakeChanges func(changes string) []string
	Taken       string
	// MayRefuse reports whether the warehouse may refuse a value that has been cast and checked for the column.
	MayRefuse func(schemaevo.Column) bool
}

// Transaction is an open transaction, in which no other instance changes the table. Its methods take
// tables' names as Tailrace knows them.
type Transaction interface {
	// Exec runs the statements in order.
	Exec(ctx context.Context, statements ...string) error
	// HasRows reports whether the query finds a row.
	HasRows(ctx context.Context, query string) (bool, error)

	// Catalog lists the columns of a mirror or, with a suffix, of one of its side tables.
	Catalog(ctx context.Context, table, suffix string) (columns []schemaevo.Column, exists bool, err error)
	// HasTable reports whether the place has a table with the suffix.
	HasTable(ctx context.Context, place routing.Place, suffix string) (bool, error)
	// MarkedColumnComment returns the comment of routing.MarkedColumn, or "" if the mirror, that column
	// or its comment does not exist.
	MarkedColumnComment(ctx context.Context, mirror routing.Place) (string, error)
	// ReadMetadata reads the table metadata from its side table, which exists and has the given
	// columns. It returns "" if the side table is empty.
	ReadMetadata(ctx context.Context, table string, columns []schemaevo.Column) (string, error)

	// InspectKey refuses to adopt a table if a collation makes different keys equal. It returns any
	// statements that finish the adoption, which run once the keys are known to be unique.
	InspectKey(ctx context.Context, table schemaevo.Table) (finish []string, err error)
	// FitsDouble reports whether a double holds each of an integer column's values exactly. The answer
	// stays true until the transaction ends.
	FitsDouble(ctx context.Context, table string, c schemaevo.Column) (bool, error)
	// Backfill gives a new column its value in the stored rows.
	Backfill(ctx context.Context, table string, fill schemaevo.Fill) error
	// StoreMetadata stores the table metadata of plan.To. It is the last step, so it may commit.
	StoreMetadata(ctx context.Context, plan schemaevo.Plan, metadata string) error

	// CountChanges counts the rows of a changes table, whose name is quoted, and finds the earliest append.
	CountChanges(ctx context.Context, changes string) (count int64, oldest time.Time, err error)
	// ApplyFold writes the fold's rows to the mirror and its remembered deletes.
	ApplyFold(ctx context.Context, fold mergesql.Fold) error
	// HoldAppends makes appends wait until the transaction ends, and HoldReaders the live view's readers.
	HoldAppends(ctx context.Context, table string) error
	HoldReaders(ctx context.Context, table string) error
	// FindView looks for anything that has the name of the table's view with that suffix.
	FindView(ctx context.Context, table, suffix string) (FoundView, error)
	// ReplaceView creates or replaces a view. The new one may rename the old one's columns and add more at the end.
	// The caller then stores its comment.
	ReplaceView(ctx context.Context, view View) error
	// DropView drops the table's view with that suffix, and returns the statements that give a new one its grants.
	DropView(ctx context.Context, table, suffix string) (regrants []string, err error)
}

// Tables returns the names of a mirror and its side tables.
func (w Warehouse) Tables(table string) mergesql.Tables { return w.Dialect.Tables(w.Schema, table) }
