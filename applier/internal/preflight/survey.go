package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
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
	// stops has the barriers that open transactions keep partitions from passing.
	stops   map[kafkaconn.TopicPartition]int64
	commits kadm.OffsetResponses
	// epochEnds say where the leader epoch of each commit ended.
	epochEnds kadm.OffsetsForLeaderEpochs
	// ids has the topics' ids as Kafka's tools print them. Old brokers have none.
	ids      map[string]string
	cleanups map[string]cleanup
}

// TakeSurvey asks the brokers. It joins no group.
func TakeSurvey(ctx context.Context, client *kgo.Client, cfg *config.Config) (s Survey, err error) {
	// A ping reports why a broker cannot be reached. Other requests retry until they time out.
	if err := client.Ping(ctx); err != nil {
		return s, err
	}
	admin := kadm.NewClient(client)
	s.ids = map[string]string{}
	// Asking for the operations gets past the client's cache, which may have a deleted topic's id.
	topics, err := admin.ListTopics(kadm.WithAuthorizedOps(ctx), cfg.Kafka.Topics...)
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
			s.ids[topic.Topic] = kafkaconn.TopicID(topic)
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
	if s.stableEnds, err = kafkaconn.AllListed(admin.ListCommittedOffsets(ctx, s.Topics...)); err != nil {
		return s, err
	}
	s.epochEnds = s.listEpochEnds(ctx, admin)
	s.cleanups, err = describeCleanup(ctx, client, s.Topics)
	return s, err
}

// listEpochEnds leaves out what the brokers do not answer. The consumer asks the same before its first
// fetch, and stops if records were lost; the answers here only let the operator accept that.
func (s Survey) listEpochEnds(ctx context.Context, admin *kadm.Client) kadm.OffsetsForLeaderEpochs {
	var request kadm.OffsetForLeaderEpochRequest
	s.commits.Each(func(commit kadm.OffsetResponse) {
		_, exists := s.starts.Lookup(commit.Topic, commit.Partition)
		if exists && commit.LeaderEpoch >= 0 {
			request.Add(commit.Topic, commit.Partition, commit.LeaderEpoch)
		}
	})
	if len(request) == 0 {
		return nil
	}
	ends, _ := admin.OffsetForLeaderEpoch(ctx, request)
	return ends
}

func (s Survey) commit(id kafkaconn.TopicPartition) Commit {
	commit, found := s.commits.Lookup(id.Topic, id.Partition)
	if !found || commit.At < 0 {
		return Commit{Offset: -1}
	}
	return Commit{Offset: commit.At, Metadata: commit.Metadata}
}

// topic returns what the survey has of one topic, with the partitions in order.
func (s Survey) topic(name string) (*topic, error) {
	t := &topic{name: name, id: s.ids[name]}
	for _, number := range slices.Sorted(maps.Keys(s.starts[name])) {
		commit := s.commit(kafkaconn.TopicPartition{Topic: name, Partition: number})
		checkpoint, err := events.ParseCheckpoint(commit.Metadata)
		if err != nil {
			return nil, err
		}
		end, endKnown := s.ends.Lookup(name, number)
		epoch, epochKnown := s.epochEnds[name][number]
		beyondEnd := endKnown && commit.Offset > end.Offset
		beyondEpoch := epochKnown && epoch.Err == nil && epoch.EndOffset >= 0 && commit.Offset > epoch.EndOffset
		t.partitions = append(t.partitions, partition{
			number:     number,
			start:      s.starts[name][number].Offset,
			end:        end.Offset,
			commit:     commit,
			checkpoint: checkpoint,
			lostTail:   beyondEnd || beyondEpoch,
		})
	}
	return t, nil
}

// ReadableEnds returns the offset up to which each partition could be read. It leaves out the empty ones.
func (s Survey) ReadableEnds() map[kafkaconn.TopicPartition]int64 {
	ends := map[kafkaconn.TopicPartition]int64{}
	s.stableEnds.Each(func(end kadm.ListedOffset) {
		id := kafkaconn.TopicPartition{Topic: end.Topic, Partition: end.Partition}
		if stop, found := s.stops[id]; found {
			end.Offset = min(end.Offset, stop)
		}
		start, _ := s.starts.Lookup(end.Topic, end.Partition)
		if end.Offset > start.Offset {
			ends[id] = end.Offset
		}
	})
	return ends
}
