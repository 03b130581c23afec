package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
	"tailrace/internal/watermark"
)

const (
	// groupInterval is how often the whole group's progress is read. A round costs more with each partition. So while
	// nothing is unwritten, the wait is one groupInterval for every partitionsPerInterval, up to longestGroupInterval.
	groupInterval         = 5 * time.Second
	partitionsPerInterval = 500
	longestGroupInterval  = 20 * time.Second
)

// overview is how far the whole group had written each table at one moment. It does not change once made.
type overview struct {
	// at is zero until Kafka has answered.
	at         time.Time
	tables     []tableOverview
	partitions map[kafkaconn.TopicPartition]*groupPartition
	// problem says why the latest attempt failed. The other fields are then those of the last that did not.
	problem string
}

func (o *overview) isCurrent() bool { return !o.at.IsZero() && o.problem == "" }

// interval is the wait until the group's progress is read again.
func (o *overview) interval() time.Duration {
	if !o.isCurrent() {
		return groupInterval
	}
	for _, p := range o.partitions {
		if p.unlisted || p.behind() > 0 {
			return groupInterval
		}
	}
	intervals := max(len(o.partitions)/partitionsPerInterval, 1)
	return min(time.Duration(intervals)*groupInterval, longestGroupInterval)
}

type tableOverview struct {
	naming.TableTopics
	partitions []*groupPartition
	backlog    backlogHistory
	watermark  watermark.Table
}

// groupPartition is a partition as the group's commit shows it, whoever owns it.
type groupPartition struct {
	kafkaconn.TopicPartition
	// commit is the group's offset, or negative if it has none.
	commit int64
	// next is the offset of the first unwritten record.
	next, end int64
	// unlisted says that the brokers did not tell the end, for example while the partition has no leader.
	unlisted bool
	// newestWritten and oldestUnwritten are Kafka timestamps. Each is zero if there is no such record, or
	// if its time is not known.
	newestWritten, oldestUnwritten time.Time
	// stuckSince is when the partition was first seen with unwritten records at this commit.
	stuckSince time.Time
}

func (p *groupPartition) behind() int64 { return max(p.end-p.next, 0) }

// lacksTime reports whether the partition has unwritten records of an unknown age.
func (p *groupPartition) lacksTime() bool { return p.behind() > 0 && p.oldestUnwritten.IsZero() }

// WatchOverview follows the progress of all the group's tables until ctx ends. However many tables there
// are, a round takes a few requests to each broker.
func (c *Consumer) WatchOverview(ctx context.Context) {
	var latest overview
	for {
		next, err := c.takeOverview(ctx, latest)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			latest.problem = describeKafkaProblem(err)
		default:
			latest = next
		}
		c.mu.Lock()
		c.overview = latest
		c.mu.Unlock()
		if retry.Sleep(ctx, latest.interval()) != nil {
			return
		}
	}
}

func describeKafkaProblem(err error) string {
	_, isKafkasAnswer := errors.AsType[*kerr.Error](err)
	if isKafkasAnswer {
		return fmt.Sprintf("Kafka does not tell the group's progress: %v", err)
	}
	return fmt.Sprintf("Kafka is unreachable: %v", err)
}

func (c *Consumer) takeOverview(ctx context.Context, before overview) (overview, error) {
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AttemptTimeout)
	defer cancel()
	topics, err := c.subscribedTopics(ctx)
	if err != nil {
		return overview{}, err
	}
	// With the ends listed first, what is produced and written meanwhile does not count as behind.
	var ends kadm.ListedOffsets
	if len(topics) > 0 {
		ends, err = c.admin().ListEndOffsets(ctx, topics...)
	}
	// If only some brokers answer, only the others' tables are unknown.
	shardErrors, isOfShards := errors.AsType[*kadm.ShardErrors](err)
	if err != nil && (!isOfShards || shardErrors.AllFailed) {
		return overview{}, err
	}
	commits, err := c.fetchCommits(ctx)
	if err != nil {
		return overview{}, err
	}
	details, err := c.listTopics(ctx, topics)
	if err != nil {
		return overview{}, err
	}

	o := overview{at: time.Now(), partitions: map[kafkaconn.TopicPartition]*groupPartition{}}
	for _, group := range naming.GroupByTable(*c.opts.Config, topics) {
		table := tableOverview{TableTopics: group}
		counts := map[string]int32{}
		for _, topic := range group.Topics {
			counts[topic] = int32(len(details[topic].Partitions))
			for _, number := range partitionNumbers(details[topic]) {
				p := newGroupPartition(kafkaconn.TopicPartition{Topic: topic, Partition: number}, commits, ends)
				p.continueFrom(before.partitions[p.TopicPartition], o.at)
				o.partitions[p.TopicPartition] = p
				table.partitions = append(table.partitions, p)
			}
		}
		table.watermark = commits.Watermark(group, counts)
		o.tables = append(o.tables, table)
	}
	c.findOldestUnwritten(ctx, o.partitions)
	o.extendBacklogs(before)
	return o, nil
}

// subscribedTopics returns sorted names. A topic that the settings name need not exist yet.
func (c *Consumer) subscribedTopics(ctx context.Context) ([]string, error) {
	cfg := c.opts.Config
	topics := slices.Clone(cfg.Kafka.Topics)
	if cfg.Kafka.TopicsRegex != nil {
		all, err := c.admin().ListTopics(ctx)
		if err != nil {
			return nil, err
		}
		topics = all.Names()
	}
	topics = slices.DeleteFunc(topics, func(topic string) bool { return !cfg.Subscribes(topic) })
	slices.Sort(topics)
	return slices.Compact(topics), nil
}

// listTopics is for a list that may be empty, which the client would take for all topics.
func (c *Consumer) listTopics(ctx context.Context, topics []string) (kadm.TopicDetails, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	return c.admin().ListTopics(ctx, topics...)
}

// partitionNumbers gives a topic that exists but cannot be described one partition, which is never listed.
func partitionNumbers(topic kadm.TopicDetail) []int32 {
	if topic.Err != nil && !errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
		return []int32{-1}
	}
	return topic.Partitions.Numbers()
}

func newGroupPartition(id kafkaconn.TopicPartition, commits *GroupCommits, ends kadm.ListedOffsets) *groupPartition {
	p := &groupPartition{TopicPartition: id, commit: -1}
	end, isListed := ends.Lookup(id.Topic, id.Partition)
	if !isListed || end.Err != nil {
		p.unlisted = true
		return p
	}
	p.end = end.Offset

	commit, isCommitted := commits.Offsets.Lookup(id.Topic, id.Partition)
	if !isCommitted || commit.At < 0 {
		return p
	}
	p.commit = commit.At
	p.next = commit.At
	if millis := commits.Checkpoint(id.Topic, id.Partition).WrittenThrough(); millis > 0 {
		p.newestWritten = time.UnixMilli(millis)
	}
	return p
}

// continueFrom keeps what is known of the unwritten records if the commit has not moved. before may be nil.
func (p *groupPartition) continueFrom(before *groupPartition, now time.Time) {
	isStillStuck := before != nil && before.commit == p.commit && before.behind() > 0
	if !isStillStuck {
		p.stuckSince = now
		return
	}
	p.next = before.next
	p.oldestUnwritten = before.oldestUnwritten
	p.stuckSince = before.stuckSince
}

func (o *overview) extendBacklogs(before overview) {
	histories := make(map[naming.TableRef]backlogHistory, len(before.tables))
	for _, t := range before.tables {
		histories[t.Ref] = t.backlog
	}
	for i := range o.tables {
		t := &o.tables[i]
		if slices.ContainsFunc(t.partitions, func(p *groupPartition) bool { return p.unlisted }) {
			continue
		}
		sample := backlogSample{at: o.at}
		for _, p := range t.partitions {
			sample.behind += p.behind()
			sample.written += p.next
		}
		t.backlog = histories[t.Ref].with(sample)
	}
}
