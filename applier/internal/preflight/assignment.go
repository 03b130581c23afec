package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/applier/internal/events"
	"tailrace/internal/kafkaconn"
	"tailrace/schemaevo"
)

// admission is what a topic looked like when it was admitted, and where its partitions go on.
type admission struct {
	topicID    string
	partitions map[int32]admittedPartition
}

type admittedPartition struct {
	start  int64
	commit Commit
	// reusedIn is the least generation of a commit that is not void.
	reusedIn int
	// resumption is nil if the partition goes on from the commit.
	resumption *Resumption
}

func (g *Gate) remember(v *verdict, start schemaevo.TopicStart) {
	a := admission{topicID: v.id, partitions: map[int32]admittedPartition{}}
	for _, p := range v.partitions {
		a.partitions[p.number] = admittedPartition{
			start:      p.start,
			commit:     p.commit,
			reusedIn:   start.Reused[p.number],
			resumption: v.resumption(p, v.gaps, start.Generation),
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.admitted[v.name] = a
}

func (g *Gate) admission(topic string) (a admission, found bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a, found = g.admitted[topic]
	return a, found
}

// Resume returns where newly assigned partitions go on, for those that do not go on from a commit of
// Tailrace's. It first admits the topics that are new or have changed, since the member's next commit
// would hide their gaps.
func (g *Gate) Resume(ctx context.Context, assigned []kafkaconn.TopicPartition) (map[kafkaconn.TopicPartition]Resumption, error) {
	if len(assigned) == 0 {
		return nil, nil
	}
	var topics []string
	for _, id := range assigned {
		topics = append(topics, id.Topic)
	}
	slices.Sort(topics)
	s, err := g.survey(ctx, slices.Compact(topics), assigned)
	if err != nil {
		return nil, err
	}

	var changed []string
	for _, id := range assigned {
		if !slices.Contains(changed, id.Topic) && !g.stillAdmitted(s, id) {
			changed = append(changed, id.Topic)
		}
	}
	if err := g.Admit(ctx, s, changed); err != nil {
		return nil, err
	}

	resumptions := map[kafkaconn.TopicPartition]Resumption{}
	for _, id := range assigned {
		a, _ := g.admission(id.Topic)
		p := a.partitions[id.Partition]
		if p.resumption != nil && p.commit == s.commit(id) {
			resumptions[id] = *p.resumption
		}
	}
	return resumptions, nil
}

// stillAdmitted reports whether the topic's admission holds for the partition, which saves asking its table.
func (g *Gate) stillAdmitted(s Survey, id kafkaconn.TopicPartition) bool {
	a, found := g.admission(id.Topic)
	if !found || a.topicID != s.ids[id.Topic] {
		return false
	}
	commit := s.commit(id)
	start, _ := s.starts.Lookup(id.Topic, id.Partition)
	before, existed := a.partitions[id.Partition]
	if existed && before.commit == commit {
		return before.start == start.Offset || before.resumption == nil
	}
	// A member has written since. If the partition was trimmed past its commit, the first fetch fails.
	checkpoint, err := events.ParseCheckpoint(commit.Metadata)
	return err == nil && checkpoint.Format != 0 && checkpoint.Generation >= before.reusedIn
}

// FetchCommits returns the group's commits. One from before an accepted gap may lie beyond records that
// are still unread, so it counts as none until the partition's owner has replaced it.
func (g *Gate) FetchCommits(ctx context.Context) (kadm.OffsetResponses, error) {
	commits, err := kafkaconn.FetchCommits(ctx, kadm.NewClient(g.admin), g.env.Config.Kafka.Group)
	for topic, partitions := range commits {
		for number, commit := range partitions {
			if g.replaces(kafkaconn.TopicPartition{Topic: topic, Partition: number}, Commit{Offset: commit.At, Metadata: commit.Metadata}) {
				commit.At = -1
				partitions[number] = commit
			}
		}
	}
	return commits, err
}

// replaces reports whether the commit is one that the partition's owner has yet to replace.
func (g *Gate) replaces(id kafkaconn.TopicPartition, commit Commit) bool {
	a, _ := g.admission(id.Topic)
	p := a.partitions[id.Partition]
	return p.resumption != nil && p.resumption.ReplacesCommit && p.commit == commit
}

// CatchUpTo returns the offsets that the group has committed once it has caught up with the survey.
func (g *Gate) CatchUpTo(s Survey) map[kafkaconn.TopicPartition]int64 {
	ends := s.ReadableEnds()
	s.starts.Each(func(start kadm.ListedOffset) {
		id := kafkaconn.TopicPartition{Topic: start.Topic, Partition: start.Partition}
		if g.replaces(id, s.commit(id)) {
			ends[id] = max(ends[id], start.Offset)
		}
	})
	return ends
}

// survey asks about the given topics until the brokers know them all, and the given partitions too.
func (g *Gate) survey(ctx context.Context, topics []string, partitions []kafkaconn.TopicPartition) (s Survey, err error) {
	cfg := *g.env.Config
	cfg.Kafka.Topics = topics
	cfg.Kafka.TopicsRegex = nil
	err = g.kafka.Do(ctx, kafkaconn.ReachingBrokers(cfg.Kafka), func(ctx context.Context) (err error) {
		s, err = TakeSurvey(ctx, g.admin, &cfg)
		if err != nil {
			return err
		}
		if len(s.Missing) > 0 {
			return fmt.Errorf("topics %q: %w", s.Missing, kerr.UnknownTopicOrPartition)
		}
		for _, id := range partitions {
			if _, listed := s.starts.Lookup(id.Topic, id.Partition); !listed {
				return fmt.Errorf("partition %d of topic %q: %w", id.Partition, id.Topic, kerr.UnknownTopicOrPartition)
			}
		}
		return nil
	})
	return s, err
}
