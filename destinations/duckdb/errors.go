//go:build cgo

package duckdb

import (
	"errors"
	"fmt"
	"strings"

	duckdbgo "github.com/duckdb/duckdb-go/v2"

	"tailrace/destinations"
)

// classify gives an error its class, and a text without values.
func classify(err error) error {
	cause, ok := errors.AsType[*duckdbgo.Error](err)
	if !ok {
		return err
	}
	switch {
	case cause.Type == duckdbgo.ErrorTypeConstraint && !strings.Contains(cause.Msg, "key"):
		return fmt.Errorf("%w: %s", destinations.ErrRejected, cause.Msg)
	case cause.Type == duckdbgo.ErrorTypeConstraint, strings.Contains(cause.Msg, "constraint violation"):
		// DuckDB's own text would quote the value.
		return fmt.Errorf("%w: it violates a constraint of the table", destinations.ErrRejected)
	case cause.Type == duckdbgo.ErrorTypeConversion, cause.Type == duckdbgo.ErrorTypeOutOfRange:
		return fmt.Errorf("%w: a value does not convert to its column's type, such as an ENUM, a UUID or an unsigned integer", destinations.ErrRejected)
	case cause.Type == duckdbgo.ErrorTypeTransaction && strings.Contains(strings.ToLower(cause.Msg), "conflict"):
		return fmt.Errorf("%w: %w", destinations.ErrTransient, err)
	case strings.Contains(cause.Msg, "generated column"), strings.Contains(cause.Msg, "ALTER VIEW"):
		return fmt.Errorf("%w; a mirror must be a table, and the columns that the source sends must be plain ones", err)
	case cause.Type == duckdbgo.ErrorTypeCatalog, cause.Type == duckdbgo.ErrorTypeBinder:
		return fmt.Errorf("%w: %w", destinations.ErrTableChanged, err)
	}
	return err
}
