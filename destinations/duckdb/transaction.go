//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"tailrace/destinations/internal/lifecycle"
)

// transaction stays on one connection, which the appender and temporary tables need.
// It implements lifecycle.Transaction.
type transaction struct {
	*sql.Conn
	warehouse   lifecycle.Warehouse
	database    string
	annotations *annotations
	// changedViews is not committed yet.
	changedViews viewComments
}

// transactionOn must precede BEGIN, so that the annotations are never listed from a snapshot that is older than they are.
func (d *destination) transactionOn(conn *sql.Conn) transaction {
	return transaction{
		Conn:         conn,
		warehouse:    d.warehouse,
		database:     d.database,
		annotations:  d.annotations.Load(),
		changedViews: viewComments{},
	}
}

// inTransaction commits if work succeeds, and classifies the error if not.
func (d *destination) inTransaction(ctx context.Context, work func(transaction) error) error {
	if err := d.transactionTurns.take(ctx); err != nil {
		return err
	}
	defer d.transactionTurns.release()
	d.checkpointLock.RLock()
	defer d.checkpointLock.RUnlock()
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	tx := d.transactionOn(conn)
	if err := tx.run(ctx, work); err != nil {
		discard(conn)
		if len(tx.changedViews) > 0 { // a COMMIT that was cancelled may have taken effect
			d.forgetAnnotations()
		}
		return classify(err)
	}
	// These may be newer annotations than the transaction's own, and yet have been listed before its commit.
	d.annotations.Load().noteViews(tx.changedViews)
	return nil
}

func (tx transaction) run(ctx context.Context, work func(transaction) error) error {
	if err := tx.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Exec(ctx, "COMMIT")
}

// discard keeps a connection out of the pool. That rolls back, whatever state a failure left it in,
// and drops its temporary tables.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

func (tx transaction) Exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (tx transaction) HasRows(ctx context.Context, query string) (found bool, err error) {
	err = tx.QueryRowContext(ctx, "SELECT EXISTS ("+query+")").Scan(&found)
	return found, err
}
