package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"tailrace/config"
	"tailrace/internal/lastgood"
	"tailrace/internal/retry"
)

// loginStates is the class of SQLSTATEs of a refused login.
var loginStates = []string{"28"}

func parseURL(url config.Secret) (*pgxpool.Config, error) {
	settings, err := pgxpool.ParseConfig(url.Reveal())
	if err != nil { // which quotes the address
		return nil, errors.New("TAILRACE_POSTGRES_URL cannot be used: check its port, its percent-encoding, " +
			"the values of its parameters, and that the certificate files that it names can be read")
	}
	return settings, nil
}

// followLogin returns the hook that gives each new connection the user, the password and the certificates that the URL has by then.
// It passes over a URL for another database, since the pool would then spread one table's rows over two.
func followLogin(url config.Secret, first *pgx.ConnConfig) (func(context.Context, *pgx.ConnConfig) error, error) {
	current, err := lastgood.Follow(func() (*pgx.ConnConfig, error) {
		settings, err := parseURL(url)
		if err != nil {
			return nil, err
		}
		if !slices.Equal(databasesOf(settings.ConnConfig), databasesOf(first)) {
			return nil, errors.New("TAILRACE_POSTGRES_URL now names another database: start Tailrace again")
		}
		return settings.ConnConfig, nil
	})
	return func(_ context.Context, next *pgx.ConnConfig) error {
		login := current().Copy()
		next.User = login.User
		next.Password = login.Password
		next.TLSConfig = login.TLSConfig
		next.Fallbacks = login.Fallbacks
		return nil
	}, err
}

// databasesOf lists each place that the settings may connect to.
func databasesOf(settings *pgx.ConnConfig) []string {
	database := cmp.Or(settings.Database, settings.User)
	places := []string{fmt.Sprintf("%s:%d/%s", settings.Host, settings.Port, database)}
	for _, fallback := range settings.Fallbacks {
		places = append(places, fmt.Sprintf("%s:%d/%s", fallback.Host, fallback.Port, database))
	}
	return slices.Compact(places) // sslmode=prefer lists each host twice
}

// acquire takes a connection from the pool, which may have to log in.
func (d *destination) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	conn, err := d.pool.Acquire(ctx)
	cause, fromServer := errors.AsType[*pgconn.PgError](err)
	loginRefused := fromServer && among(loginStates, cause.Code)
	if loginRefused && d.cfg.URL.MayBeRotating() {
		return nil, fmt.Errorf("%w: %s; a URL with another host, port or database needs a restart", retry.ErrRotation, explain(cause))
	}
	return conn, err
}
