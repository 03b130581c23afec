package applier

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/applier/internal/barrier"
	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/progress"
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/watermark"
)

func (a *Applier) newPublisher(read func(context.Context) (progress.Reading, error), leads func() bool) *progress.Publisher {
	return progress.NewPublisher(progress.Options{
		Config:        a.env.Config,
		Destination:   a.env.Destination,
		Log:           a.env.Log,
		Read:          read,
		Leads:         leads,
		LastStatement: a.env.LastStatement,
	})
}

// progressReader takes the progress table's rows from Kafka. It is not safe for concurrent use.
type progressReader struct {
	cfg     *config.Config
	clients *kafkaClients
	member  *consumer.Consumer
	topics  barrier.Kafka

	// latest was made from these commits and counts. While they stand, it costs at most one request to read again.
	latest  progress.Reading
	commits *consumer.GroupCommits
	open    map[string]dlq.Open
}

// read fetches the commits first, so that it misses no partition or dead letter that their watermarks cover.
func (r *progressReader) read(ctx context.Context) (progress.Reading, error) {
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AttemptTimeout)
	defer cancel()
	reading := progress.Reading{At: time.Now(), Rows: map[progress.Key]progress.Row{}}
	commits, err := r.member.Commits(ctx)
	if err != nil || len(commits.Offsets) == 0 {
		return reading, err
	}
	if open, _ := r.clients.store.OpenByTopic(); commits == r.commits && maps.Equal(open, r.open) {
		return r.latest, nil
	}

	topics, err := r.listTopics(ctx, commits)
	if err != nil || len(topics) == 0 {
		return reading, err
	}
	counts, err := r.topics.CountPartitions(ctx, topics)
	if err != nil {
		return reading, err
	}
	err = r.clients.store.Sync(ctx)
	mayNotCount := mayNotReadTopic(err)
	if err != nil && !mayNotCount {
		return reading, err
	}
	open, _ := r.clients.store.OpenByTopic()

	for _, table := range naming.GroupByTable(*r.cfg, topics) {
		reading.HasStreamedTables = reading.HasStreamedTables || table.Options.WriteMode == config.WriteStream
		row := progress.Row{Table: watermarkOf(table, commits, counts), OpenDeadLetters: int64(openDeadLettersOf(table, open))}
		if mayNotCount {
			row.OpenDeadLetters = progress.Uncounted
		}
		isRebuilding := r.clients.requests.Requests(table.Options.Name).IsRebuilding()
		if !row.LiveThrough.IsZero() && !isRebuilding && wasCreated(table, commits) {
			reading.Rows[progressKey(r.cfg, table.Options.Name)] = row
		}
	}
	r.commits = nil
	if !r.mayChangeWithoutCommit(counts) {
		r.latest = reading
		r.commits = commits
		r.open = open
	}
	return reading, nil
}

// mayChangeWithoutCommit reports whether a table was left out for a reason that passes by itself.
func (r *progressReader) mayChangeWithoutCommit(counts map[string]barrier.Count) bool {
	for _, count := range counts {
		if count.Err != nil && !errors.Is(count.Err, kerr.UnknownTopicOrPartition) {
			return true
		}
	}
	for _, requests := range r.clients.requests.AllRequests() {
		if requests.IsRebuilding() {
			return true
		}
	}
	return false
}

// listTopics asks for all of the cluster's only if a shared table may have one that the group has not read yet.
func (r *progressReader) listTopics(ctx context.Context, commits *consumer.GroupCommits) ([]string, error) {
	topics := slices.AppendSeq(slices.Clone(r.cfg.Kafka.Topics), maps.Keys(commits.Offsets))
	if r.cfg.Kafka.TopicsRegex != nil && len(r.cfg.SharedTables) > 0 {
		all, err := kadm.NewClient(r.clients.admin).ListTopics(ctx)
		if err != nil {
			return nil, err
		}
		topics = all.Names()
	}
	topics = slices.DeleteFunc(topics, func(topic string) bool { return !r.cfg.Subscribes(topic) })
	slices.Sort(topics)
	return slices.Compact(topics), nil
}

func watermarkOf(table naming.TableTopics, commits *consumer.GroupCommits, counts map[string]barrier.Count) watermark.Table {
	partitions := map[string]int32{}
	for _, topic := range table.Topics {
		if counts[topic].Err != nil {
			return watermark.Table{}
		}
		partitions[topic] = counts[topic].Partitions
	}
	return commits.Watermark(table, partitions)
}

// wasCreated is false for a topic that has had no change, such as one of Debezium's own.
func wasCreated(table naming.TableTopics, commits *consumer.GroupCommits) bool {
	for _, topic := range table.Topics {
		for _, checkpoint := range commits.Checkpoints[topic] {
			if checkpoint.TableID != "" {
				return true
			}
		}
	}
	return false
}

func progressKey(cfg *config.Config, name string) progress.Key {
	schema, table := cfg.Routing.Split(name)
	if schema == "" {
		schema = cfg.DefaultSchema()
	}
	return progress.Key{Schema: schema, Table: table}
}
