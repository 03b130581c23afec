package main

import (
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
)

func wantJSONLines(t *testing.T, stderr string, parts ...string) {
	t.Helper()
	for line := range strings.Lines(stderr) {
		var entry struct{ Level, Ts, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Level == "" || entry.Ts == "" || entry.Msg == "" {
			t.Errorf("this is not a log entry in JSON: %s", line)
		}
	}
	wantIn(t, stderr, parts...)
}

func TestEveryLineOfAJSONLogIsJSON(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders")).with("LOG_FORMAT=json")
	s.insert("shop.public.orders", `"n":1`)
	wantJSONLines(t, s.run(0, "", "run", "--until-caught-up").stderr, "consuming")
	wantJSONLines(t, s.run(0, "", "verify").stderr, "reading rows")

	wantJSONLines(t, s.run(2, "", "run", "--fast").stderr, "not defined", `"exit_code":2`)
	wantJSONLines(t, s.with("DELETE_MODE=gentle", "BATCH_ROWS=many", "PORT=1").run(2, "", "run").stderr, "hard or soft", "BATCH_ROWS", "is not a setting")
	wantJSONLines(t, s.with("DUCKDB_PATH="+t.TempDir()).run(1, "", "run").stderr, "TAILRACE_DUCKDB_PATH")
	wantJSONLines(t, s.with("LOG_LEVEL=error").run(1, `{"op":"?"}`, "apply", "--table", "t", "--key", "id", "-").stderr, "standard input: line 1")

	s.must(nil, s.client.ProduceSync(t.Context(), &kgo.Record{Topic: "shop.public.orders", Value: []byte("not an event")}).FirstErr())
	halted := s.with("ON_BAD_EVENT=halt").run(1, "", "run", "--until-caught-up")
	wantJSONLines(t, halted.stderr, `"msg":"exiting"`, "offset 1", `"exit_code":1`)
}

func TestLibrariesLogInJSON(t *testing.T) {
	var stderr strings.Builder
	restore, err := captureLibraryLogs(newLogger(config.Config{LogFormat: "json"}, &stderr))
	if err != nil {
		t.Fatal(err)
	}
	log.Print("through log,\nin two lines")
	slog.Warn("through slog")
	_, _ = fmt.Fprint(os.Stderr, "directly, with no newline")
	restore()
	wantJSONLines(t, stderr.String(), "through log", "in two lines", "through slog", "directly")
}
