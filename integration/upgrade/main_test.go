//go:build e2e

// Package upgrade checks that today's binary takes up what each release stored. Run it with `make upgrade`.
package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tailrace/integration/internal/stack"
)

const (
	tools       = "../../.tools"
	todayBinary = "../../bin/tailrace"
)

func TestUpgradeFromEachRelease(t *testing.T) {
	servers, err := stack.New(tools)
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			servers.WriteLogTails(os.Stderr)
		}
		must(t, servers.Close())
	})
	kafka, err := servers.StartKafka(t.Context())
	must(t, err)
	t.Cleanup(kafka.Admin.Close)

	stories := []struct {
		name           string
		newDestination func(*testing.T, *stack.Stack) []string
		test           func(source *shop, release, today tailrace)
	}{
		{"duckdb", newDuckDB, testUpgrade},
		{"postgres", newPostgres, testUpgrade},
		{"numbers_duckdb", newDuckDB, testNumbers},
		{"numbers_postgres", newPostgres, testNumbers},
		{"stream_duckdb", newDuckDB, testStreamMode},
		{"stream_postgres", newPostgres, testStreamMode},
		// Only one process at a time can open a DuckDB file.
		{"stream_while_running", newPostgres, testSwitchUnderRelease},
	}
	for _, commit := range releases(t) {
		binary := filepath.Join(tools, "releases", commit, "tailrace")
		if _, err := os.Stat(binary); err != nil {
			t.Fatalf("release %s is not built; run `make upgrade`: %v", commit, err)
		}
		for _, story := range stories {
			name := commit[:7] + "_" + story.name
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				shop := newShop(t, kafka, name)
				release := newTailrace(t, servers, shop, binary, story.newDestination(t, servers))
				story.test(shop, release, release.withBinary(todayBinary))
			})
		}
	}
}

// releases returns the commit of each release.
func releases(t *testing.T) []string {
	list, err := os.ReadFile("../releases.txt")
	must(t, err)
	var commits []string
	for line := range strings.Lines(string(list)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			commits = append(commits, line)
		}
	}
	if len(commits) == 0 {
		t.Fatal("integration/releases.txt names no release")
	}
	return commits
}

// newDuckDB returns the settings of an empty DuckDB file.
func newDuckDB(t *testing.T, servers *stack.Stack) []string {
	dir, err := servers.Dir("duckdb")
	must(t, err)
	return []string{"TAILRACE_DESTINATION=duckdb", "TAILRACE_DUCKDB_PATH=" + filepath.Join(dir, "mirror.duckdb")}
}

// newPostgres returns the settings of an empty PostgreSQL database.
func newPostgres(t *testing.T, servers *stack.Stack) []string {
	server, err := servers.StartPostgres(t.Context())
	must(t, err)
	t.Cleanup(server.Stop)
	url := fmt.Sprintf("postgres://postgres@%s/postgres?sslmode=disable", server.Addr)
	return []string{"TAILRACE_DESTINATION=postgres", "TAILRACE_POSTGRES_URL=" + url}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
