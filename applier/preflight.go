package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/schemaevo"
)

// survey is the chosen topics as they are at the start.
type survey struct {
	topics     []string
	starts     kadm.ListedOffsets
	ends       kadm.ListedOffsets
	stableEnds kadm.ListedOffsets
	commits    kadm.OffsetResponses
	missing    []string
}

// preflight refuses, before anything is written, a start that would leave a mirror partial or
// shared. It does so even for topics that have nothing new.
func (c *consumer) preflight(ctx context.Context, options RunOptions) error {
	var s survey
	err := c.retryKafka(ctx, c.reachingKafka(), func(ctx context.Context) (err error) {
		if err = c.reach(ctx, c.cfg.Kafka); err == nil {
			s, err = c.survey(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(s.topics) == 0 && options.UntilCaughtUp {
		return errors.New("none of the chosen topics exists: check TAILRACE_KAFKA_TOPICS, or TAILRACE_KAFKA_TOPICS_REGEX, which must match a whole name")
	}
	if len(s.topics) == 0 || len(s.missing) > 0 {
		c.log.Warn("waiting for topics that do not exist yet", zap.Strings("listed", s.missing), zap.Strings("found", s.topics))
	}
	for _, warning := range c.cfg.UnusedTableOptions(s.topics) {
		c.log.Warn(warning)
	}
	if err := c.checkTables(ctx, s); err != nil {
		return err
	}
	if options.UntilCaughtUp {
		c.targets = map[partitionID]int64{}
		s.stableEnds.Each(func(end kadm.ListedOffset) {
			if start, _ := s.starts.Lookup(end.Topic, end.Partition); end.Offset > start.Offset {
				c.targets[partitionID{end.Topic, end.Partition}] = end.Offset
			}
		})
	}
	if c.cfg.HaltOnBadEvent {
		return nil
	}
	return c.retryKafka(ctx, "prepare for dead letters", func(ctx context.Context) error {
		warning, err := c.deadLetters.Prepare(ctx)
		if warning != "" {
			c.log.Warn(warning)
		}
		if err == nil {
			if err := c.letters.Prepare(ctx); err != nil {
				c.log.Warn("dead letters cannot be replayed or discarded", zap.Error(err))
			}
		}
		return err
	})
}

func (c *consumer) reachingKafka() string {
	return fmt.Sprintf("reach Kafka at TAILRACE_KAFKA_BROKERS %v", c.cfg.Kafka.Brokers)
}

func (c *consumer) survey(ctx context.Context) (s survey, err error) {
	admin, kafka := kadm.NewClient(c.admin), c.cfg.Kafka
	// A ping reports why a broker cannot be reached; other requests retry until they time out.
	if err := c.admin.Ping(ctx); err != nil {
		return s, err
	}
	topics, err := admin.ListTopics(ctx, kafka.Topics...)
	if err != nil {
		return s, err
	}
	for _, topic := range topics.Sorted() {
		switch {
		case !c.cfg.Subscribes(topic.Topic):
		case errors.Is(topic.Err, kerr.UnknownTopicOrPartition):
			s.missing = append(s.missing, topic.Topic)
		case topic.Err != nil:
			return s, fmt.Errorf("topic %q: %w", topic.Topic, topic.Err)
		default:
			s.topics = append(s.topics, topic.Topic)
		}
	}
	if len(s.topics) == 0 {
		return s, nil
	}
	// Other members move on meanwhile. In this order, a commit is never wrongly outside the log.
	if s.starts, err = listed(admin.ListStartOffsets(ctx, s.topics...)); err != nil {
		return s, err
	}
	if s.commits, err = c.fetchCommits(ctx); err != nil {
		return s, err
	}
	if s.ends, err = listed(admin.ListEndOffsets(ctx, s.topics...)); err != nil {
		return s, err
	}
	s.stableEnds, err = listed(admin.ListCommittedOffsets(ctx, s.topics...))
	return s, err
}

func listed(offsets kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	if err == nil {
		err = offsets.Error()
	}
	return offsets, err
}

func (c *consumer) fetchCommits(ctx context.Context) (kadm.OffsetResponses, error) {
	commits, err := kadm.NewClient(c.admin).FetchOffsets(ctx, c.cfg.Kafka.Group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	if err == nil {
		err = commits.Error()
	}
	return commits, err
}

// checkTables asks each table whether it would admit an empty batch of each of its partitions.
func (c *consumer) checkTables(ctx context.Context, s survey) error {
	var tables []config.Table
	batches := map[string][]*batch{}
	for _, topic := range s.topics {
		options := c.cfg.TableFor(topic)
		name := options.Name
		if batches[schemaevo.NormalizeName(name)] == nil {
			tables = append(tables, options)
		}
		empty, err := c.resumePoints(s, topic)
		if err != nil {
			return err
		}
		batches[schemaevo.NormalizeName(name)] = append(batches[schemaevo.NormalizeName(name)], empty...)
	}
	for _, options := range tables {
		if err := c.newPipeline(options, badEventPolicy{}).admit(ctx, batches[schemaevo.NormalizeName(options.Name)]); err != nil {
			return err
		}
	}
	return nil
}

// resumePoints returns an empty batch at the checkpoint of each of the topic's partitions.
func (c *consumer) resumePoints(s survey, topic string) (batches []*batch, err error) {
	var trimmed, foreign []int32
	for number, start := range s.starts[topic] {
		b := &batch{partitionID: partitionID{topic, number}}
		batches = append(batches, b)
		commit, committed := s.commits.Lookup(topic, number)
		if !committed || commit.At < 0 {
			if start.Offset > 0 {
				trimmed = append(trimmed, number)
			}
			continue
		}
		if end, known := s.ends.Lookup(topic, number); commit.At < start.Offset || known && commit.At > end.Offset {
			return nil, outOfRange(b.partitionID, fmt.Errorf("it is %d, and the log runs from %d to %d", commit.At, start.Offset, end.Offset))
		}
		if b.before, err = parseCheckpoint(commit.Metadata); err != nil {
			return nil, err
		}
		if b.before.Format == 0 && commit.At > 0 {
			foreign = append(foreign, number)
		}
	}
	if slices.Sort(trimmed); len(trimmed) > 0 {
		c.log.Warn("the start of the topic was deleted before this group read it; the mirror is partial until you take a Debezium snapshot",
			zap.String("topic", topic), zap.Int32s("partitions", trimmed))
	}
	if slices.Sort(foreign); len(foreign) > 0 {
		c.log.Warn("another program set the group's offsets; the mirror is partial unless it already holds the events before them",
			zap.String("topic", topic), zap.Int32s("partitions", foreign))
	}
	return batches, nil
}
