package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/internal/kafkaconn"
)

const kafkaTimeout = time.Minute

type partitionID struct {
	topic     string
	partition int32
}

// stream is a partition as it was read.
type stream struct {
	partitionID
	// commit is -1 if the group has none. next is the offset that has yet to be read.
	start, commit, end, next int64
	// compactable is true unless the topic is known not to be compacted, and gaps once an offset was found to be empty.
	compactable, gaps bool
}

func (s *stream) compacted() bool { return s.compactable && s.gaps }

func (s *stream) cut() bool { return s.start > 0 || s.compacted() }

type streams []*stream

// mayHaveLost takes any of a shared table's topics, since a stamp does not name its own.
func (all streams) mayHaveLost(at cdc.Stamp) bool {
	return slices.ContainsFunc(all, func(s *stream) bool {
		return s.partition == at.Partition && (at.Offset < s.start || s.compacted() && at.Offset < s.end)
	})
}

func (all streams) trimmed(at place) bool {
	return slices.ContainsFunc(all, func(s *stream) bool { return s.partitionID == at.partitionID && at.offset < s.start })
}

// ask repeats a request while its failure is a passing one.
func ask[T any](ctx context.Context, what string, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	answer, err := backoff.Retry(ctx, func() (T, error) {
		answer, err := request(ctx)
		if err != nil && !kerr.IsRetriable(err) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithMaxElapsedTime(kafkaTimeout/2))
	if _, err = kafkaconn.Explain(err); err != nil {
		err = fmt.Errorf("%s: %w", what, err)
	}
	return answer, err
}

func (v *verifier) commits(ctx context.Context) (kadm.OffsetResponses, error) {
	return ask(ctx, "fetch the group's offsets", func(ctx context.Context) (kadm.OffsetResponses, error) {
		commits, err := v.admin.FetchOffsets(ctx, v.cfg.Kafka.Group)
		if err == nil {
			err = commits.Error()
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil, nil
		}
		return commits, err
	})
}

func listOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics []string) (kadm.ListedOffsets, error) {
	return ask(ctx, "list the topics' offsets", func(ctx context.Context) (kadm.ListedOffsets, error) {
		offsets, err := list(ctx, topics...)
		if err == nil {
			err = offsets.Error()
		}
		return offsets, err
	})
}

// streams returns the topics' partitions as they are now.
func (v *verifier) streams(ctx context.Context, topics []string, commits kadm.OffsetResponses) (all streams, err error) {
	ends, err := listOffsets(ctx, v.admin.ListCommittedOffsets, topics)
	if err != nil {
		return nil, err
	}
	starts, err := listOffsets(ctx, v.admin.ListStartOffsets, topics)
	if err != nil {
		return nil, err
	}
	// Without leave to describe a topic, any gap in it is put down to compaction.
	configs, _ := ask(ctx, "describe the topics", func(ctx context.Context) (kadm.ResourceConfigs, error) {
		return v.admin.DescribeTopicConfigs(ctx, topics...)
	})
	for _, topic := range topics {
		described, _ := configs.On(topic, nil)
		plain := slices.ContainsFunc(described.Configs, func(c kadm.Config) bool {
			return c.Key == "cleanup.policy" && !strings.Contains(c.MaybeValue(), "compact")
		})
		for partition := range int32(len(ends[topic])) {
			start := starts[topic][partition].Offset
			s := &stream{partitionID: partitionID{topic, partition}, start: start, next: start, commit: -1, end: ends[topic][partition].Offset, compactable: !plain}
			if commit, found := commits.Lookup(topic, partition); found {
				s.commit = commit.At
			}
			all = append(all, s)
		}
	}
	return all, nil
}

// readLog passes visit each stream's records, from its start to its end. It joins no group.
func (v *verifier) readLog(ctx context.Context, all streams, visit func(stream int, records []*kgo.Record) error) error {
	offsets, open := map[string]map[int32]kgo.Offset{}, map[partitionID]int{}
	for i, s := range all {
		if s.start >= s.end {
			continue
		}
		if offsets[s.topic] == nil {
			offsets[s.topic] = map[int32]kgo.Offset{}
		}
		offsets[s.topic][s.partition], open[s.partitionID] = kgo.NewOffset().At(s.start), i
	}
	if len(open) == 0 {
		return nil
	}
	client, err := kgo.NewClient(slices.Concat(v.connection, []kgo.Opt{
		kgo.ConsumePartitions(offsets), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// Without control records, a transactional topic would never be read to its end.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		// A fetch is held decompressed, and events compress well.
		kgo.FetchMaxWait(100 * time.Millisecond), kgo.FetchMaxBytes(1 << 20), kgo.MaxConcurrentFetches(2), kgo.MaxDecompressBatchBytes(256 << 20),
	})...)
	if err != nil {
		return err
	}
	defer client.Close()
	for len(open) > 0 && err == nil {
		waiting, cancel := context.WithTimeout(ctx, kafkaTimeout)
		fetches := client.PollRecords(waiting, 2000)
		if cancel(); errors.Is(fetches.Err(), kerr.OffsetOutOfRange) {
			return errors.New("retention deleted records while they were being read: verify again")
		} else if _, err := kafkaconn.Explain(fetches.Err()); err != nil {
			return fmt.Errorf("read the topics (check that their partitions have leaders, and that Tailrace has READ on them): %w", err)
		}
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			id := partitionID{fetched.Topic, fetched.Partition}
			if i, wanted := open[id]; wanted && err == nil {
				if err = visit(i, all[i].advance(fetched.Records)); all[i].next >= all[i].end {
					delete(open, id)
					client.PauseFetchPartitions(map[string][]int32{id.topic: {id.partition}})
				}
			}
		})
	}
	return err
}

// advance returns the records that lie before the end.
func (s *stream) advance(records []*kgo.Record) []*kgo.Record {
	for i, record := range records {
		s.gaps = s.gaps || min(record.Offset, s.end) > s.next
		if s.next = min(record.Offset+1, s.end); record.Offset >= s.end {
			return records[:i]
		}
	}
	return records
}
