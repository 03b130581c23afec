package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"tailrace/destinations"
	"tailrace/internal/retry"
)

// SQLSTATEs.
const (
	readOnly          = "25006"
	lockTimedOut      = "55P03"
	statementTimedOut = "57014"
	hasDependents     = "2BP01"
	// notAsDescribed is our own.
	notAsDescribed = "TR001"
)

// Each entry is a SQLSTATE, or the two characters of a class of them.
var (
	// The connection, a conflict, resources, a time-out, a restart or a failover.
	transientStates = []string{"08", "40", "53", statementTimedOut, "57P01", "57P02", "57P03", "57P05", "25P03", "25P04", "55006", lockTimedOut, readOnly}
	// A table or a column is missing, is there already, or has another type.
	changedStates = []string{notAsDescribed, "42P01", "42703", "42P07", "42701", "42804"}
	// Two keys that the column's type makes one, a value, a constraint, or the size or depth of a row.
	dataStates = []string{"21", "22", "23", "54000", "54001"}
	// The server's own words in these name only objects. A trigger or a cast can put values in any other.
	quotableStates = slices.Concat(transientStates, changedStates, []string{"0A", "28", "2B", "3D", "3F", "42", "54", "55", "57", "58"})
)

// meanings replace messages that cannot be quoted.
var meanings = map[string]string{
	"21": "two keys are equal in the type of their column", "22": "a value does not fit its column's type",
	"22001": "a text is too long for its column", "22003": "a number is out of range", "22008": "a date or time is out of range",
	"23": "a constraint is violated", "23502": "a column that is NOT NULL has no value", "23505": "a unique constraint is violated",
	"P0": "a trigger or a function raised an error, which is in the server's log",
}

var remedies = map[string]string{
	"28":              "check the user and password in TAILRACE_POSTGRES_URL, and the server's pg_hba.conf",
	"3D":              "create the database, or correct TAILRACE_POSTGRES_URL",
	"3F":              "create the schema, or correct TAILRACE_POSTGRES_SCHEMA",
	"42501":           "grant the privileges in docs/postgres.md; `tailrace check` lists those that are missing",
	"428C9":           "the columns that the source sends must be plain ones, neither generated nor GENERATED ALWAYS AS IDENTITY",
	"53300":           "lower TAILRACE_POSTGRES_CONNECTIONS, or raise the server's limit",
	"54011":           "exclude some columns; dropped ones count too, until the table is rebuilt",
	hasDependents:     "drop those objects, and create them again afterwards",
	statementTimedOut: "if it needs longer, raise TAILRACE_POSTGRES_STATEMENT_TIMEOUT",
	lockTimedOut:      "pg_locks shows who holds the lock; TAILRACE_POSTGRES_LOCK_TIMEOUT sets the wait",
	readOnly:          "TAILRACE_POSTGRES_URL must lead to the primary",
}

func sqlState(err error) string {
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cause.Code
	}
	return ""
}

func among(states []string, code string) bool {
	return slices.ContainsFunc(states, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

func lookUp(texts map[string]string, code string) string {
	if text, found := texts[code]; found || len(code) < 2 {
		return text
	}
	return texts[code[:2]]
}

// classify gives an error its class, and a text without values.
func classify(ctx context.Context, err error) error {
	cause, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !fromServer && connectionFailed(err):
		return fmt.Errorf("%w: %w", destinations.ErrTransient, err)
	case !fromServer:
		return err
	case among(transientStates, cause.Code):
		return fmt.Errorf("%w: %s", destinations.ErrTransient, explain(cause))
	case among(changedStates, cause.Code):
		return fmt.Errorf("%w: %s", destinations.ErrTableChanged, explain(cause))
	}
	return errors.New(explain(cause))
}

// classifyWrite is classify for the one call in which a row can be at fault.
func classifyWrite(ctx context.Context, err error) error {
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && among(dataStates, cause.Code) {
		return fmt.Errorf("%w: %s", destinations.ErrRejected, explain(cause))
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && cause.Code == statementTimedOut && ctx.Err() == nil {
		return fmt.Errorf("%w: %s", retry.ErrTimedOut, explain(cause))
	}
	return classify(ctx, err)
}

func connectionFailed(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "remote error" {
		return false // a TLS alert, such as for a client certificate
	}
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc([]error{
		io.EOF, io.ErrUnexpectedEOF, pgconn.ErrConnClosed, pgconn.ErrReadOnlyConnection, pgconn.ErrStandbyConnection,
	}, func(lost error) bool { return errors.Is(err, lost) })
}

func explain(cause *pgconn.PgError) string {
	text := cause.Message
	if !among(quotableStates, cause.Code) {
		text = lookUp(meanings, cause.Code)
		if text == "" {
			text = "the server's log has the message, which may quote a value"
		}
		if cause.ColumnName != "" {
			text += fmt.Sprintf(", column %q", cause.ColumnName)
		}
		if cause.ConstraintName != "" {
			text += fmt.Sprintf(", constraint %q", cause.ConstraintName)
		}
	}
	if cause.Code == hasDependents && cause.Detail != "" { // it names them, one on each line
		text += ": " + strings.ReplaceAll(cause.Detail, "\n", ", ")
	}
	text += " (SQLSTATE " + cause.Code + ")"
	if remedy := lookUp(remedies, cause.Code); remedy != "" {
		text += "; " + remedy
	}
	return text
}
