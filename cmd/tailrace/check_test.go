package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// site is a broker and a DuckDB file for a check to look at.
type site struct {
	*shell
	cluster *kfake.Cluster
	client  *kgo.Client
	admin   *kadm.Client
	file    string
}

func newSite(t *testing.T, options ...kfake.Opt) *site {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "admin", "hunter2"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.SASL(plain.Auth{User: "admin", Pass: "hunter2"}.AsMechanism()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	s := &site{&shell{t: t}, cluster, client, kadm.NewClient(client), filepath.Join(t.TempDir(), "mirror.duckdb")}
	return s.with("KAFKA_BROKERS="+cluster.ListenAddrs()[0], `KAFKA_TOPICS_REGEX=shop\..*`, "DUCKDB_PATH="+s.file, "ADMIN_ADDR=127.0.0.1:0",
		"WATERMARK_MARGIN=10ms", "KAFKA_TLS=false", "KAFKA_SASL_MECHANISM=plain", "KAFKA_SASL_USERNAME=admin", "KAFKA_SASL_PASSWORD=hunter2")
}

func (s site) with(settings ...string) *site {
	s.shell = &shell{s.t, slices.Clone(s.environ)}
	for _, setting := range settings {
		s.environ = append(s.environ, "TAILRACE_"+setting)
	}
	return &s
}

func (s *site) must(_ any, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// insert takes each row's columns after its id.
func (s *site) insert(topic string, rows ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for id, row := range rows {
		records = append(records, &kgo.Record{Topic: topic, Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: fmt.Appendf(nil, `{"op":"c","after":{"id":%d,%s}}`, id, row)})
	}
	s.must(nil, s.client.ProduceSync(s.t.Context(), records...).FirstErr())
}

func (s *site) files() map[string]string {
	contents := map[string]string{}
	paths, _ := filepath.Glob(filepath.Join(filepath.Dir(s.file), "*"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		s.must(nil, err)
		contents[path] = string(text)
	}
	return contents
}

func (s *site) check(wantCode int, args ...string) string {
	s.t.Helper()
	return s.harmless(wantCode, append([]string{"check"}, args...)...).stdout
}

// harmless fails the test if the command asks the broker for any change, touches a file, or prints a
// password or a row's value.
func (s *site) harmless(wantCode int, args ...string) outcome {
	s.t.Helper()
	var done atomic.Bool
	defer done.Store(true)
	s.cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		harmless := true
		switch r := request.(type) {
		case *kmsg.CreateTopicsRequest:
			harmless = r.ValidateOnly
		case *kmsg.MetadataRequest:
			harmless = !r.AllowAutoTopicCreation
		case *kmsg.ProduceRequest, *kmsg.OffsetCommitRequest, *kmsg.JoinGroupRequest, *kmsg.ConsumerGroupHeartbeatRequest:
			harmless = false
		}
		if !harmless && !done.Load() {
			s.t.Errorf("the command sent a %T", request)
		}
		return nil, nil, false
	})
	before := s.files()
	got := s.run(wantCode, "", args...)
	if !maps.Equal(before, s.files()) {
		s.t.Error("the command changed a file")
	}
	if all := got.stdout + got.stderr; strings.Contains(all, "hunter2") || strings.Contains(all, "private") {
		s.t.Errorf("a secret or a value is in:\n%s", all)
	}
	return got
}

func TestCheckShowsWhatRunWouldDo(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(2, "shop.public.orders", "shop.public.empty", "other"))
	s.insert("shop.public.orders", `"total":1,"note":"private"`)
	wantIn(t, s.check(0),
		"ok    brokers: 1 reached in plain text with PLAIN",
		"WARN  heartbeats: __debezium-heartbeat.shop cannot be found",
		"plan  dead-letter topic tailrace.dlq: would be created", "plan  state topic tailrace.dlq.state: would be created",
		"ok    group tailrace: has no offsets",
		"ok    topic shop.public.empty: 2 partition(s), 0 record(s) to read",
		"ok    topic shop.public.orders: 2 partition(s), 1 record(s) to read; of 1 sampled, 1 would be applied",
		"plan  table orders: would be created with key (id): id integer, total integer, note text",
		"No failures, 1 warning(s)")

	s.run(0, "", "run", "--until-caught-up")
	s.must(s.admin.CreateTopic(t.Context(), 1, 1, nil, "__debezium-heartbeat.shop"))
	wantIn(t, s.check(0), "ok    table orders: exists, and the sample needs no change", "ok    dead-letter topic", "0 record(s) to read; of 1 sampled", "0 warning(s)")

	// The group's next record is bad, and only the newest has the new column.
	s.insert("shop.public.orders", slices.Concat([]string{`"total":"private"`}, slices.Repeat([]string{`"total":2`}, 50), []string{`"a\nb":true`})...)
	wantIn(t, s.check(0, "--sample", "8"), `plan  table orders: would gain a\nb boolean`, "52 record(s) to read; of 4 sampled, 3 would be applied",
		`WARN  topic shop.public.orders: 1 of 4 sampled record(s) would be dead-lettered, such as offset 1 of partition 0 (bad-value: column "total"`)
	wantIn(t, s.with("ON_BAD_EVENT=halt").check(1), "FAIL  topic shop.public.orders: 1 of 52 sampled record(s) would halt run")
	wantIn(t, s.with("DUCKDB_PATH="+s.file+"2").check(1), "FAIL  table orders: the group's offsets were committed for table")
	wantIn(t, s.with("DELETE_MODE=soft").check(1), "was built with hard deletes")
	s.run(0, "", "run", "--until-caught-up")
	wantIn(t, s.with("ON_BAD_EVENT=halt").check(0, "--sample", "1000"), "1 of 53 sampled record(s) are behind the group's offset")
}

func TestCheckShowsTruncatesWideningAndDrops(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders"))
	lsn := 0
	send := func(op, fields, after string) {
		lsn++
		s.must(nil, s.client.ProduceSync(t.Context(), &kgo.Record{Topic: "shop.public.orders", Key: []byte(`{"id":1}`), Value: fmt.Appendf(nil,
			`{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","optional":true,"fields":[{"field":"id","type":"int64"},%s]}]},`+
				`"payload":{"op":%q,"after":%s,"source":{"connector":"postgresql","lsn":%d}}}`, fields, op, after, lsn)}).FirstErr())
	}
	const whole, fraction, old = `{"field":"total","type":"int64"}`, `{"field":"total","type":"double"}`, `,{"field":"old","type":"string"}`
	send("c", whole+old, `{"id":1,"total":1,"old":"private"}`)
	s.run(0, "", "run", "--until-caught-up")

	send("t", whole+old, "null")
	wantIn(t, s.check(0), "plan  table orders: would be truncated\n")
	wantIn(t, s.with("TRUNCATE=ignore").check(0), "ok    table orders: exists, and the sample needs no change")
	s.run(0, "", "run", "--until-caught-up")
	wantIn(t, s.check(0), "ok    table orders: exists, and the sample needs no change")

	send("c", fraction+old, `{"id":1,"total":1.5,"old":"private"}`)
	wantIn(t, s.check(0), "plan  table orders: total integer would become total decimal")
	s.run(0, "", "run", "--until-caught-up")

	send("u", fraction, `{"id":1,"total":2.5}`)
	wantIn(t, s.check(0), "ok    table orders: exists, and the sample needs no change")
	patient := s.with("DROP_COLUMNS_AFTER=1h")
	wantIn(t, patient.check(0), "WARN  table orders: run would log: a column has left the source, and will be dropped")
	patient.run(0, "", "run", "--until-caught-up")
	send("u", fraction, `{"id":1,"total":3.5}`)
	wantIn(t, s.with("DROP_COLUMNS_AFTER=1ms").check(0), "plan  table orders: would lose column old\n")
}

func TestCheckGoesOnAfterFailures(t *testing.T) {
	topics := []string{"shop.a.users", "shop.b.users", "shop.a.lost", "shop.a.trimmed", "shop.a.garbled"}
	s := newSite(t, kfake.SeedTopics(1, append(topics, "tailrace.dlq.state")...))
	s.must(s.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "tailrace.dlq"))
	var trim, commit kadm.Offsets
	for _, topic := range []string{"shop.a.lost", "shop.a.trimmed"} {
		s.insert(topic, `"n":1`, `"n":2`, `"n":3`)
		trim.AddOffset(topic, 0, 2, -1)
	}
	commit.AddOffset("shop.a.lost", 0, 1, -1)
	s.must(s.admin.CommitOffsets(t.Context(), "tailrace", commit))
	s.must(s.admin.DeleteRecords(t.Context(), trim))
	s.insert("shop.a.garbled", "private", "private")
	s = s.with("KAFKA_TOPICS_REGEX=", "KAFKA_TOPICS=shop.a.typo,"+strings.Join(topics, ","), "DUCKDB_PATH="+filepath.Join(s.file, "no folder", "a.duckdb"))
	wantIn(t, s.with("DUCKDB_PATH="+s.file).check(1), `FAIL  table users: topics "shop.a.users" and "shop.b.users" meet`)
	wantIn(t, s.check(1),
		"FAIL  destination: ", "files cannot be made in",
		"WARN  topic shop.a.typo: does not exist",
		"FAIL  dead-letter topic tailrace.dlq: ", "is compacted",
		"WARN  state topic tailrace.dlq.state: has cleanup.policy=delete",
		"FAIL  table lost: events may have been lost", "offset 1 in partition 0", "the partition starts at 2",
		"WARN  table trimmed: run would log: the start of the topic was deleted",
		"plan  table trimmed: could not be looked at; if it is new, it would be created with key (id): id integer, n integer",
		"FAIL  topic shop.a.garbled: 2 of 2 sampled record(s) would be dead-lettered")
	wantIn(t, s.with("KAFKA_TOPICS=none").check(1), "FAIL  topics: none of the chosen topics exists")
	wantIn(t, s.with("KAFKA_SASL_PASSWORD=not-hunter2").check(1), "FAIL  destination", "FAIL  brokers: ", "refused the login", "topics: not checked")
}

func TestCheckSamplesOnlyCommittedRecords(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders"))
	producer, err := kgo.NewClient(append(s.client.Opts(), kgo.TransactionalID("connector"))...)
	s.must(nil, err)
	defer producer.Close()
	s.client = producer
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		s.must(nil, producer.BeginTransaction())
		s.insert("shop.public.orders", fmt.Sprintf(`"committed_%t":1`, outcome))
		s.must(nil, producer.EndTransaction(t.Context(), outcome))
	}
	wantIn(t, s.check(0), " 1 would be applied", "(id): id integer, committed_true integer\n")
}

func TestCheckWaitsForTheCoordinatorOfANewCluster(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders"))
	s.cluster.ControlKey(kmsg.FindCoordinator.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
		response.Coordinators = []kmsg.FindCoordinatorResponseCoordinator{{Key: "tailrace", ErrorCode: kerr.CoordinatorNotAvailable.Code}}
		return response, nil, true
	})
	wantIn(t, s.check(0), "ok    group tailrace")
}

func TestCheckNamesMissingACLs(t *testing.T) {
	grant := func(resource kmsg.ACLResourceType, prefix string, operations ...kmsg.ACLOperation) (acls []kfake.ACL) {
		for _, operation := range operations {
			acls = append(acls, kfake.ACL{Resource: resource, Name: prefix, Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true})
		}
		return acls
	}
	const topic, group = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	s := newSite(t, kfake.EnableACLs(), kfake.SeedTopics(1, "shop.public.orders", "shop.public.seen", "shop.public.unseen", "__debezium-heartbeat.shop"),
		kfake.User("PLAIN", "least", "hunter2", slices.Concat(
			grant(topic, "shop.", kadm.OpRead, kadm.OpDescribeConfigs), grant(group, "tailrace", kadm.OpRead), grant(topic, "__debezium-heartbeat.", kadm.OpDescribe),
			grant(topic, "tailrace.dlq", kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs, kadm.OpCreate))...),
		kfake.User("PLAIN", "less", "hunter2", slices.Concat(grant(topic, "shop.public.orders", kadm.OpRead),
			grant(topic, "shop.public.seen", kadm.OpDescribe), grant(topic, "tailrace.dlq", kadm.OpRead))...))
	s.insert("shop.public.orders", `"n":1`)
	least := s.with("KAFKA_SASL_USERNAME=least")
	less := s.with("KAFKA_SASL_USERNAME=less", "KAFKA_TOPICS_REGEX=", "KAFKA_TOPICS=shop.public.orders,shop.public.seen,shop.public.unseen")
	wantIn(t, less.check(1), "FAIL  topic shop.public.seen: Tailrace lacks READ", "FAIL  topic shop.public.unseen: Tailrace lacks READ",
		"FAIL  group tailrace: Tailrace lacks READ", "FAIL  dead-letter topic tailrace.dlq: does not exist and cannot be created", "plan  table orders")
	wantIn(t, least.check(0), "0 warning(s)")
	least.run(0, "", "run", "--until-caught-up")
	wantIn(t, least.check(0), "0 warning(s)")
	wantIn(t, less.check(1), "FAIL  dead-letter topic tailrace.dlq: Tailrace lacks WRITE")
}

func TestCheckReviewsConnectors(t *testing.T) {
	connect := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "private" || password != "hunter2/" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.URL.RequestURI() == "/connectors?expand=info&expand=status" {
			_, _ = io.WriteString(w, `{
				"shop": {"info": {"config": {"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "database.password": "hunter2"}},
					"status": {"connector": {"state": "RUNNING"}, "tasks": [{"state": "FAILED", "trace": "private"}]}},
				"private-sink": {"info": {"config": {"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector"}}}}`)
		}
	}))
	defer connect.Close()
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders"))
	address := strings.Replace(connect.URL, "//", "//private:hunter2%2F@", 1)
	wantIn(t, s.check(0, "--connect-url", address), "WARN  connector shop: skipped.operations=t (the default) leaves out truncates",
		"value.converter is not set, so the worker's", `its state is "FAILED"`)
	wantIn(t, s.check(1, "--connect-url", connect.URL), "FAIL  Kafka Connect: answered HTTP 401")
	wantIn(t, s.check(1, "--connect-url", address+"/elsewhere"), "did not answer with connectors")
	s.check(2, "--connect-url", "http://private:1/hunter2@127.0.0.1")
	connect.Close()
	wantIn(t, s.check(1, "--connect-url", address), "FAIL  Kafka Connect: cannot be reached")
}

func TestCheckTriesTheRegistry(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[]") }))
	defer registry.Close()
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders")).with("SCHEMA_REGISTRY_URL=" + registry.URL)
	wantIn(t, s.check(0), "ok    schema registry")
	registry.Close()
	wantIn(t, s.check(1), "FAIL  schema registry", "ok    brokers")
}

func TestCheckReportsAllSettingsAtOnce(t *testing.T) {
	wantIn(t, newShell(t, "TAILRACE_KAFKA_SASL_MECHANISM=plain", "TAILRACE_BATCH_ROWS=none").run(2, "", "check", "--sample", "-1", "--connect-url", "connect:8083").stderr,
		"TAILRACE_KAFKA_SASL_PASSWORD", "TAILRACE_BATCH_ROWS", "TAILRACE_KAFKA_BROKERS", "--sample", "--connect-url")
}

func TestAnInterruptedCheckDoesNotPass(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantIn(t, newSite(t).runUntil(ctx, 1, "", "check").stderr, "interrupted")
}
