//go:build e2e

package integration

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/internal/stack"
)

// onCall is an engineer with a running instance, its metrics, and a shell.
type onCall struct {
	t       *testing.T
	mirror  *tailrace
	process *stack.Process
	url     string
}

func startOnCall(t *testing.T, mirror *tailrace) *onCall {
	t.Helper()
	mirror.env = append(mirror.env, "TAILRACE_ADMIN_TOKEN=on-call")
	cmd := mirror.command(t, "run")
	address, _ := strings.CutPrefix(cmd.Env[len(cmd.Env)-1], "TAILRACE_ADMIN_ADDR=")
	return &onCall{t, mirror, mirror.startCommand(t, cmd), "http://" + address}
}

func (o *onCall) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, o.url+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer on-call")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func (o *onCall) metric(ctx context.Context, series string) (float64, error) {
	text, err := o.get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("%s is not exported", series)
}

func (o *onCall) awaitBetween(series string, least, most float64) {
	o.t.Helper()
	must(o.t, o.process.Await(o.t.Context(), fmt.Sprintf("%s is from %v to %v", series, least, most), func(ctx context.Context) error {
		value, err := o.metric(ctx, series)
		if err == nil && (value < least || value > most) {
			err = fmt.Errorf("it is %v", value)
		}
		return err
	}))
}

func (o *onCall) await(series string, want float64) {
	o.t.Helper()
	o.awaitBetween(series, want, want)
}

// dlq runs `tailrace dlq` and checks that it prints the given parts.
func (o *onCall) dlq(args string, exit int, parts ...string) {
	o.t.Helper()
	var output bytes.Buffer
	cmd := o.mirror.command(o.t, append([]string{"dlq", "--url", o.url}, strings.Fields(args)...)...)
	cmd.Stdout = &output
	wantExit(o.t, o.mirror.startCommand(o.t, cmd), exit)
	for _, part := range parts {
		if !strings.Contains(output.String(), part) {
			o.t.Fatalf("dlq %s: %q is missing from:\n%s", args, part, &output)
		}
	}
}

func stockLevel(id, lsn int, quantity string) *kgo.Record {
	return &kgo.Record{
		Key: fmt.Appendf(nil, `{"id":%d}`, id),
		Value: fmt.Appendf(nil, `{"op":"u","after":{"id":%d,"quantity":%s},"source":{"connector":"postgresql","lsn":%d,"ts_ms":%d}}`,
			id, quantity, lsn, time.Now().UnixMilli()),
	}
}

func TestIncidentFromDeadLetterToReplay(t *testing.T) {
	topic, producer := newTopic(t, "stock")
	into := newPostgresDestination(t)
	wantStock := func(want string) {
		t.Helper()
		var got string
		must(t, into.pool.QueryRow(t.Context(), "SELECT string_agg(id || '=' || quantity, ' ' ORDER BY id) FROM stock").Scan(&got))
		if got != want {
			t.Fatalf("the mirror has %s, want %s", got, want)
		}
	}
	const pending = `tailrace_dead_letters_pending{table="stock"}`
	o := startOnCall(t, newTailrace(uniqueName("group"), into.destination, "TAILRACE_KAFKA_TOPICS="+topic))
	produce(t, producer, stockLevel(1, 10, "5"))
	o.await(`tailrace_events_total{outcome="applied",table="stock"}`, 1)
	o.await(pending, 0)

	produce(t, producer, stockLevel(2, 20, `"plenty"`), stockLevel(3, 30, `"few"`), stockLevel(3, 40, "7"), stockLevel(4, 50, "9"))
	o.await(pending, 2)
	o.await(`tailrace_events_total{outcome="dead_lettered",table="stock"}`, 2)
	o.await(`tailrace_end_to_end_latency_seconds_count`, 3)
	wantStock("1=5 3=7 4=9")
	o.dlq("list --table stock --since 1h", 0, topic+":0:1", topic+":0:2", "bad-value", "ALTER TABLE")
	o.dlq("show "+topic+":0:1", 0, `"quantity":"plenty"`)
	o.dlq("replay", 1, "matched 2, applied 0, stale 0, failed 2")
	o.dlq("discard", 2)

	// The entries outlive the instance.
	o.process.Kill()
	o = startOnCall(t, o.mirror)
	o.await(pending, 2)

	execute(t, into.pool, "ALTER TABLE stock ALTER quantity TYPE text")
	o.dlq("replay --dry-run", 0, "matched 2")
	wantStock("1=5 3=7 4=9")
	o.await(pending, 2)

	o.dlq("replay "+topic+":0:1", 0, "matched 1, applied 1, stale 0, failed 0")
	wantStock("1=5 2=plenty 3=7 4=9")
	o.dlq("replay --json", 0, `"matched":1,"applied":0,"stale":1,"failed":0`)
	wantStock("1=5 2=plenty 3=7 4=9")
	o.dlq("replay", 0, "matched 0")
	o.await(pending, 0)

	for name, want := range map[string]int{topic: 5, o.mirror.deadLetterTopic(): 2} {
		if records, err := kafka.ReadAll(t.Context(), name); err != nil || len(records) != want {
			t.Errorf("%s has %d records, want %d (%v)", name, len(records), want, err)
		}
	}
	if policy := topicSetting(t, o.mirror.deadLetterTopic()+".state", "cleanup.policy"); policy != "compact" {
		t.Errorf("the state topic has cleanup.policy=%s", policy)
	}
}

func TestLagClimbsWhileTheWarehouseStallsAndRecovers(t *testing.T) {
	topic, producer := newTopic(t, "stock")
	into := newPostgresDestination(t)
	const lag = `tailrace_lag_seconds{table="stock"}`
	behind := fmt.Sprintf(`tailrace_consumer_lag_records{partition="0",topic=%q}`, topic)
	o := startOnCall(t, newTailrace(uniqueName("group"), into.destination, "TAILRACE_KAFKA_TOPICS="+topic))
	produce(t, producer, stockLevel(1, 10, "5"))
	o.await(`tailrace_events_total{outcome="applied",table="stock"}`, 1)
	o.await(lag, 0)

	stall, err := into.pool.Begin(t.Context())
	must(t, err)
	defer func() { _ = stall.Rollback(context.Background()) }()
	_, err = stall.Exec(t.Context(), "LOCK TABLE stock")
	must(t, err)
	produce(t, producer, stockLevel(2, 20, "6"), stockLevel(3, 30, "7"))
	o.await(behind, 2)
	o.awaitBetween(lag, 1, 1e3)
	first, err := o.metric(t.Context(), lag)
	must(t, err)
	o.awaitBetween(lag, first+2, 1e3)

	must(t, stall.Commit(t.Context()))
	o.await(lag, 0)
	o.await(behind, 0)
	o.await(`tailrace_events_total{outcome="applied",table="stock"}`, 3)
}
