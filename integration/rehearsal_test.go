//go:build e2e

package integration

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tailrace/destinations"
	"tailrace/integration/bigquery"
)

// Stream mode's rehearsal has every step of merge mode's, and the same two paths for a direct write.

func TestRehearsalOnPostgres(t *testing.T) {
	t.Parallel()
	into := newPostgresDestination(t).destination
	rehearse(t, into)
	t.Run("progress", func(t *testing.T) {
		wantProgress(t, into, "side._tailrace_progress", "TAILRACE_SIDE_SCHEMA=side", "TAILRACE_TARGET_SCHEMA=shop")
	})
}

func TestRehearsalOnBigQuery(t *testing.T) {
	t.Parallel()
	server, err := bigquery.StartEmulator(t.Context(), servers, "../.tools")
	must(t, err)
	t.Cleanup(server.Kill)
	dataset, err := server.NewDataset(t.Context())
	must(t, err)
	// Under the least budget, run would pause for minutes after each write.
	rehearse(t, destination{env: append(server.Settings(dataset), "TAILRACE_BIGQUERY_DAILY_BYTES=1GiB"), quote: bigquery.Quote})
	t.Run("progress", func(t *testing.T) {
		wantProgress(t, destination{env: server.Settings(dataset)}, "_tailrace_progress")
	})
}

func TestRehearsalOnSnowflake(t *testing.T) {
	t.Parallel()
	into := newSnowflake(t)
	// fakesnow lacks what the probe of privileges asks for. Mocks test that probe.
	rehearse(t, into, "current_warehouse does not exist")
	t.Run("progress", func(t *testing.T) {
		wantProgress(t, into, "_tailrace_progress__live", "TAILRACE_WRITE_MODE=stream")
	})
}

// rehearse wants every step to pass, and no FAIL line but those that contain one of the given texts.
func rehearse(t *testing.T, into destination, emulatorGaps ...string) {
	tr := newTailrace("rehearsal", into, "TAILRACE_KAFKA_BROKERS=", "TAILRACE_WRITE_MODE=stream")
	var stdout bytes.Buffer
	cmd := tr.command(t, "check", "--rehearse")
	cmd.Stdout = &stdout
	_, err := tr.startCommand(t, cmd).Wait(t.Context())
	must(t, err)
	report := stdout.String()
	t.Log(report)
	for line := range strings.Lines(report) {
		isGap := slices.ContainsFunc(emulatorGaps, func(gap string) bool { return strings.Contains(line, gap) })
		if strings.HasPrefix(line, "FAIL") && !isGap {
			t.Error(line)
		}
	}
	if !strings.Contains(report, "ok    rehearsal, bulk write: ") {
		t.Fatal("the rehearsal did not reach its last step")
	}
	name := regexp.MustCompile(`tailrace_rehearsal_\w+`).FindString(report)
	for _, suffix := range []string{"", destinations.DeletesSuffix, destinations.MetadataSuffix, destinations.ChangesSuffix, destinations.LiveSuffix} {
		// This fails if the name is still taken.
		tr.output(t, "sql", "CREATE TABLE "+into.quote(name+suffix)+" (id NUMERIC)")
	}
}
