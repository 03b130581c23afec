//go:build e2e

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tailrace/integration/internal/stack"
)

// recipeFile is a block of the manual whose first line is a comment with a file's name.
var recipeFile = regexp.MustCompile("(?s)```\\w+\n(?:#|--) ([\\w/]+\\.\\w+)\n(.*?)```")

// dbtRecipe runs the recipe of docs/analysts.md on a source where nothing but the heartbeat follows the last order.
func dbtRecipe(t *testing.T, s *sources) scenario {
	// In a database of its own, the heartbeat's writes reach no other scenario's connector.
	s.inPostgres(t, "CREATE DATABASE quiet")
	source, err := pgxpool.New(t.Context(), fmt.Sprintf("postgres://postgres@%s/quiet?sslmode=disable", s.postgres.Addr))
	must(t, err)
	t.Cleanup(source.Close)
	execute(t, source, `
		CREATE TABLE orders (id integer PRIMARY KEY, customer text);
		CREATE TABLE order_lines (id integer PRIMARY KEY, order_id integer, cents integer);
		CREATE TABLE heartbeat (id integer PRIMARY KEY, at timestamptz);
		INSERT INTO heartbeat VALUES (1, now());
		INSERT INTO orders VALUES (1, 'first');
		INSERT INTO order_lines VALUES (1, 1, 100), (2, 1, 50)`)
	prefix := s.add(stack.PostgresConnector(s.postgres, uniqueName("quiet"), "public", 2), "public", map[string]string{
		"database.dbname":        "quiet",
		"heartbeat.action.query": "INSERT INTO heartbeat VALUES (1, now()) ON CONFLICT (id) DO UPDATE SET at = now()",
	})

	return scenario{change: func(*testing.T) {}, check: func(t *testing.T) {
		warehouse := newPostgresDestination(t)
		mirror := newTailrace(uniqueName("mirror"), warehouse.destination, "TAILRACE_WATERMARK_MARGIN=1s",
			"TAILRACE_KAFKA_TOPICS="+prefix+"orders,"+prefix+"order_lines,"+prefix+"heartbeat")
		project := newDbtProject(t, mirror, warehouse.server)

		execute(t, source, "INSERT INTO orders VALUES (2, 'last'); INSERT INTO order_lines VALUES (3, 2, 7), (4, 2, 8)")
		afterLastOrder := time.Now()
		// The job starts first, so dbt finds no table unless `wait` holds it back.
		job := project.start(t, "sh", "nightly.sh")
		run := mirror.start(t, "run")
		wantExit(t, job, 0)

		var totals string
		const query = "SELECT string_agg(customer || ' ' || cents, ', ' ORDER BY id) FROM analytics.order_totals"
		must(t, warehouse.pool.QueryRow(t.Context(), query).Scan(&totals))
		if want := "first 150, last 15"; totals != want {
			t.Errorf("the model has %q, want %q", totals, want)
		}
		for _, table := range []string{"orders", "order_lines"} {
			// No row of the table has so late a time.
			if got := project.freshness(t, table); got.Status != "pass" || !got.LoadedAt.After(afterLastOrder) {
				t.Errorf("the freshness of %s is %+v, want a pass with a time after %s", table, got, afterLastOrder)
			}
		}

		run.Kill()
		execute(t, warehouse.pool, "UPDATE _tailrace_progress SET complete_through = now() - interval '2 hours' WHERE table_name = 'order_lines'")
		wantExit(t, project.start(t, "sh", "-c", "dbt source freshness"), 1)
		if orders, lines := project.freshness(t, "orders"), project.freshness(t, "order_lines"); orders.Status != "pass" || lines.Status != "error" {
			t.Errorf("with only order_lines behind, orders is %+v and order_lines is %+v", orders, lines)
		}
	}}
}

type dbtProject struct {
	dir string
	env []string
}

func newDbtProject(t *testing.T, mirror *tailrace, warehouse *stack.Postgres) dbtProject {
	t.Helper()
	files := map[string]string{
		"dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
		"profiles.yml": fmt.Sprintf("shop: {target: test, outputs: {test: {type: postgres, host: %s, port: %d, "+
			"user: postgres, password: '', dbname: postgres, schema: analytics}}}", warehouse.Addr.IP, warehouse.Addr.Port),
	}
	manual, err := os.ReadFile("../docs/analysts.md")
	must(t, err)
	for _, block := range recipeFile.FindAllStringSubmatch(string(manual), -1) {
		files[block[1]] = block[2]
	}
	dir, err := servers.Dir("dbt")
	must(t, err)
	must(t, os.Mkdir(filepath.Join(dir, "models"), 0o755))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}

	root, err := filepath.Abs("..")
	must(t, err)
	path := fmt.Sprintf("PATH=%s/bin:%[1]s/.tools/python/dbt/bin:%s", root, os.Getenv("PATH"))
	// dbt looks for a newer version only if it is asked for its own.
	return dbtProject{dir: dir, env: slices.Concat(mirror.env, []string{path, "DBT_PROFILES_DIR=" + dir, "DO_NOT_TRACK=1"})}
}

func (p dbtProject) start(t *testing.T, program string, args ...string) *stack.Process {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = p.dir
	cmd.Env = p.env
	process, err := servers.Start("dbt", cmd)
	must(t, err)
	t.Cleanup(process.Kill)
	return process
}

type sourceFreshness struct {
	Source   string    `json:"unique_id"`
	Status   string    `json:"status"`
	LoadedAt time.Time `json:"max_loaded_at"`
}

// freshness returns what dbt's latest check found.
func (p dbtProject) freshness(t *testing.T, table string) sourceFreshness {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, "target", "sources.json"))
	must(t, err)
	var report struct{ Results []sourceFreshness }
	must(t, json.Unmarshal(text, &report))
	for _, result := range report.Results {
		if result.Source == "source.shop.shop."+table {
			return result
		}
	}
	t.Fatalf("dbt did not check %s:\n%s", table, text)
	return sourceFreshness{}
}
