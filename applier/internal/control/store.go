package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
)

// Store is the group's requests and reports, as of the last Sync. It is safe for concurrent use.
type Store struct {
	client       *kgo.Client
	reader       kafkaconn.RangeReader
	topic, group string
	// createTopic makes the state topic if it is missing.
	createTopic func(context.Context) error

	// syncing is held through a Sync, and guards next, the first offset that has not been read.
	syncing *semaphore.Weighted
	next    int64

	mu    sync.Mutex
	state state
}

// Open does no I/O. The state topic need not exist until something is written.
func Open(cfg config.Config, connection []kgo.Opt, createTopic func(context.Context) error) (*Store, error) {
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		// One partition keeps the records in order, however many the topic has.
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		// An idempotent producer cannot give up on a record that it has sent.
		kgo.DisableIdempotentWrite(),
	}, connection)...)
	if err != nil {
		return nil, err
	}
	return &Store{
		client:      client,
		reader:      kafkaconn.RangeReader{Options: connection, Timeout: kafkaconn.AttemptTimeout},
		topic:       cfg.DLQStateTopic(),
		group:       cfg.Kafka.Group,
		createTopic: createTopic,
		syncing:     semaphore.NewWeighted(1),
		state:       newState(),
	}, nil
}

// Close drops the connections.
func (s *Store) Close() { s.client.Close() }

// Sync returns once the store knows all that the topic held when it was called.
func (s *Store) Sync(ctx context.Context) error {
	if err := s.syncing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.syncing.Release(1)
	if err := s.readToEnd(ctx); err != nil {
		return fmt.Errorf("read topic %q, which says which tables are paused: %w", s.topic, err)
	}
	return nil
}

func (s *Store) readToEnd(ctx context.Context) error {
	ends, err := kafkaconn.AllListed(kadm.NewClient(s.client).ListEndOffsets(ctx, s.topic))
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	if err != nil {
		return err
	}
	end, _ := ends.Lookup(s.topic, 0)
	wasRecreated := end.Offset < s.next
	if wasRecreated {
		s.next = 0
	}
	unread := kafkaconn.Range{TopicPartition: kafkaconn.TopicPartition{Topic: s.topic}, From: s.next, To: end.Offset}
	return s.reader.Read(ctx, []kafkaconn.Range{unread}, func(_ int, records []*kgo.Record) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, stored := range records {
			s.state.add(stored, s.group)
			s.next = stored.Offset + 1
		}
		return nil
	})
}

// Requests returns those for the named table.
func (s *Store) Requests(table string) Requests {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.requests[naming.RefOf(table)]
}

// AllRequests returns those of each table that has ever had one.
func (s *Store) AllRequests() map[naming.TableRef]Requests {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.state.requests)
}

// Reports returns the latest of each partition that has ever had one.
func (s *Store) Reports() map[kafkaconn.TopicPartition]Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.state.reports)
}

// SetPaused pauses or resumes a table. Either is a new request, at which a failed table is tried again.
func (s *Store) SetPaused(ctx context.Context, table string, paused bool) error {
	return s.write(ctx, record{Table: table, Paused: &paused})
}

// StartRebuild also resumes the table.
func (s *Store) StartRebuild(ctx context.Context, table string, rebuild Rebuild) error {
	return s.write(ctx, record{Table: table, Rebuild: &rebuild}, record{Table: table, Paused: new(false)})
}

// FinishRebuild notes that the rebuild with that number has reached its ends.
func (s *Store) FinishRebuild(ctx context.Context, table string, number int64) error {
	return s.write(ctx, record{Table: table, FinishedRebuild: number})
}

// Report stores those of an owner's reports that differ from the stored ones.
func (s *Store) Report(ctx context.Context, reports map[kafkaconn.TopicPartition]Report) error {
	stored := s.Reports()
	var changed []record
	for id, report := range reports {
		if report != stored[id] {
			changed = append(changed, record{Topic: id.Topic, Partition: id.Partition, Report: &report})
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return s.write(ctx, changed...)
}

// write returns once the store has read the records back.
func (s *Store) write(ctx context.Context, records ...record) error {
	if err := s.createTopic(ctx); err != nil {
		return err
	}
	encoded := make([]*kgo.Record, len(records))
	for i, r := range records {
		encoded[i] = r.encode(s.topic, s.group)
	}
	if err := s.client.ProduceSync(ctx, encoded...).FirstErr(); err != nil {
		return fmt.Errorf("write to topic %q (check that Tailrace may write to it): %w", s.topic, err)
	}
	return s.Sync(ctx)
}
