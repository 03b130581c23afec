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
	topicID string
	table   string
	// serial is that of the latest request for the table. After another, the admission no longer holds.
	serial     int64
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

func (g *Gate) remember(v *verdict, start schemaevo.TopicStart) admission {
	a := admission{topicID: v.id, table: v.writer.Options().Name, serial: v.serial, partitions: map[int32]admittedPartition{}}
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
	return a
}

func (g *Gate) admission(topic string) (a admission, found bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a, found = g.admitted[topic]
	return a, found
}

// Admitted is the gate's answer for newly assigned partitions.
type Admitted struct {
	// Resumptions say where those go on that do not go on from a commit of Tailrace's.
	Resumptions map[kafkaconn.TopicPartition]Resumption
	// Deferred are the topics that must not be written before Restart has admitted them.
	Deferred []string
}

// Resume first admits the topics that are new or have changed, since the member's next commit would hide their gaps.
func (g *Gate) Resume(ctx context.Context, assigned []kafkaconn.TopicPartition) (Admitted, error) {
	if len(assigned) == 0 {
		return Admitted{}, nil
	}
	s, err := g.survey(ctx, topicsOf(assigned), assigned)
	if err != nil {
		return Admitted{}, err
	}

	changed := slices.DeleteFunc(slices.Clone(assigned), func(id kafkaconn.TopicPartition) bool { return g.stillAdmitted(s, id) })
	deferred, err := g.Admit(ctx, s, topicsOf(changed))
	if err != nil {
		return Admitted{}, err
	}
	goingOn := slices.DeleteFunc(slices.Clone(assigned), func(id kafkaconn.TopicPartition) bool { return slices.Contains(deferred, id.Topic) })
	return Admitted{Resumptions: g.resumptions(s, goingOn), Deferred: deferred}, nil
}

func topicsOf(partitions []kafkaconn.TopicPartition) (topics []string) {
	for _, id := range partitions {
		topics = append(topics, id.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// resumptions returns those of the admissions that still hold for the survey's commits.
func (g *Gate) resumptions(s Survey, partitions []kafkaconn.TopicPartition) map[kafkaconn.TopicPartition]Resumption {
	found := map[kafkaconn.TopicPartition]Resumption{}
	for _, id := range partitions {
		a, _ := g.admission(id.Topic)
		p := a.partitions[id.Partition]
		if p.resumption != nil && p.commit == s.commit(id) {
			found[id] = *p.resumption
		}
	}
	return found
}

// stillAdmitted reports whether the topic's admission holds for the partition, which saves asking its table.
func (g *Gate) stillAdmitted(s Survey, id kafkaconn.TopicPartition) bool {
	a, found := g.admission(id.Topic)
	if !found || a.topicID != s.ids[id.Topic] || a.serial != g.requests.Requests(a.table).Serial {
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
	return err == nil && checkpoint.Format != 0 && checkpoint.Generation >= before.reusedIn && !g.predatesRebuild(a, commit)
}

// FetchCommits returns the group's commits. One from before an accepted gap or a rebuild may lie beyond
// records that are still unread, so it counts as none until the partition's owner has replaced it.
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
	return p.resumption != nil && p.resumption.ReplacesCommit && p.commit == commit || g.predatesRebuild(a, commit)
}

// predatesRebuild also finds the commit of a member that had not heard of the rebuild yet.
func (g *Gate) predatesRebuild(a admission, commit Commit) bool {
	requests := g.requests.Requests(a.table)
	if !requests.IsRebuilding() {
		return false
	}
	checkpoint, _ := events.ParseCheckpoint(commit.Metadata) // one that cannot be read has no number
	return checkpoint.Rebuild < requests.Rebuild.Number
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
