package dlq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
	"tailrace/internal/kafkaconn"
)

// Store is the group's dead letters and their states. Both live in Kafka: every instance follows
// the dead-letter topic and the state topic, and so can answer for all. It is safe for concurrent use.
type Store struct {
	client                   *kgo.Client
	connection               []kgo.Opt
	topic, stateTopic, group string
	requested                chan struct{}
	// stopped is closed once follow has returned.
	stopped chan struct{}

	mu    sync.Mutex
	index *index
	// nextOffsets has the next offset to read in each partition of the two topics.
	nextOffsets map[kafkaconn.TopicPartition]int64
	// starts are the dead-letter topic's first offsets, as last seen.
	starts map[int32]int64
	// advanced is closed and replaced whenever nextOffsets change.
	advanced chan struct{}
	// unreadable is set for good once the index is known to be wrong.
	unreadable error
	// synced says that the latest Sync succeeded.
	synced bool
}

// OpenStore starts to follow the topics, which need not exist yet, with a client that reaches
// Kafka by the given options.
func OpenStore(cfg config.Config, connection ...kgo.Opt) (*Store, error) {
	s := &Store{
		connection: connection, topic: cfg.DLQTopic, stateTopic: cfg.DLQStateTopic(), group: cfg.Kafka.Group,
		requested: make(chan struct{}, 1), stopped: make(chan struct{}), advanced: make(chan struct{}),
		index: newIndex(), nextOffsets: map[kafkaconn.TopicPartition]int64{}, starts: map[int32]int64{},
	}
	var err error
	s.client, err = kgo.NewClient(slices.Concat(kafkaconn.ReadCommittedOptions(), fetchOptions(), []kgo.Opt{
		kgo.ConsumeTopics(s.topic, s.stateTopic),
		// One partition keeps the state records in order, however many the topic has.
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		// An idempotent producer cannot give up on a record that it has sent. A state record may repeat.
		kgo.DisableIdempotentWrite(),
	}, connection)...)
	if err != nil {
		return nil, err
	}
	go s.follow()
	return s, nil
}

// Close stops following the topics.
func (s *Store) Close() {
	s.client.Close()
	<-s.stopped
}

// Prepare creates the state topic if it is missing.
func (s *Store) Prepare(ctx context.Context) error {
	_, err := ensureTopic(ctx, kadm.NewClient(s.client), s.stateTopic, map[string]*string{"cleanup.policy": new("compact")})
	if err != nil {
		return fmt.Errorf("topic %q, which holds the state of dead letters, cannot be found or created "+
			"(create it with one partition and cleanup.policy=compact): %w", s.stateTopic, err)
	}
	return nil
}

func (s *Store) follow() {
	defer close(s.stopped)
	for {
		fetches := s.client.PollFetches(context.Background())
		if fetches.IsClientClosed() {
			return
		}
		s.addFetched(fetches)
		if fetches.Err() != nil && fetches.NumRecords() == 0 {
			time.Sleep(100 * time.Millisecond) // Sync reports what is wrong
		}
	}
}

func (s *Store) addFetched(fetches kgo.Fetches) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for record := range fetches.RecordsAll() {
		partition := kafkaconn.PartitionOf(record)
		err := s.addRecord(record)
		if record.Offset < s.nextOffsets[partition] {
			err = recreatedError(record.Topic)
		}
		s.nextOffsets[partition] = record.Offset + 1
		if s.unreadable == nil {
			s.unreadable = err
		}
	}
	close(s.advanced)
	s.advanced = make(chan struct{})
}

func recreatedError(topic string) error {
	return fmt.Errorf("topic %q was recreated or lost records: start Tailrace again", topic)
}

func (s *Store) addRecord(record *kgo.Record) error {
	if record.Topic == s.topic {
		letter, err := parseLetter(record)
		if letter.original != nil && letter.group == s.group {
			s.index.addLetter(letter)
		}
		return err
	}
	state, err := parseStateRecord(record)
	if err != nil || state.Group != s.group {
		return err
	}
	s.index.addStateRecord(state)
	if state.requestsReplay() {
		s.Nudge()
	}
	return nil
}

// Sync returns once the store knows all that the topics held when it was called.
func (s *Store) Sync(ctx context.Context) (err error) {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			s.synced = err == nil
		}
	}()
	for _, topic := range []string{s.stateTopic, s.topic} {
		if err := s.syncTopic(ctx, topic); err != nil {
			return fmt.Errorf("read topic %q: %w", topic, err)
		}
	}
	return nil
}

func (s *Store) syncTopic(ctx context.Context, topic string) error {
	s.mu.Lock()
	readBefore := maps.Clone(s.nextOffsets)
	s.mu.Unlock()

	starts, ends, err := s.bounds(ctx, topic)
	neverRead := readBefore[kafkaconn.TopicPartition{Topic: topic, Partition: 0}] == 0
	if errors.Is(err, kerr.UnknownTopicOrPartition) && neverRead {
		return nil
	}
	if err != nil {
		return err
	}
	for number, end := range ends {
		partition := kafkaconn.TopicPartition{Topic: topic, Partition: number}
		if end.Offset < readBefore[partition] {
			return recreatedError(topic)
		}
		if err := s.awaitEnd(ctx, partition, starts[number].Offset, end.Offset); err != nil {
			return err
		}
	}
	return nil
}

// awaitEnd waits until a partition has been read to end, and forgets the dead letters from before start.
func (s *Store) awaitEnd(ctx context.Context, partition kafkaconn.TopicPartition, start, end int64) error {
	for {
		s.mu.Lock()
		if partition.Topic == s.topic && start > s.starts[partition.Partition] {
			s.starts[partition.Partition] = start
			s.index.forgetBefore(partition.Partition, start)
		}
		reached := max(s.nextOffsets[partition], start) >= end
		advanced := s.advanced
		err := s.unreadable
		s.mu.Unlock()
		if reached || err != nil {
			return err
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("it is not read to its end yet; try again, and check that Tailrace may read it: %w", context.Cause(ctx))
		}
	}
}

func (s *Store) write(ctx context.Context, states []stateRecord) error {
	records := make([]*kgo.Record, len(states))
	for i, state := range states {
		records[i] = state.encode(s.stateTopic, s.group)
	}
	if err := s.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("write to topic %q (check that it exists and that Tailrace may write to it): %w", s.stateTopic, err)
	}
	return nil
}
