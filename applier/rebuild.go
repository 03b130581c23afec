package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
	"tailrace/schemaevo"
)

// keySampleRecords is how many records, at each end of a partition, are read to learn the events' key.
const keySampleRecords = 20

// rebuildFacts are what Kafka and the warehouse say of a table that is to be rebuilt.
type rebuildFacts struct {
	table        schemaevo.Table
	starts, ends kadm.ListedOffsets
	commits      kadm.OffsetResponses
	// recreated has the topics that are not the ones which fed the table.
	recreated []string
	// firstKey and lastKey name the key's columns in the oldest and the newest events. They are nil without any.
	firstKey, lastKey []string
	// whyDrop is empty if the table can be kept.
	whyDrop         string
	openDeadLetters int
}

// rebuildTable only stores the request. The owners of the table's partitions carry it out, so any can crash.
func (a *Applier) rebuildTable(ctx context.Context, run *running, table naming.TableTopics, dryRun bool) (message string, warnings []string, err error) {
	name := table.Options.Name
	if !a.env.CanRebuild() {
		return "", nil, fmt.Errorf("%w: %s cannot empty a table", ErrRefused, a.env.Destination)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*reportsTimeout)
	defer cancel()
	facts, err := a.gatherRebuildFacts(ctx, run.clients, table)
	if err != nil {
		return "", nil, err
	}
	warnings = facts.warnings()
	if dryRun {
		return facts.describe(table), warnings, nil
	}

	store := run.clients.requests
	if err := store.StartRebuild(ctx, name, facts.request(store.Requests(name), time.Now())); err != nil {
		return "", nil, err
	}
	ctx, cancel = context.WithTimeout(ctx, reportsTimeout)
	defer cancel()
	// Emptying a large table may take longer, so only a failure is of interest.
	if _, err := awaitReports(ctx, run, table); err != nil {
		return "", nil, fmt.Errorf("%w; the rebuild goes on when you resume the table", err)
	}
	return fmt.Sprintf("Table %q is being rebuilt. `tailrace table list` shows it so until the topics are read again.", name), warnings, nil
}

func (a *Applier) gatherRebuildFacts(ctx context.Context, clients *kafkaClients, table naming.TableTopics) (facts rebuildFacts, err error) {
	writer := a.env.NewWriter(table.Options, tablewriter.BadEventPolicy{})
	facts.table, err = writer.DescribeMain(ctx)
	if err != nil && ctx.Err() == nil && !errors.Is(err, retry.ErrTransient) {
		return facts, fmt.Errorf("%w: the table cannot be rebuilt as it is: %w", ErrRefused, err)
	}
	if err != nil {
		return facts, err
	}
	if err := a.askKafkaForRebuild(ctx, clients, table.Topics, &facts); err != nil {
		return facts, fmt.Errorf("%s: %w", kafkaconn.ReachingBrokers(a.env.Config.Kafka), err)
	}
	if facts.firstKey, facts.lastKey, err = sampleKeys(ctx, clients, writer, facts); err != nil {
		return facts, fmt.Errorf("read the topics, to learn their key: %w", err)
	}
	facts.whyDrop = writer.WhyDrop(facts.table, facts.firstKey)
	open, _ := clients.store.Open()
	facts.openDeadLetters = open[table.Options.Name].Pending + open[table.Options.Name].NeedSnapshot
	return facts, nil
}

func (a *Applier) askKafkaForRebuild(ctx context.Context, clients *kafkaClients, topics []string, facts *rebuildFacts) (err error) {
	admin := kadm.NewClient(clients.admin)
	// Asking for the operations gets past the client's cache, which may have a deleted topic's id.
	listed, err := admin.ListTopics(kadm.WithAuthorizedOps(ctx), topics...)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		fedBy := facts.table.TopicStarts[topic].TopicID
		if id := kafkaconn.TopicID(listed[topic]); id != "" && fedBy != "" && id != fedBy {
			facts.recreated = append(facts.recreated, topic)
		}
	}
	if facts.starts, err = kafkaconn.AllListed(admin.ListStartOffsets(ctx, topics...)); err != nil {
		return err
	}
	if facts.ends, err = kafkaconn.AllListed(admin.ListCommittedOffsets(ctx, topics...)); err != nil {
		return err
	}
	facts.commits, err = kafkaconn.FetchCommits(ctx, admin, a.env.Config.Kafka.Group)
	return err
}

// sampleKeys returns the key's columns in the oldest and in the newest event of the table's topics.
func sampleKeys(ctx context.Context, clients *kafkaClients, writer *tablewriter.Writer, facts rebuildFacts) (first, last []string, err error) {
	var heads, tails []kafkaconn.Range
	facts.ends.Each(func(end kadm.ListedOffset) {
		id := kafkaconn.TopicPartition{Topic: end.Topic, Partition: end.Partition}
		start, _ := facts.starts.Lookup(end.Topic, end.Partition)
		heads = append(heads, kafkaconn.Range{TopicPartition: id, From: start.Offset, To: min(start.Offset+keySampleRecords, end.Offset)})
		tails = append(tails, kafkaconn.Range{TopicPartition: id, From: max(end.Offset-keySampleRecords, start.Offset), To: end.Offset})
	})

	var firstAt, lastAt time.Time
	noteKeys := func(_ int, records []*kgo.Record) error {
		for _, record := range records {
			key, err := writer.KeyOf(ctx, record)
			if err != nil {
				return err
			}
			if key != nil && (first == nil || record.Timestamp.Before(firstAt)) {
				first = key
				firstAt = record.Timestamp
			}
			if key != nil && !record.Timestamp.Before(lastAt) {
				last = key
				lastAt = record.Timestamp
			}
		}
		return nil
	}
	reader := kafkaconn.RangeReader{Options: clients.connection, Timeout: kafkaconn.AttemptTimeout}
	if err := reader.Read(ctx, heads, noteKeys); err != nil {
		return nil, nil, err
	}
	err = reader.Read(ctx, tails, noteKeys)
	return first, last, err
}

// request numbers the rebuild above all that the state topic and the commits know of.
func (f rebuildFacts) request(earlier control.Requests, now time.Time) control.Rebuild {
	rebuild := control.Rebuild{Number: max(now.UnixMilli(), earlier.Rebuild.Number+1), Drop: f.whyDrop != "", Ends: map[string]map[int32]int64{}}
	if f.removesRows() {
		rebuild.TableID = f.table.ID
	}
	f.ends.Each(func(end kadm.ListedOffset) {
		if rebuild.Ends[end.Topic] == nil {
			rebuild.Ends[end.Topic] = map[int32]int64{}
		}
		rebuild.Ends[end.Topic][end.Partition] = end.Offset
		commit, _ := f.commits.Lookup(end.Topic, end.Partition)
		checkpoint, _ := events.ParseCheckpoint(commit.Metadata) // one that cannot be read has no number
		rebuild.Number = max(rebuild.Number, checkpoint.Rebuild+1)
	})
	return rebuild
}

// removesRows is false for an append-only table, whose rows may be the only copy of events that the topic has lost.
func (f rebuildFacts) removesRows() bool {
	return f.table.ID != "" && (f.whyDrop != "" || !f.table.Log)
}

func (f rebuildFacts) describe(table naming.TableTopics) string {
	topics := strings.Join(table.Topics, ", ")
	switch {
	case f.whyDrop != "":
		return fmt.Sprintf("A rebuild drops table %q, and fills a new one from the start of %s.", table.Options.Name, topics)
	case f.removesRows():
		return fmt.Sprintf("A rebuild removes all rows of table %q, and fills it again from the start of %s. "+
			"Its columns, views, grants and indexes stay.", table.Options.Name, topics)
	}
	return fmt.Sprintf("A rebuild reads %s from the start into table %q, and removes no row.", topics, table.Options.Name)
}

func (f rebuildFacts) warnings() (warnings []string) {
	const remedy = "the table will lack every row that has no later event until you take a Debezium snapshot"
	for _, topic := range f.recreated {
		warnings = append(warnings, fmt.Sprintf("topic %q was recreated, so it may no longer have every row: %s", topic, remedy))
	}
	var trimmed []string
	f.starts.Each(func(start kadm.ListedOffset) {
		if start.Offset > 0 {
			trimmed = append(trimmed, start.Topic)
		}
	})
	slices.Sort(trimmed)
	for _, topic := range slices.Compact(trimmed) {
		warnings = append(warnings, fmt.Sprintf("the oldest records of topic %q were deleted, so it may no longer have every row: %s", topic, remedy))
	}
	for _, topic := range f.table.Topics {
		if _, isRead := f.ends[topic]; !isRead && f.removesRows() {
			warnings = append(warnings, fmt.Sprintf("topic %q has fed the table and no longer does, so its rows will be gone", topic))
		}
	}
	if f.whyDrop != "" {
		warnings = append(warnings, "the table is dropped, with its grants and indexes, because "+f.whyDrop)
	}
	if !f.table.Log && !slices.Equal(f.firstKey, f.lastKey) {
		warnings = append(warnings, fmt.Sprintf("the oldest events have the key %q and the newest %q, so those of one kind will be dead-lettered: "+
			"empty the topic and take a snapshot first", f.firstKey, f.lastKey))
	}
	if f.openDeadLetters > 0 {
		warnings = append(warnings, fmt.Sprintf("the table has %d open dead letters, which cannot be replayed afterwards, and an event that is still bad gets a new one: "+
			"close them with `tailrace dlq discard --table %s --until TIME`", f.openDeadLetters, f.table.Name))
	}
	return warnings
}
