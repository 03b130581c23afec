//go:build e2e

package upgrade

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailrace/integration/internal/stack"
)

// tailrace is one binary with its settings.
type tailrace struct {
	t       *testing.T
	servers *stack.Stack
	binary  string
	// env is the whole environment, since the caller's own settings could name a real warehouse.
	env       []string
	adminAddr string
}

func newTailrace(t *testing.T, servers *stack.Stack, source *shop, binary string, destination []string) tailrace {
	addrs, err := stack.FreeAddrs(1)
	must(t, err)
	adminAddr := addrs[0].String()
	env := append([]string{
		"SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true",
		"AWS_EC2_METADATA_DISABLED=true",
		"TMPDIR=" + t.TempDir(),
		"TAILRACE_KAFKA_BROKERS=" + source.kafka.Addr,
		"TAILRACE_KAFKA_GROUP=" + source.name,
		"TAILRACE_KAFKA_TOPICS=" + strings.Join(source.topics(sourceTables...), ","),
		"TAILRACE_TABLES_FILE=testdata/tables.yml",
		"TAILRACE_ADMIN_ADDR=" + adminAddr,
		"TAILRACE_ADMIN_TOKEN=upgrade-test",
		"TAILRACE_WATERMARK_MARGIN=200ms",
	}, destination...)
	return tailrace{t: t, servers: servers, binary: binary, env: env, adminAddr: adminAddr}
}

func (tr tailrace) withBinary(binary string) tailrace {
	tr.binary = binary
	return tr
}

func (tr tailrace) withSettings(settings ...string) tailrace {
	tr.env = slices.Concat(tr.env, settings)
	return tr
}

func (tr tailrace) start(stdout io.Writer, args ...string) *stack.Process {
	tr.t.Helper()
	cmd := exec.Command(tr.binary, args...)
	cmd.Env = tr.env
	cmd.Stdout = stdout
	process, err := tr.servers.Start(tr.t.Name()+": "+cmd.String(), cmd)
	must(tr.t, err)
	tr.t.Cleanup(process.Kill)
	return process
}

// run runs a command that must succeed, and returns the lines that it prints.
func (tr tailrace) run(args ...string) []string {
	tr.t.Helper()
	var output bytes.Buffer
	process := tr.start(&output, args...)
	code, err := process.Wait(tr.t.Context())
	must(tr.t, err)
	if code != 0 {
		tr.t.Fatalf("%s %q: exit code %d\n%s\n%s", tr.binary, args, code, &output, process.LogTail())
	}
	return strings.FieldsFunc(output.String(), func(r rune) bool { return r == '\n' })
}

// serve starts the service, waits until it has committed all that the source has sent, calls use, and stops it.
func (tr tailrace) serve(source *shop, use func()) {
	tr.t.Helper()
	process := tr.start(nil, "run")
	must(tr.t, process.Await(tr.t.Context(), "the service to be ready", tr.ready))
	must(tr.t, process.Await(tr.t.Context(), "the group to catch up", source.allCommitted))
	use()
	code, err := process.Terminate(tr.t.Context())
	must(tr.t, err)
	if code != 0 {
		tr.t.Fatalf("%s run: exit code %d\n%s", tr.binary, code, process.LogTail())
	}
}

func (tr tailrace) ready(ctx context.Context) error {
	_, err := tr.get(ctx, "/readyz")
	return err
}

// get returns the admin server's answer, which must have status 200.
func (tr tailrace) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+tr.adminAddr+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s", path, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// wantRefusal wants the service to exit 1, with the given text in its log.
func (tr tailrace) wantRefusal(text string) {
	tr.t.Helper()
	wantRefusalOf(tr.t, tr.start(nil, "run", "--until-caught-up"), text)
}

func wantRefusalOf(t *testing.T, process *stack.Process, text string) {
	t.Helper()
	code, err := process.Wait(t.Context())
	must(t, err)
	if log := process.LogTail(); code != 1 || !strings.Contains(log, text) {
		t.Fatalf("exit code %d, want 1 and %q in the log:\n%s", code, text, log)
	}
}

// query returns a JSON object for each row.
func (tr tailrace) query(sql string) []string {
	tr.t.Helper()
	return tr.run("sql", "--json", sql)
}

func (tr tailrace) wantRows(sql string, want ...string) {
	tr.t.Helper()
	wantEqual(tr.t, sql, want, tr.query(sql))
}

// wantDeadLetters compares "table:offset reason state" of every dead letter. The service must be running.
func (tr tailrace) wantDeadLetters(want ...string) {
	tr.t.Helper()
	var got []string
	for _, line := range tr.run("dlq", "list", "--state", "all", "--json") {
		var entry struct {
			Table, Reason, State string
			Offset               int
		}
		must(tr.t, json.Unmarshal([]byte(line), &entry))
		got = append(got, fmt.Sprintf("%s:%d %s %s", entry.Table, entry.Offset, entry.Reason, entry.State))
	}
	slices.Sort(got)
	wantEqual(tr.t, "dead letters", want, got)
}

// replayOutcome counts what became of the dead letters of a replay.
type replayOutcome struct {
	Matched, Applied, Stale, Failed int
}

func (tr tailrace) wantReplay(id string, want replayOutcome) {
	tr.t.Helper()
	answer := strings.Join(tr.run("dlq", "replay", "--json", id), "\n")
	var got replayOutcome
	must(tr.t, json.Unmarshal([]byte(answer), &got))
	wantEqual(tr.t, "the replay of "+id, want, got)
}

// eventsRead returns how many events of a table the running service has handled, whatever their outcome.
func (tr tailrace) eventsRead(table string) int {
	tr.t.Helper()
	metrics, err := tr.get(tr.t.Context(), "/metrics")
	must(tr.t, err)
	total := 0
	for line := range strings.Lines(metrics) {
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(series, "tailrace_events_total{") && strings.Contains(series, `table="`+table+`"`) {
			count, err := strconv.Atoi(value)
			must(tr.t, err)
			total += count
		}
	}
	return total
}

// wantVerified wants `verify` to pass, with so many matching keys in each table and none that it cannot judge.
func (tr tailrace) wantVerified(want map[string]int) {
	tr.t.Helper()
	got := map[string]int{}
	for _, line := range tr.run("verify", "--json") {
		var result struct {
			Table        string
			Matching     int
			Unverifiable int `json:"unverifiable_rows"`
		}
		must(tr.t, json.Unmarshal([]byte(line), &result))
		wantEqual(tr.t, "unverifiable rows of "+result.Table, 0, result.Unverifiable)
		got[result.Table] = result.Matching
	}
	wantEqual(tr.t, "matching keys", want, got)
}

// tableMetadata returns the JSON object in a table's side table.
func (tr tailrace) tableMetadata(table string) map[string]any {
	tr.t.Helper()
	rows := tr.query("SELECT CAST(record AS text) AS metadata FROM " + table + "__tailrace")
	if len(rows) != 1 {
		tr.t.Fatalf("%s__tailrace has the rows %q, want one", table, rows)
	}
	var row struct{ Metadata string }
	must(tr.t, json.Unmarshal([]byte(rows[0]), &row))
	var metadata map[string]any
	must(tr.t, json.Unmarshal([]byte(row.Metadata), &metadata))
	return metadata
}

func wantEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
