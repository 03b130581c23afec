//go:build e2e

package integration

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"tailrace/integration/internal/stack"
)

// postgresDestination is an empty database, whose mirrors are in schema public.
type postgresDestination struct {
	destination
	// pool is on that database.
	pool   *pgxpool.Pool
	server *stack.Postgres
}

// newPostgresDestination starts a server of its own, so that a test may disturb it. It lasts until the test ends.
func newPostgresDestination(t *testing.T) postgresDestination {
	t.Helper()
	server, err := servers.StartPostgres(t.Context())
	must(t, err)
	t.Cleanup(server.Stop)
	return postgresDestination{pool: server.Pool, server: server, destination: destination{
		env:   []string{"TAILRACE_DESTINATION=postgres", fmt.Sprintf("TAILRACE_POSTGRES_URL=postgres://postgres@%s/postgres?sslmode=disable", server.Addr)},
		quote: doubleQuote,
	}}
}

// The chaos test kills this destination's writers far more often.
func TestPostgresIsMirroredIntoPostgres(t *testing.T) {
	boundedSize.run(t, func(t *testing.T) destination { return newPostgresDestination(t).destination })
}
