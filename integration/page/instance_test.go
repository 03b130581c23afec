//go:build e2e

package page

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/internal/stack"
)

const binary = "../../bin/tailrace"

// instance is the built binary with a broker of its own. It keeps its address over a restart.
type instance struct {
	t        *testing.T
	servers  *stack.Stack
	url      string
	env      []string
	cluster  *kfake.Cluster
	producer *kgo.Client
	process  *stack.Process
}

func newInstance(t *testing.T, topics []string, env ...string) *instance {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topics...))
	must(t, err)
	t.Cleanup(cluster.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ProducerLinger(0))
	must(t, err)
	t.Cleanup(producer.Close)

	servers, err := stack.New("../../.tools")
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			servers.WriteLogTails(t.Output())
		}
		must(t, servers.Close())
	})
	dir, err := servers.Dir("mirror")
	must(t, err)
	return &instance{t: t, servers: servers, url: freeURL(t), cluster: cluster, producer: producer, env: append(env,
		"TAILRACE_KAFKA_BROKERS="+cluster.ListenAddrs()[0],
		`TAILRACE_KAFKA_TOPICS_REGEX=shop\..+`,
		"TAILRACE_DUCKDB_PATH="+filepath.Join(dir, "shop.duckdb"),
		"TAILRACE_FLUSH_INTERVAL=100ms",
		"SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true",
	)}
}

func freeURL(t *testing.T) string {
	t.Helper()
	addrs, err := stack.FreeAddrs(1)
	must(t, err)
	return "http://" + addrs[0].String()
}

// peer returns another member of the same group, which is not started yet.
func (i *instance) peer() *instance {
	peer := *i
	peer.url = freeURL(i.t)
	return &peer
}

func (i *instance) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = append([]string{"TAILRACE_ADMIN_ADDR=" + strings.TrimPrefix(i.url, "http://")}, i.env...)
	return cmd
}

func (i *instance) start() {
	i.t.Helper()
	var err error
	i.process, err = i.servers.Start("tailrace", i.command("run"))
	must(i.t, err)
	must(i.t, i.process.Await(i.t.Context(), "Tailrace to be ready", func(context.Context) error {
		response, err := http.Get(i.url + "/readyz")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("/readyz answers %s", response.Status)
		}
		return nil
	}))
}

func (i *instance) stop() {
	i.t.Helper()
	_, err := i.process.Terminate(i.t.Context())
	must(i.t, err)
}

func (i *instance) client(args ...string) {
	i.t.Helper()
	if output, err := i.command(args...).CombinedOutput(); err != nil {
		i.t.Fatalf("%q: %v\n%s", args, err, output)
	}
}

func (i *instance) sql(statement string) {
	i.t.Helper()
	i.client("sql", statement)
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (i *instance) produce(topic, key, value string) {
	i.t.Helper()
	i.produceAt(time.Now(), topic, key, value)
}

func (i *instance) produceAt(at time.Time, topic, key, value string) {
	i.t.Helper()
	must(i.t, i.producer.ProduceSync(i.t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value), Timestamp: at}).FirstErr())
}

// insert sends Debezium's event for a new row, without a schema.
func (i *instance) insert(topic string, id int64, row object) {
	i.t.Helper()
	i.insertAt(time.Now(), topic, id, row)
}

func (i *instance) insertAt(at time.Time, topic string, id int64, row object) {
	i.t.Helper()
	row["id"] = id
	var value strings.Builder
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false)
	must(i.t, encoder.Encode(object{"op": "c", "after": row, "source": object{"connector": "postgresql", "lsn": 1000}}))
	i.produceAt(at, topic, fmt.Sprintf(`{"id":%d}`, id), value.String())
}
