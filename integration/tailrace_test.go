//go:build e2e

package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/integration/internal/stack"
)

const binary = "../bin/tailrace"

// tailrace is one configuration of the binary: a consumer group and its destination.
type tailrace struct {
	group       string
	destination destination
	env         []string
}

func newTailrace(group string, into destination, settings ...string) *tailrace {
	// The caller's own settings could point the test at a real warehouse.
	inherited := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "TAILRACE_")
	})
	return &tailrace{group: group, destination: into, env: slices.Concat(inherited, into.env, []string{
		"TAILRACE_KAFKA_BROKERS=" + kafka.Addr,
		"TAILRACE_KAFKA_GROUP=" + group,
		// A static member takes over from its killed predecessor without waiting for a time-out.
		"TAILRACE_KAFKA_INSTANCE_ID=" + group,
		"TAILRACE_FLUSH_INTERVAL=200ms",
		"TAILRACE_WATERMARK_MARGIN=500ms",
	}, settings)}
}

func (tr *tailrace) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	admin, err := stack.FreeAddrs(1)
	must(t, err)
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.Concat(tr.env, []string{"TAILRACE_ADMIN_ADDR=" + admin[0].String()})
	return cmd
}

func (tr *tailrace) start(t *testing.T, args ...string) *stack.Process {
	t.Helper()
	return tr.startCommand(t, tr.command(t, args...))
}

func (tr *tailrace) startCommand(t *testing.T, cmd *exec.Cmd) *stack.Process {
	t.Helper()
	process, err := servers.Start("tailrace "+cmd.Args[1]+" of "+tr.group, cmd)
	must(t, err)
	t.Cleanup(process.Kill)
	return process
}

func (tr *tailrace) catchUp(t *testing.T) {
	t.Helper()
	wantExit(t, tr.start(t, "run", "--until-caught-up"), 0)
}

// output runs a command that must succeed, and returns what it prints.
func (tr *tailrace) output(t *testing.T, args ...string) []byte {
	t.Helper()
	var output bytes.Buffer
	cmd := tr.command(t, args...)
	cmd.Stdout = &output
	process := tr.startCommand(t, cmd)
	code, err := process.Wait(t.Context())
	if must(t, err); code != 0 {
		t.Fatalf("exit code %d, want 0\n%.2000s\n%s", code, &output, process.LogTail())
	}
	return output.Bytes()
}

// wantVerified wants `tailrace verify` to find matching rows in each table, and none that it cannot judge.
func (tr *tailrace) wantVerified(t *testing.T, tables int) {
	t.Helper()
	report := tr.output(t, "verify", "--json")
	for line := range bytes.Lines(report) {
		var result struct {
			Matching     int
			Unverifiable int `json:"unverifiable_rows"`
		}
		if must(t, json.Unmarshal(line, &result)); result.Matching > 0 && result.Unverifiable == 0 {
			tables--
		}
	}
	if tables != 0 {
		t.Errorf("verify did not accept every table of %s:\n%s", tr.group, report)
	}
}

func (tr *tailrace) query(t *testing.T, sql string) []row {
	t.Helper()
	var rows []row
	for line := range bytes.Lines(tr.output(t, "sql", "--json", sql)) {
		decoded := decodeRow(t, line)
		if tr.destination.restore != nil {
			tr.destination.restore(decoded)
		}
		rows = append(rows, decoded)
	}
	return rows
}

// committed returns the sum of the group's committed offsets.
func (tr *tailrace) committed(ctx context.Context) (int64, error) {
	offsets, err := kafka.Admin.FetchOffsets(ctx, tr.group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var sum int64
	for _, offset := range offsets.Sorted() {
		sum += max(offset.At, 0)
	}
	return sum, offsets.Error()
}

func (tr *tailrace) deadLetterTopic() string {
	return tr.group + ".dlq"
}

func (tr *tailrace) wantNoDeadLetters(t *testing.T) {
	t.Helper()
	topics, err := kafka.Admin.ListTopics(t.Context())
	must(t, err)
	if !topics.Has(tr.deadLetterTopic()) {
		return // Tailrace may create the topic on first need.
	}
	letters, err := kafka.ReadAll(t.Context(), tr.deadLetterTopic())
	must(t, err)
	if len(letters) > 0 {
		t.Errorf("%s holds %d dead letters; the first has the headers %q", tr.deadLetterTopic(), len(letters), headersOf(letters[0]))
	}
}

func wantExit(t *testing.T, process *stack.Process, want int) {
	t.Helper()
	code, err := process.Wait(t.Context())
	must(t, err)
	if code != want {
		t.Fatalf("exit code %d, want %d\n%s", code, want, process.LogTail())
	}
}
