//go:build e2e

package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/internal/stack"
)

// sourceTables have their options in testdata/tables.yml.
var sourceTables = []string{"carts", "clicks", "customers", "orders", "stock"}

// unchanged is Debezium's placeholder for a TOAST value that an update left alone.
const unchanged = "__debezium_unavailable_value"

// event is a change in a PostgreSQL table whose key is the column id.
type event struct {
	op  string
	lsn int
	id  int
	// columns are the JSON members of the new row, other than id.
	columns string
	// committed is when the source committed. If it is zero, it follows from the LSN.
	committed time.Time
}

func insert(lsn, id int, columns string) event {
	return event{op: "c", lsn: lsn, id: id, columns: columns}
}

func update(lsn, id int, columns string) event {
	return event{op: "u", lsn: lsn, id: id, columns: columns}
}

func deletion(lsn, id int) event { return event{op: "d", lsn: lsn, id: id} }
func truncate(lsn int) event     { return event{op: "t", lsn: lsn} }
func tombstone(id int) event     { return event{op: "tombstone", id: id} }
func garbage(id int) event       { return event{op: "garbage", id: id} }

// shop stands for a source database and its connector: it has a topic of one partition for each table.
type shop struct {
	t        *testing.T
	kafka    *stack.Kafka
	producer *kgo.Client
	// name is the topics' prefix, and the consumer group that mirrors them.
	name string
	// started is the time of LSN 0. Each LSN is a second later.
	started time.Time
}

func newShop(t *testing.T, kafka *stack.Kafka, name string) *shop {
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addr))
	must(t, err)
	t.Cleanup(producer.Close)
	s := &shop{t: t, kafka: kafka, producer: producer, name: name, started: time.Now().Add(-time.Hour)}
	created, err := kafka.Admin.CreateTopics(t.Context(), 1, 1, nil, s.topics(sourceTables...)...)
	must(t, err)
	must(t, created.Error())
	return s
}

func (s *shop) topic(table string) string {
	return s.name + ".public." + table
}

func (s *shop) topics(tables ...string) []string {
	var topics []string
	for _, table := range tables {
		topics = append(topics, s.topic(table))
	}
	return topics
}

func (s *shop) send(table string, events ...event) {
	s.t.Helper()
	var records []*kgo.Record
	for _, e := range events {
		records = append(records, s.record(table, e))
	}
	must(s.t, s.producer.ProduceSync(s.t.Context(), records...).FirstErr())
}

func (s *shop) record(table string, e event) *kgo.Record {
	record := &kgo.Record{Topic: s.topic(table), Key: fmt.Appendf(nil, `{"id":%d}`, e.id)}
	var image string
	switch e.op {
	case "tombstone":
		return record
	case "garbage":
		record.Value = []byte("not an event")
		return record
	case "t":
		record.Key = nil
		image = `"before":null,"after":null`
	case "d":
		image = fmt.Sprintf(`"before":{"id":%d},"after":null`, e.id)
	default:
		image = fmt.Sprintf(`"before":null,"after":{"id":%d,%s}`, e.id, e.columns)
	}
	committed := e.committed
	if committed.IsZero() {
		committed = s.started.Add(time.Duration(e.lsn) * time.Second)
	}
	source := fmt.Sprintf(`{"connector":"postgresql","db":"shop","schema":"public","table":%q,"lsn":%d,"ts_ms":%d}`,
		table, e.lsn, committed.UnixMilli())
	record.Value = fmt.Appendf(nil, `{"op":%q,%s,"source":%s}`, e.op, image, source)
	return record
}

// allCommitted returns an error until the group has committed the end of every topic.
func (s *shop) allCommitted(ctx context.Context) error {
	ends, err := s.kafka.Admin.ListEndOffsets(ctx, s.topics(sourceTables...)...)
	if err != nil {
		return err
	}
	commits, err := s.kafka.Admin.FetchOffsets(ctx, s.name)
	if err != nil {
		return err
	}
	err = ends.Error()
	ends.Each(func(end kadm.ListedOffset) {
		commit, _ := commits.Lookup(end.Topic, end.Partition)
		if commit.At != end.Offset {
			err = fmt.Errorf("%s is committed up to %d of %d", end.Topic, commit.At, end.Offset)
		}
	})
	return err
}

// commitMetadata returns the JSON object that the group committed with the offset of a table's topic.
func (s *shop) commitMetadata(table string) map[string]any {
	s.t.Helper()
	commits, err := s.kafka.Admin.FetchOffsets(s.t.Context(), s.name)
	must(s.t, err)
	commit, _ := commits.Lookup(s.topic(table), 0)
	var metadata map[string]any
	must(s.t, json.Unmarshal([]byte(commit.Metadata), &metadata))
	return metadata
}
