package dlq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/kafkaconn"
)

const (
	fetchTimeout = 30 * time.Second
	// Reading through a gap of up to this many dead letters is quicker than connecting again.
	maxGapToReadThrough = 1000
)

func fetchOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMaxWait(500 * time.Millisecond),
		// Dead letters compress well, and each fetch is held decompressed.
		kgo.FetchMaxBytes(256 << 10),
	}
}

// bounds returns the first offset and the last stable offset of each of the topic's partitions.
func (s *Store) bounds(ctx context.Context, topic string) (starts, ends map[int32]kadm.ListedOffset, err error) {
	admin := kadm.NewClient(s.client)
	listedStarts, err := kafkaconn.AllListed(admin.ListStartOffsets(ctx, topic))
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		// The client caches that answer, and the topic may have been made since. This context goes past the cache.
		ctx = kadm.WithAuthorizedOps(ctx)
		listedStarts, err = kafkaconn.AllListed(admin.ListStartOffsets(ctx, topic))
	}
	if err != nil {
		return nil, nil, err
	}
	listedEnds, err := kafkaconn.AllListed(admin.ListCommittedOffsets(ctx, topic))
	return listedStarts[topic], listedEnds[topic], err
}

// Read passes visit the partition's records from one offset up to another, which is exclusive,
// until visit returns false. It reports whether the topic still holds the start of that range.
func (s *Store) Read(ctx context.Context, topic string, partition int32, from, to int64, visit func(*kgo.Record) bool) (whole bool, err error) {
	starts, ends, err := s.bounds(ctx, topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read topic %q: %w", topic, err)
	}

	wanted := kafkaconn.Range{
		TopicPartition: kafkaconn.TopicPartition{Topic: topic, Partition: partition},
		From:           max(from, starts[partition].Offset),
		To:             min(to, ends[partition].Offset),
	}
	reader := kafkaconn.RangeReader{Options: slices.Concat(fetchOptions(), s.connection), Timeout: fetchTimeout}
	err = reader.Read(ctx, []kafkaconn.Range{wanted}, func(_ int, records []*kgo.Record) error {
		for _, record := range records {
			if record.Attrs.IsControl() {
				continue
			}
			if !visit(record) {
				return kafkaconn.ErrSkipRest
			}
		}
		return nil
	})
	if err != nil {
		return false, fmt.Errorf("read topic %q: %w", topic, err)
	}
	return from >= starts[partition].Offset, nil
}

// ErrGone says that Kafka no longer holds an entry's event.
var ErrGone = errors.New("the event is no longer in Kafka: take a snapshot of its table, and discard the entry")

// Originals returns each entry's event as it was in its source topic, or nil for one that is gone.
func (s *Store) Originals(ctx context.Context, entries []Entry) ([]*kgo.Record, error) {
	letters, err := s.readLetters(ctx, entries)
	originals := make([]*kgo.Record, len(entries))
	for i := 0; err == nil && i < len(letters); i++ {
		originals[i], err = s.original(ctx, letters[i])
	}
	return originals, err
}

// original returns a dead letter's event. For a pointer, it reads the source topic.
func (s *Store) original(ctx context.Context, l storedLetter) (original *kgo.Record, err error) {
	if !l.pointer {
		return l.original, nil
	}
	at := l.original
	_, err = s.Read(ctx, at.Topic, at.Partition, at.Offset, at.Offset+1, func(record *kgo.Record) bool {
		// Another time means another topic of that name.
		if record.Timestamp.Equal(at.Timestamp) || record.Timestamp.UnixMilli() <= 0 {
			original = record
		}
		return false
	})
	return original, err
}

// readLetters returns each entry's dead letter, or the zero value for one that is gone.
func (s *Store) readLetters(ctx context.Context, entries []Entry) ([]storedLetter, error) {
	// entryAt has the index of each entry, by its dead letter's partition and offset.
	entryAt := map[int32]map[int64]int{}
	for i, e := range entries {
		if entryAt[e.location.Partition] == nil {
			entryAt[e.location.Partition] = map[int64]int{}
		}
		entryAt[e.location.Partition][e.location.Offset] = i
	}

	letters := make([]storedLetter, len(entries))
	for partition, byOffset := range entryAt {
		keepIfWanted := func(record *kgo.Record) bool {
			i, wanted := byOffset[record.Offset]
			if !wanted {
				return true
			}
			letter, _ := parseLetter(detached(record))
			if letter.location == entries[i].location {
				letters[i] = letter
			}
			return true
		}
		for _, run := range splitAtGaps(slices.Sorted(maps.Keys(byOffset))) {
			if _, err := s.Read(ctx, s.topic, partition, run[0], run[len(run)-1]+1, keepIfWanted); err != nil {
				return nil, err
			}
		}
	}
	return letters, nil
}

// splitAtGaps divides sorted offsets into runs that are each worth reading in one go.
func splitAtGaps(offsets []int64) [][]int64 {
	var runs [][]int64
	start := 0
	for end := 1; end <= len(offsets); end++ {
		if end == len(offsets) || offsets[end]-offsets[end-1] > maxGapToReadThrough {
			runs = append(runs, offsets[start:end])
			start = end
		}
	}
	return runs
}

// detached copies a record, which would otherwise keep its whole fetch in memory.
func detached(record *kgo.Record) *kgo.Record {
	copied := *record
	copied.Key = slices.Clone(record.Key)
	copied.Value = slices.Clone(record.Value)
	copied.Headers = slices.Clone(record.Headers)
	for i := range copied.Headers {
		copied.Headers[i].Value = slices.Clone(copied.Headers[i].Value)
	}
	return &copied
}
