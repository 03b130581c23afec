// Package snowflake is the Snowflake destination. docs/snowflake.md explains its write path.
package snowflake

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/internal/readonly"
)

type destination struct {
	cfg     config.Snowflake
	log     *zap.Logger
	schema  namespace
	writers *writers
	// fresh logs in for each use, because only a new session is sure to see what others have
	// committed, and so that a user's statement cannot alter a writer's session.
	fresh *sql.DB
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
	login, err := newConnector(cfg)
	if err != nil {
		return nil, err
	}
	d := &destination{
		cfg: cfg, log: log, schema: namespace{resolve(cfg.Database), resolve(cfg.Schema)},
		writers: newWriters(login), fresh: sql.OpenDB(login),
	}
	d.fresh.SetMaxIdleConns(0)
	return d, nil
}

func (d *destination) String() string {
	return fmt.Sprintf("Snowflake schema %s.%s in account %s", d.schema.database, d.schema.name, strings.ToLower(d.cfg.Account))
}

func (d *destination) Close() error { return errors.Join(d.writers.close(), d.fresh.Close()) }
