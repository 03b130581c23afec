package main

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/bigquery"
	"tailrace/destinations/duckdb"
	"tailrace/destinations/postgres"
	"tailrace/destinations/snowflake"
)

// settings loads the configuration, and reports all its errors at once, with those that check finds.
func (p process) settings(check func(config.Config) error) (config.Config, *zap.Logger, error) {
	cfg, warnings, err := config.Load(p.environ)
	log := newLogger(cfg, p.stderr)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	if check != nil {
		err = errors.Join(err, check(cfg))
	}
	if err != nil {
		return cfg, log, usageError{err}
	}
	return cfg, log, nil
}

func openDestination(ctx context.Context, cfg config.Config, log *zap.Logger) (destinations.Destination, error) {
	switch cfg.Destination {
	case "bigquery":
		return bigquery.Open(ctx, cfg.BigQuery, log)
	case "postgres":
		return postgres.Open(cfg.Postgres)
	case "snowflake":
		return snowflake.Open(ctx, cfg.Snowflake, log)
	}
	return duckdb.Open(cfg.DuckDB)
}

// openUnchanged opens the destination for a command that must change nothing. In PostgreSQL, opening,
// describing and reading never write.
func openUnchanged(ctx context.Context, cfg config.Config, log *zap.Logger) (destinations.Destination, error) {
	switch cfg.Destination {
	case "bigquery":
		return bigquery.OpenReadOnly(ctx, cfg.BigQuery, log)
	case "postgres":
		return postgres.Open(cfg.Postgres)
	case "snowflake":
		return snowflake.OpenReadOnly(ctx, cfg.Snowflake, log)
	}
	return duckdb.OpenReadOnly(cfg.DuckDB)
}

// withDestination opens the configured destination, calls use, and closes it.
func withDestination(ctx context.Context, cfg config.Config, log *zap.Logger, use func(destinations.Destination) error) error {
	dest, err := openDestination(ctx, cfg, log)
	if err != nil {
		return err
	}
	err = use(dest)
	return errors.Join(err, dest.Close())
}
