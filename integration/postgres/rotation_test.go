//go:build e2e

package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tailrace/destinations"
)

// requirePassword makes the server, which trusts everyone else, ask this role for its password.
func (a account) requirePassword(t *testing.T, password string) {
	exec(t, "ALTER ROLE %s PASSWORD '%s'", a, password)
	path := ask(t, "SELECT current_setting('hba_file')")
	rules, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, fmt.Appendf(nil, "host all %s 127.0.0.1/32 scram-sha-256\n%s", a, rules), 0o600))
	exec(t, "SELECT pg_reload_conf()")
	for range 100 {
		conn, err := pgx.Connect(t.Context(), fmt.Sprintf("postgres://%s:wrong@%s/postgres?sslmode=disable", a, server.Addr))
		if err != nil {
			return
		}
		must(t, conn.Close(t.Context()))
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatal("the server still asks for no password")
}

func TestPasswordIsRotatedOnTheServerFirst(t *testing.T) {
	a := newAccount(t)
	a.requirePassword(t, "first")
	path := filepath.Join(t.TempDir(), "url")
	writeURL := func(password, database string) {
		must(t, os.WriteFile(path, fmt.Appendf(nil, "postgres://%s:%s@%s/%s?sslmode=disable\n", a, password, server.Addr, database), 0o600))
	}
	writeURL("wrong", "postgres")
	dest := a.open(t, "TAILRACE_POSTGRES_URL=", "TAILRACE_POSTGRES_URL_FILE="+path)
	// describeAnew ends the pool's connections, and describes until it has had to log in.
	describeAnew := func() error {
		exec(t, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '%s'", a)
		_, _ = dest.Describe(t.Context(), "orders") // which may be the first to meet the dead connection
		_, err := dest.Describe(t.Context(), "orders")
		return err
	}
	wantError(t, describeAnew(), nil, "check the user and password") // it has never worked, so it is not waited for

	writeURL("first", "postgres")
	m := newMirror(t, dest, "orders", idAndNote...)
	must(t, m.apply(t.Context(), note(1, 1, "before")))

	exec(t, "ALTER ROLE %s PASSWORD 'second'", a)
	wantError(t, describeAnew(), destinations.ErrTransient, "rotated")
	writeURL("second", "template1")
	wantError(t, describeAnew(), destinations.ErrTransient, "needs a restart")
	writeURL("second", "postgres")
	must(t, describeAnew())

	for _, broken := range []string{"", "postgres://half:writ"} {
		must(t, os.WriteFile(path, []byte(broken), 0o600))
		must(t, describeAnew())
	}
	must(t, m.apply(t.Context(), note(2, 1, "after")))
	a.wantNotes(t, "orders", "1=after")
}
