//go:build e2e

package deploy

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// wantDemo runs the demo in an empty folder, with nothing of the test's environment.
// It exits 0 only if the mirror equals its source.
func wantDemo(t *testing.T, binary string) {
	t.Helper()
	dir := t.TempDir()
	env := []string{"TAILRACE_DUCKDB_PATH=" + filepath.Join(dir, "shop.duckdb")}
	run(t, dir, env, binary, "demo", "--duration", "2s")
	wantIn(t, run(t, dir, env, binary, "sql", "--json", "SELECT count(*) > 0 AS filled FROM orders"), `"filled":true`)
}

func TestArchiveRunsTheDemo(t *testing.T) {
	dist, release := t.TempDir(), "tailrace-v9.8.7-"+runtime.GOOS+"-"+runtime.GOARCH
	run(t, checkout, nil, "make", "dist", "VERSION=v9.8.7", "DIST="+dist)
	wantIn(t, run(t, dist, nil, "tar", "-xvzf", release+".tar.gz"),
		"/README.md", "/docs/alerts.md", "/deploy/prometheus/alerts.yml", "/deploy/grafana/dashboards/tailrace.json")
	binary := filepath.Join(dist, release, "tailrace")
	wantIn(t, run(t, dist, nil, binary, "version"), "tailrace v9.8.7 ")
	wantDemo(t, binary)
}

func TestInstallFromAFreshCloneRunsTheDemo(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	run(t, checkout, nil, "git", "clone", "--quiet", ".", clone)
	run(t, clone, append(os.Environ(), "GOBIN="+bin), "go", "install", "./cmd/tailrace")
	must(t, os.RemoveAll(clone))
	wantDemo(t, filepath.Join(bin, "tailrace"))
}

func TestBuildWithoutCgoLacksOnlyDuckDB(t *testing.T) {
	dir := t.TempDir()
	binary := filepath.Join(dir, "tailrace")
	// Nearly every dependency is compiled anew, which takes half the time without inlining.
	const quickly = "-gcflags=all=-dwarf=false -l"
	run(t, checkout, append(os.Environ(), "CGO_ENABLED=0", "GOGC=400"), "go", "build", quickly, "-ldflags", "-s -w", "-o", binary, "./cmd/tailrace")
	refusal := func(env []string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), binary, args...)
		cmd.Dir, cmd.Env = dir, append(env, "TMPDIR="+dir, "SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true")
		output, err := cmd.CombinedOutput()
		if code := cmd.ProcessState.ExitCode(); code != 1 {
			t.Errorf("%s: %v, want exit 1\n%s", cmd, err, output)
		}
		return string(output)
	}
	wantIn(t, refusal(nil, "demo", "--duration", "2s"), "lacks DuckDB", "CGO_ENABLED=1")
	wantIn(t, refusal(nil, "sql", "SELECT 1"), "lacks DuckDB", "TAILRACE_DESTINATION")

	warehouse := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": {"code": 403, "message": "the mock was reached"}}`, http.StatusForbidden)
	}))
	defer warehouse.Close()
	bigQuery := []string{"TAILRACE_DESTINATION=bigquery", "TAILRACE_BIGQUERY_ENDPOINT=" + warehouse.URL, "TAILRACE_BIGQUERY_PROJECT=project", "TAILRACE_BIGQUERY_DATASET=shop"}
	wantIn(t, refusal(bigQuery, "sql", "SELECT 1"), "the mock was reached")
}
