package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// slowAfter is how long a table may keep a connection before it counts as slow.
const slowAfter = time.Second

// session is a connection, for the length of one call.
type session struct {
	*pgx.Conn
	lockTimeout time.Duration
}

func (s session) begin() string {
	return fmt.Sprintf("BEGIN;\nSET LOCAL lock_timeout = %d", s.lockTimeout.Milliseconds())
}

// Exec sends the statements as one message, which the server finishes whatever becomes of the client.
func (s session) Exec(ctx context.Context, statements ...string) error {
	return s.PgConn().Exec(ctx, strings.Join(statements, ";\n")).Close()
}

func (s session) HasRows(ctx context.Context, query string) (found bool, err error) {
	err = s.QueryRow(ctx, "SELECT EXISTS ("+query+")", pgx.QueryExecModeExec).Scan(&found)
	return found, err
}

// withSession lends a connection, and rolls back whatever work leaves open. The error is not classified.
func (d *destination) withSession(ctx context.Context, lockTimeout time.Duration, work func(session) error) error {
	conn, err := d.acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	s := session{conn.Conn(), lockTimeout}
	err = work(s)
	switch {
	case sqlState(err) == readOnly: // after a failover, only new connections find the new primary
		d.pool.Reset()
	case !s.IsClosed() && s.PgConn().TxStatus() != 'I':
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		_ = s.Exec(ctx, "ROLLBACK") // failing that, the pool discards the connection
	}
	return err
}

// onTable is withSession for work that may have to wait for a table, and that can be repeated. Slow tables
// share part of the pool, and the others wait only briefly for a lock, so some connections keep moving.
func (d *destination) onTable(ctx context.Context, table string, work func(context.Context, session) error) error {
	attempt := func(lockTimeout time.Duration) error {
		return d.withSession(ctx, lockTimeout, func(s session) error {
			// The server's time-outs come first, unless it has stopped answering.
			ctx, cancel := context.WithTimeout(ctx, d.cfg.LockTimeout+2*d.cfg.StatementTimeout)
			defer cancel()
			started := time.Now()
			err := work(ctx, s)
			if time.Since(started) >= slowAfter {
				d.slow.Store(table, true)
			} else {
				d.slow.Delete(table)
			}
			return err
		})
	}
	if _, slow := d.slow.Load(table); !slow {
		err := attempt(min(slowAfter, d.cfg.LockTimeout))
		mayWaitLonger := sqlState(err) == lockTimedOut && d.cfg.LockTimeout > slowAfter
		if !mayWaitLonger {
			return err
		}
	}
	select {
	case d.slowSlots <- struct{}{}:
		defer func() { <-d.slowSlots }()
		return attempt(d.cfg.LockTimeout)
	case <-ctx.Done():
		return ctx.Err()
	}
}
