package bigquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// server answers in BigQuery's place, without a socket.
type server func(*http.Request) *http.Response

func (s server) RoundTrip(r *http.Request) (*http.Response, error) { return s(r), nil }

func reply(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
}

func refusal(status int, reason, message string) *http.Response {
	return reply(status, fmt.Sprintf(`{"error": {"code": %d, "message": %q, "errors": [{"reason": %q}]}}`, status, message, reason))
}

// jobReply is a query job, whose status has the given members.
func jobReply(status string, billed int64) *http.Response {
	return reply(http.StatusOK, fmt.Sprintf(`{"jobReference": {"jobId": "j"}, "configuration": {"query": {}}, "status": {%s},
		"statistics": {"query": {"statementType": "SELECT", "totalBytesBilled": "%d"}}, "jobComplete": true, "schema": {}}`, status, billed))
}

func connectTo(t testing.TB, s server) *destination {
	t.Helper()
	cfg := config.BigQuery{Project: "p", Dataset: "d", Endpoint: "http://127.0.0.1:1", DailyBytes: 2 << 40, BulkBytes: 4 << 20, StatementTimeout: time.Minute}
	d, err := connect(t.Context(), cfg, &http.Client{Transport: s}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	return d
}

var oneRow = destinations.Batch{
	Table: schemaevo.Table{Name: "t", ID: "id", Key: []string{"id"}, Columns: []schemaevo.Column{column("id", typing.Int)}},
	Rows:  []cdc.Row{row(cdc.Upsert, typing.NewInt(1))},
}

func readAll(ctx context.Context, d *destination) error {
	return d.Read(ctx, oneRow.Table, destinations.Selection{}, func(destinations.StoredRow) error { return nil })
}

// Asked for a failed job's results, BigQuery answers with the job's error, every time.
func TestJobThatFailedPermanentlyIsReported(t *testing.T) {
	for reason, status := range map[string]int{"rateLimitExceeded": 403, "internalError": 500} {
		synctest.Test(t, func(t *testing.T) {
			var started time.Time
			d := connectTo(t, func(r *http.Request) *http.Response {
				switch {
				case r.Method == http.MethodPost:
					started = time.Now()
				case strings.Contains(r.URL.Path, "/queries/"):
					return refusal(status, reason, "for good")
				case time.Since(started) > 10*time.Second:
					return jobReply(fmt.Sprintf(`"state": "DONE", "errorResult": {"reason": %q, "message": "for good"}`, reason), 0)
				}
				return jobReply(`"state": "RUNNING"`, 0)
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := d.Query(ctx, "SELECT 1", &conformance.Rows{}); !strings.Contains(fmt.Sprint(err), reason) {
				t.Errorf("a statement gave %v, want %s", err, reason)
			}
			if err := readAll(ctx, d); !errors.Is(err, destinations.ErrTransient) || ctx.Err() != nil {
				t.Errorf("a read gave %v, want a transient %s in time", err, reason)
			}
		})
	}
}

func TestExpensiveWorkBesideWritesKeepsTheBudget(t *testing.T) {
	const expensive = 100 << 30
	script := func(billed int64) *http.Response {
		return reply(http.StatusOK, fmt.Sprintf(`{"jobComplete": true, "rows": [{"f": [{"v": "0"}, {"v": "1"}]}], "totalBytesBilled": "%d"}`, billed))
	}
	write := func(ctx context.Context, d *destination) error {
		_, err := d.Write(ctx, oneRow)
		return err
	}
	truncate := func(ctx context.Context, d *destination) error {
		return d.execDML(ctx, d.moveFence("t", fence{}, fence{}, "DELETE FROM t WHERE TRUE"))
	}
	type reply func() *http.Response
	failing := func(message string) reply {
		return func() *http.Response { return refusal(400, "invalidQuery", message) }
	}
	// Each flush is the work, which costs as much as the table is large, and then a write.
	for name, c := range map[string]struct {
		work      func(context.Context, *destination) error
		answer    reply
		writeCost int64
	}{
		"read":             {readAll, func() *http.Response { return jobReply(`"state": "DONE"`, expensive) }, smallWrite},
		"truncate":         {truncate, func() *http.Response { return script(expensive) }, smallWrite},
		"failed truncate":  {truncate, failing(unorderedMessage), expensive},
		"conflict":         {write, failing("Could not serialize access"), expensive},
		"rejection":        {write, failing("Required field id cannot be null"), expensive},
		"failed read-back": {write, failing(changedMessage), expensive},
	} {
		synctest.Test(t, func(t *testing.T) {
			var answer func() *http.Response
			d := connectTo(t, func(*http.Request) *http.Response { return answer() })
			var billed int64
			for start := time.Now(); time.Since(start) < day && billed < 2*d.cfg.DailyBytes; billed += expensive + c.writeCost {
				answer = c.answer
				_ = c.work(t.Context(), d) // it is billed whether or not it fails
				answer = func() *http.Response { return script(c.writeCost) }
				result, err := d.Write(t.Context(), oneRow)
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(max(time.Second, result.Pause))
			}
			if billed > d.cfg.DailyBytes+expensive+c.writeCost || billed < d.cfg.DailyBytes/3 {
				t.Errorf("%s: a day was billed %d GiB, want at most a flush over %d", name, billed>>30, d.cfg.DailyBytes>>30)
			}
		})
	}
}
