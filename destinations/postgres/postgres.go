// Package postgres keeps mirrors in PostgreSQL 15 or later.
//
// A write copies its rows to a temporary table, and then sends the rest of its transaction as one
// message: wait for the table's write lock, merge, commit. The writers of a table therefore never
// interleave, and one that is frozen or cut off cannot keep the lock.
package postgres

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tailrace/config"
	"tailrace/destinations"
)

const connectTimeout = 10 * time.Second

type destination struct {
	cfg    config.Postgres
	schema namespace
	name   string
	pool   *pgxpool.Pool

	// slow has the names of the tables whose last call was slow. Their calls need a place in slowSlots.
	slow      sync.Map
	slowSlots chan struct{}
	// mergeSlots keeps the merges of one tick from taking the connections that appends need.
	mergeSlots chan struct{}
}

// Open connects only when a call needs it, so a server that is unreachable is a transient error of that call.
func Open(cfg config.Postgres) (destinations.Destination, error) {
	settings, err := parseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	settings.BeforeConnect, err = followLogin(cfg.URL, settings.ConnConfig)
	if err != nil {
		return nil, err
	}
	conn := settings.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "tailrace"
	}
	settings.MaxConns = int32(cfg.Connections)
	settings.PingTimeout = conn.ConnectTimeout
	settings.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error { return setUp(ctx, conn, cfg) }
	pool, err := pgxpool.NewWithConfig(context.Background(), settings)
	if err != nil {
		return nil, fmt.Errorf("the pool_ parameters of TAILRACE_POSTGRES_URL: %w", err)
	}
	return &destination{
		cfg: cfg, schema: newNamespace(cfg), pool: pool,
		name:       fmt.Sprintf("PostgreSQL schema %s of %s/%s", cfg.Schema, net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port))), conn.Database),
		slowSlots:  make(chan struct{}, slowConnections(cfg.Connections)),
		mergeSlots: make(chan struct{}, max(cfg.Connections/4, 1)),
	}, nil
}

// slowConnections is how many the slow tables share. A quarter stay free for the other tables, but at most two:
// those hold a connection only briefly, while a slow table that waits for one loses up to a whole write.
func slowConnections(connections int) int {
	return max(connections*3/4, connections-2, 1)
}

// sessionSettings override what a role or a database may have set. Without row_security, a policy
// that would hide a stored row is an error. Offsets are committed on the word of COMMIT, so it must wait for the disk.
func sessionSettings(cfg config.Postgres) string {
	return fmt.Sprintf(`SET client_encoding = 'UTF8';
SET client_min_messages = error;
SET TimeZone = 'UTC';
SET extra_float_digits = 3;
SET default_transaction_isolation = 'read committed';
SET row_security = off;
SET jit = off;
SET lock_timeout = %d;
SET statement_timeout = %d;
SET idle_in_transaction_session_timeout = %d;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`,
		cfg.LockTimeout.Milliseconds(), cfg.StatementTimeout.Milliseconds(), cfg.IdleTimeout.Milliseconds())
}

func setUp(ctx context.Context, conn *pgx.Conn, cfg config.Postgres) error {
	cfg.URL.NoteAccepted()
	server := conn.PgConn()
	if err := checkServer(server.ParameterStatus("server_version"), server.ParameterStatus("server_encoding")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return server.Exec(ctx, sessionSettings(cfg)).Close()
}

func checkServer(version, encoding string) error {
	var major int
	if _, err := fmt.Sscanf(version, "%d", &major); err != nil || major < 15 {
		return fmt.Errorf("the server is PostgreSQL %q, and Tailrace needs MERGE: upgrade to 15 or later", version)
	}
	if encoding != "UTF8" {
		return fmt.Errorf("the database's encoding is %q: use one that was created with ENCODING 'UTF8'", encoding)
	}
	return nil
}

func (d *destination) String() string { return d.name }

func (d *destination) Close() error {
	d.pool.Close()
	return nil
}
