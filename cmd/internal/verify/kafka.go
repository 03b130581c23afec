package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
)

const kafkaTimeout = time.Minute

// askKafka repeats a request while its error is transient.
func askKafka[T any](ctx context.Context, what string, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	var answer T
	policy := retry.Policy{Budget: kafkaTimeout / 2, IsTransient: kerr.IsRetriable}
	err := policy.Do(ctx, func() (err error) {
		answer, err = request(ctx)
		return err
	})
	if err != nil {
		_, explained := kafkaconn.Explain(err)
		return answer, fmt.Errorf("%s: %w", what, explained)
	}
	return answer, nil
}

func (v *verifier) fetchCommits(ctx context.Context) (kadm.OffsetResponses, error) {
	return askKafka(ctx, "fetch the group's offsets", func(ctx context.Context) (kadm.OffsetResponses, error) {
		return kafkaconn.FetchCommits(ctx, v.admin, v.cfg.Kafka.Group)
	})
}

func listOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics []string) (kadm.ListedOffsets, error) {
	return askKafka(ctx, "list the topics' offsets", func(ctx context.Context) (kadm.ListedOffsets, error) {
		return kafkaconn.AllListed(list(ctx, topics...))
	})
}

// listPartitions returns the topics' partitions with their present bounds.
func (v *verifier) listPartitions(ctx context.Context, topics []string, commits kadm.OffsetResponses) (partitions, error) {
	ends, open, err := v.listReadableEnds(ctx, topics)
	if err != nil {
		return nil, err
	}
	starts, err := listOffsets(ctx, v.admin.ListStartOffsets, topics)
	if err != nil {
		return nil, err
	}
	// If Tailrace may not describe a topic, any gap in it is put down to compaction.
	configs, _ := askKafka(ctx, "describe the topics", func(ctx context.Context) (kadm.ResourceConfigs, error) {
		return v.admin.DescribeTopicConfigs(ctx, topics...)
	})

	var all partitions
	for _, topic := range topics {
		described, _ := configs.On(topic, nil)
		neverCompacted := slices.ContainsFunc(described.Configs, func(c kadm.Config) bool {
			return c.Key == "cleanup.policy" && !strings.Contains(c.MaybeValue(), "compact")
		})
		for number := range int32(len(ends[topic])) {
			p := &partition{
				TopicPartition: kafkaconn.TopicPartition{Topic: topic, Partition: number},
				start:          starts[topic][number].Offset,
				end:            ends[topic][number].Offset,
				next:           starts[topic][number].Offset,
				commit:         noCommit,
				mayBeCompacted: !neverCompacted,
			}
			if commit, found := commits.Lookup(topic, number); found {
				p.commit = commit.At
			}
			p.noteTransactions(open)
			all = append(all, p)
		}
	}
	return all, nil
}

// readPartitions passes visit each partition's records, from its start to its end, and notes the gaps.
func (v *verifier) readPartitions(ctx context.Context, all partitions, visit func(partitionIndex int, records []*kgo.Record) error) error {
	ranges := make([]kafkaconn.Range, len(all))
	for i, p := range all {
		ranges[i] = kafkaconn.Range{TopicPartition: p.TopicPartition, From: p.start, To: p.end}
	}
	reader := kafkaconn.RangeReader{
		Options: slices.Concat(v.connection, []kgo.Opt{
			// Skipping deleted records in silence would make their rows look wrong.
			kgo.ConsumeResetOffset(kgo.NoResetOffset()),
			// A fetch is held decompressed, and events compress well.
			kgo.FetchMaxBytes(1 << 20),
			kgo.MaxConcurrentFetches(2),
		}),
		Timeout:    kafkaTimeout,
		MaxRecords: 2000,
	}

	var visitErr error
	err := reader.Read(ctx, ranges, func(index int, records []*kgo.Record) error {
		all[index].noteRead(records)
		visitErr = visit(index, records)
		return visitErr
	})
	if err == nil {
		for _, p := range all {
			p.noteEnd()
		}
		return nil
	}
	if visitErr != nil {
		return visitErr
	}
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return errors.New("retention deleted records while they were being read: verify again")
	}
	_, explained := kafkaconn.Explain(err)
	return fmt.Errorf("read the topics (check that their partitions have leaders, and that Tailrace has READ on them): %w", explained)
}
