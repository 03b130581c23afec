package preflight

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
	"tailrace/internal/kafkaconn"
)

// Survey is the chosen topics and the group's offsets at one moment.
type Survey struct {
	// Topics exist. Missing are listed in the settings, and do not.
	Topics, Missing []string

	starts, ends kadm.ListedOffsets
	// stableEnds stop short of open transactions.
	stableEnds kadm.ListedOffsets
	commits    kadm.OffsetResponses
}

// TakeSurvey asks the brokers. It joins no group.
func TakeSurvey(ctx context.Context, client *kgo.Client, cfg *config.Config) (s Survey, err error) {
	// A ping reports why a broker cannot be reached. Other requests retry until they time out.
	if err := client.Ping(ctx); err != nil {
		return s, err
	}
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopics(ctx, cfg.Kafka.Topics...)
	if err != nil {
		return s, err
	}
	for _, topic := range topics.Sorted() {
		switch {
		case !cfg.Subscribes(topic.Topic):
		case errors.Is(topic.Err, kerr.UnknownTopicOrPartition):
			s.Missing = append(s.Missing, topic.Topic)
		case topic.Err != nil:
			return s, fmt.Errorf("topic %q: %w", topic.Topic, topic.Err)
		default:
			s.Topics = append(s.Topics, topic.Topic)
		}
	}
	if len(s.Topics) == 0 {
		return s, nil
	}
	// Other members move on meanwhile. In this order, a commit never wrongly lies outside its partition.
	if s.starts, err = kafkaconn.AllListed(admin.ListStartOffsets(ctx, s.Topics...)); err != nil {
		return s, err
	}
	if s.commits, err = kafkaconn.FetchCommits(ctx, admin, cfg.Kafka.Group); err != nil {
		return s, err
	}
	if s.ends, err = kafkaconn.AllListed(admin.ListEndOffsets(ctx, s.Topics...)); err != nil {
		return s, err
	}
	s.stableEnds, err = kafkaconn.AllListed(admin.ListCommittedOffsets(ctx, s.Topics...))
	return s, err
}

// ReadableEnds returns the offset up to which each partition could be read. It leaves out the empty ones.
func (s Survey) ReadableEnds() map[kafkaconn.TopicPartition]int64 {
	ends := map[kafkaconn.TopicPartition]int64{}
	s.stableEnds.Each(func(end kadm.ListedOffset) {
		start, _ := s.starts.Lookup(end.Topic, end.Partition)
		if end.Offset > start.Offset {
			ends[kafkaconn.TopicPartition{Topic: end.Topic, Partition: end.Partition}] = end.Offset
		}
	})
	return ends
}
