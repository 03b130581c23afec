package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"tailrace/applier"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/duckdb"
	"tailrace/dlq"
)

const (
	testToken = "open-sesame"
	testTopic = "shop.public.orders"
	// rowValue must never show without the token.
	rowValue = "confidential"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gated holds replays while its gate is locked.
type gated struct {
	destinations.Destination
	gate sync.Mutex
}

func (g *gated) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	g.gate.Lock()
	defer g.gate.Unlock()
	return g.Destination.Write(ctx, batch)
}

// service has mirrored one good event and dead-lettered two, at offsets 1 and 2.
type service struct {
	*Server
	t    *testing.T
	dest *gated
	logs *observer.ObservedLogs
}

func startService(t *testing.T, environ ...string) *service {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, testTopic))
	check(t, err)
	t.Cleanup(cluster.Close)
	cfg, _, err := config.Load(append([]string{
		"TAILRACE_KAFKA_BROKERS=" + cluster.ListenAddrs()[0], "TAILRACE_KAFKA_TOPICS=" + testTopic, "TAILRACE_FLUSH_INTERVAL=10ms", "TAILRACE_BATCH_ROWS=1",
		"TAILRACE_ADMIN_ADDR=127.0.0.1:0", "TAILRACE_ADMIN_TOKEN=" + testToken, "TAILRACE_DUCKDB_PATH=" + filepath.Join(t.TempDir(), "test.duckdb"),
	}, environ...))
	check(t, err)
	dest, err := duckdb.Open(cfg.DuckDB)
	check(t, err)
	core, logs := observer.New(zap.DebugLevel)
	s := &service{t: t, dest: &gated{Destination: dest}, logs: logs}
	a := applier.New(cfg, s.dest, zap.New(core))
	s.Server, err = Start(cfg, a, s.dest, "test", zap.New(core))
	check(t, err)
	s.expect("GET /readyz", "", "", 503, "not consuming yet")

	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic(testTopic))
	check(t, err)
	defer producer.Close()
	check(t, producer.ProduceSync(t.Context(),
		kgo.KeyStringRecord(`{"id":1}`, `{"op":"c","after":{"id":1,"n":9007199254740993,"note":"`+rowValue+`"},"source":{"lsn":1}}`),
		kgo.KeyStringRecord(`{"id":2}`, `{"op":"c","after":{"id":2,"n":"`+rowValue+`"},"source":{"lsn":2}}`),
		kgo.KeyStringRecord("\xff", rowValue)).FirstErr())
	ended := make(chan error, 1)
	go func() { ended <- a.Run(t.Context(), applier.RunOptions{}) }()
	t.Cleanup(func() {
		s.Close()
		check(t, <-ended)
		check(t, dest.Close())
	})
	for deadline := time.Now().Add(time.Minute); a.Stats().Total() < 3 || !a.Monitor().Status().Ready; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the events were not applied: %v", logs.All())
		}
	}
	return s
}

// expect sends a request such as "GET /path", and returns the answer.
func (s *service) expect(line, token, body string, status int, parts ...string) string {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	check(s.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(s.t, err)
	if response.StatusCode != status {
		s.t.Errorf("%s %.100s: got %d, want %d: %s", line, body, response.StatusCode, status, answer)
	}
	for _, part := range parts {
		if !strings.Contains(string(answer), part) {
			s.t.Errorf("%s: %s is missing from %s", line, part, answer)
		}
	}
	return string(answer)
}

func (r route) example() string {
	return strings.NewReplacer("{$}", "", "{id}", testTopic+":0:1", "{name}", "orders", "{file}", "main.js").Replace(r.pattern)
}

func TestRowValuesNeedTheToken(t *testing.T) {
	s := startService(t)
	s.expect("GET /v1/dlq/"+testTopic+":0:1", testToken, "", 200, rowValue, `"reason":"bad-value"`, `"key":"{\"id\":2}"`)
	s.expect("GET /v1/dlq/"+testTopic+":0:2", testToken, "", 200, `"key":null,"key_base64":"/w=="`)
	s.expect("GET /v1/tables/orders/rows", testToken, "", 200, `["1","9007199254740993","`+rowValue+`","20`)
	s.expect("GET /debug/pprof/goroutine?debug=1", testToken, "", 200, "applier.")
	shown := s.expect("GET /v1/dlq", testToken, "", 200)
	for _, route := range s.routes() {
		if (strings.Contains(route.pattern, "/v1/dlq") || strings.Contains(route.pattern, "/debug")) && route.access != needsToken {
			t.Errorf("%s is open", route.pattern)
		}
		if route.access != needsToken {
			shown += s.expect(route.example(), "", "", 200)
			continue
		}
		for _, wrong := range []string{"", testToken[:4], testToken + "x"} {
			shown += s.expect(route.example(), wrong, "{}", 401, "TAILRACE_ADMIN_TOKEN")
		}
	}
	for _, line := range s.logs.All() {
		shown += fmt.Sprint(line.Message, line.ContextMap())
	}
	if strings.Contains(shown, rowValue) || strings.Contains(shown, testToken) {
		t.Errorf("a value or the token shows in:\n%s", shown)
	}
}

func TestWithoutATokenTheGuardedRoutesAreClosed(t *testing.T) {
	s := startService(t, "TAILRACE_ADMIN_TOKEN=")
	for _, route := range s.routes() {
		if route.access == needsToken {
			s.expect(route.example(), " ", "{}", 403, "TAILRACE_ADMIN_TOKEN")
		}
	}
}

func TestHiddenColumnsShowInNoAnswer(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tables.yaml")
	check(t, os.WriteFile(file, []byte("tables:\n  orders:\n    exclude: [note]\n"), 0o600))
	s := startService(t, "TAILRACE_TABLES_FILE="+file)
	shown := s.expect("GET /v1/dlq/"+testTopic+":0:2", testToken, "", 200, "masked or excluded") + s.expect("GET /v1/tables/orders/rows", testToken, "", 200, `"n"`)
	if strings.Contains(shown, rowValue) {
		t.Errorf("got %s", shown)
	}
}

func TestAWrongFilterChoosesNothing(t *testing.T) {
	s := startService(t)
	for _, action := range []string{"POST /v1/dlq/replay", "POST /v1/dlq/discard"} {
		for _, body := range []string{
			`{"tabel":"orders"}`, `{"table":""}`, `{"ids":null}`, `{"ids":["1"]}`, `{"reason":"typo"}`, `{"since":"today"}`, `{"state":"replayed"}`,
			`{"dry_run":"yes"}`, `null`, `[]`, `{}{}`, `table=orders`,
		} {
			s.expect(action, testToken, body, 400)
		}
		s.expect(action+"?dry_run=true", testToken, "", 400, "JSON body")
		s.expect(action, testToken, strings.Repeat(" ", maxBodyBytes+1), 413)
		s.expect(action, testToken, `{"ids":[]}`, 200, `"matched":0`)
		s.expect(action, testToken, `{"dry_run":true}`, 200, `"matched":2`)
	}
	for _, query := range []string{"tabel=orders", "limit=0", "after=x", "until=1", "table=a&table=b", "%zz"} {
		s.expect("GET /v1/dlq?"+query, testToken, "", 400)
	}
	for _, path := range []string{"dlq/" + testTopic + ":0:0", "dlq/replays/none", "tables/none/rows"} {
		s.expect("GET /v1/"+path, testToken, "", 404)
	}
	s.expect("GET /v1/dlq?limit=1&since=2020-01-01T00:00:00+01:00", testToken, "", 200, `"offset":1,`, `"state":"pending"`, `"next":"`+testTopic+`:0:1"`)
	s.expect("GET /v1/dlq?after="+testTopic+":0:1", testToken, "", 200, `"offset":2,`, `"state":"pending"`, `"next":null`)
}

func TestLongReplayIsPolledAndLogged(t *testing.T) {
	s := startService(t)
	check(t, s.dest.Query(t.Context(), "ALTER TABLE orders ALTER n TYPE VARCHAR", &rows{}))
	client, err := NewClient(s.cfg.Admin, s.URL())
	check(t, err)
	s.dest.gate.Lock()
	var waited string
	outcome, err := client.Replay(t.Context(), Request{}, func(progress Replay) {
		if waited == "" {
			waited = s.expect("GET "+progress.URL, testToken, "", 202, `"matched":2`, `"done":false`)
			s.dest.gate.Unlock()
		}
	})
	if check(t, err); waited == "" || outcome.Outcomes != (dlq.Outcomes{Applied: 1, Failed: 1}) {
		t.Errorf("got %+v after %q", outcome, waited)
	}
	s.expect("POST /v1/dlq/discard", testToken, `{"id":"`+testTopic+`:0:2"}`, 200, `"discarded":1`)
	s.expect("GET /v1/dlq", testToken, "", 200, `"entries":[]`)
	for _, message := range []string{"replay requested", "discard requested"} {
		lines := s.logs.FilterMessage(message).All()
		if len(lines) != 1 {
			t.Fatalf("%q was logged %d times", message, len(lines))
		}
		if fields, _ := json.Marshal(lines[0].ContextMap()); !strings.Contains(string(fields), `"from":"127.0.0.1:`) {
			t.Errorf("%q has %s", message, fields)
		}
	}
}
