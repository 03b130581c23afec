package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// await repeats a command until its output has the given text.
func (s *site) await(want string, args ...string) {
	s.t.Helper()
	var stdout, stderr strings.Builder
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		stdout.Reset()
		stderr.Reset()
		execute(s.t.Context(), process{environ: s.environ, stdout: &stdout, stderr: &stderr}, args)
		if strings.Contains(stdout.String(), want) {
			return
		}
	}
	s.t.Fatalf("%q never printed %q, but %q and %q", args, want, stdout.String(), stderr.String())
}

func TestTableCommandsAndHangup(t *testing.T) {
	tableFile := filepath.Join(t.TempDir(), "tables.yaml")
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders")).with("ADMIN_TOKEN=sesame")
	s.must(nil, os.WriteFile(tableFile, []byte("tables: {orders: {tier: 1}}"), 0o600))
	s.insert("shop.public.orders", `"n":1`, `"n":2`)
	address, instance := s.with("TABLES_FILE=" + tableFile).startProcess()
	s = s.with("ADMIN_ADDR=" + address)
	s.await(`{"rows":2}`, "sql", "--json", "SELECT count(*) AS rows FROM orders")

	wantIn(t, s.run(0, "", "table", "pause", "Orders").stdout, `"orders" is paused`)
	s.with("ADMIN_TOKEN=").await("orders  paused", "table", "list")
	wantIn(t, s.run(0, "", "table", "resume", "orders").stdout, "is resumed")
	wantIn(t, s.run(1, "", "table", "pause", "order").stderr, "no such table")
	wantIn(t, s.run(1, "", "table", "merge", "orders").stderr, "is in merge mode")
	wantIn(t, s.with("ADMIN_TOKEN=guess").run(1, "", "table", "pause", "orders").stderr, "token is missing or wrong")

	wantIn(t, s.run(1, "", "table", "rebuild", "orders").stderr, "removes all rows", "Go on?", "nothing was changed")
	wantIn(t, s.run(1, "no\n", "table", "rebuild", "orders").stderr, "nothing was changed")
	s.expect("SELECT contains(record ->> 'id', '.') AS rebuilt FROM orders__tailrace", `{"rebuilt":false}`)
	wantIn(t, s.run(0, "Y\r\n", "table", "rebuild", "orders").stdout, "is being rebuilt")
	s.expect("SELECT contains(record ->> 'id', '.') AS rebuilt FROM orders__tailrace", `{"rebuilt":true}`)

	for _, contents := range []string{"tables: {orders: {tier: [}}", "tables: {orders: {tier: 2}}"} {
		s.must(nil, os.WriteFile(tableFile, []byte(contents), 0o600))
		s.must(nil, instance.Signal(syscall.SIGHUP))
		s.await(`"name":"orders"`, "table", "list", "--json")
	}
	s.await(`"tier":2`, "table", "list", "--json", "orders")
}

func TestTableUsageFaults(t *testing.T) {
	s := newShell(t, "TAILRACE_ADMIN_ADDR=off")
	for arguments, cause := range map[string]string{
		"table": "takes list", "table stop orders": "takes list", "table pause": "one table's name", "table pause a b": "one table's name",
		"table pause orders --dry-run": "only with prune", "table prune orders --yes": "only with rebuild", "table pause orders": "TOKEN is not set",
	} {
		wantIn(t, s.run(2, "", strings.Fields(arguments)...).stderr, cause)
	}
}
