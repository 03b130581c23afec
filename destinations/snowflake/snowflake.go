// Package snowflake is the Snowflake destination. docs/snowflake.md explains its write path.
package snowflake

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/internal/readonly"
	"tailrace/destinations/snowflake/internal/snowpipe"
)

// These stand in for the zeros of a Config that a program built itself.
const (
	defaultLongStatementTimeout = 6 * time.Hour
	defaultMaxWriters           = 16
)

type destination struct {
	cfg     config.Snowflake
	log     *zap.Logger
	schema  namespace
	login   connector
	writers *writers
	// writerSlots keeps statements from using up their time limit in the warehouse's queue.
	writerSlots *semaphore.Weighted
	// fresh logs in for each use, because only a new session is sure to see what others have
	// committed, and so that a user's statement cannot alter a writer's session.
	fresh *sql.DB
	// pipe is nil if streaming cannot use the way of logging in.
	pipe    *snowpipe.Client
	scripts scriptSupport
	// readOnly keeps Describe from finishing a rename.
	readOnly bool
}

// Open prepares the connection. The first call that needs a session logs in, so that the caller's
// retries cover that too.
func Open(_ context.Context, cfg config.Snowflake, log *zap.Logger) (destinations.Destination, error) {
	d, err := open(cfg, log)
	if err != nil {
		return nil, err
	}
	return d, nil
}

// OpenReadOnly opens a destination that changes nothing. Its Describe reports a half-done rename and
// does not finish it, and it refuses Evolve, Write, ForgetDeletes and Query.
func OpenReadOnly(_ context.Context, cfg config.Snowflake, log *zap.Logger) (destinations.Destination, error) {
	d, err := open(cfg, log)
	if err != nil {
		return nil, err
	}
	d.readOnly = true
	return readonly.Destination{Reader: d}, nil
}

func open(cfg config.Snowflake, log *zap.Logger) (*destination, error) {
	cfg.LongStatementTimeout = max(cmp.Or(cfg.LongStatementTimeout, defaultLongStatementTimeout), cfg.StatementTimeout)
	cfg.MaxWriters = cmp.Or(cfg.MaxWriters, defaultMaxWriters)
	login, err := newConnector(cfg)
	if err != nil {
		return nil, err
	}
	d := &destination{
		cfg: cfg, log: log, schema: newNamespace(resolve(cfg.Database), resolve(cfg.Schema), cfg.Routing),
		login: login, writers: newWriters(login), fresh: sql.OpenDB(login),
		writerSlots: semaphore.NewWeighted(int64(cfg.MaxWriters)),
	}
	d.fresh.SetMaxIdleConns(0)
	if d.CheckStreaming() == nil {
		d.pipe, err = snowpipe.New(cfg, login.key)
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return d, nil
}

func (d *destination) String() string {
	return fmt.Sprintf("Snowflake schema %s.%s in account %s", d.schema.Database, d.schema.Default, strings.ToLower(d.cfg.Account))
}

func (d *destination) Close() error {
	if d.pipe != nil {
		d.pipe.Close()
	}
	return errors.Join(d.writers.close(), d.fresh.Close())
}
