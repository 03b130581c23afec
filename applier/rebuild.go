package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/tablewriter"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
)

// sampleRecords is how many records, at each end of a partition, are read to learn the events' key.
const sampleRecords = 20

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
	facts.options = table.Options
	facts.sourceColumn = writer.SourceColumn()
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
	if facts.samples, err = sampleEnds(ctx, clients, writer, facts); err != nil {
		return facts, fmt.Errorf("read the topics, to learn their key: %w", err)
	}
	firstKey, _ := facts.keys()
	facts.whyDrop = writer.WhyDrop(facts.table, firstKey)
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

// sampleEnds reads both ends of each partition.
func sampleEnds(ctx context.Context, clients *kafkaClients, writer *tablewriter.Writer, facts rebuildFacts) (samples []tablewriter.Sample, err error) {
	var heads, tails []kafkaconn.Range
	facts.ends.Each(func(end kadm.ListedOffset) {
		id := kafkaconn.TopicPartition{Topic: end.Topic, Partition: end.Partition}
		start, _ := facts.starts.Lookup(end.Topic, end.Partition)
		heads = append(heads, kafkaconn.Range{TopicPartition: id, From: start.Offset, To: min(start.Offset+sampleRecords, end.Offset)})
		tails = append(tails, kafkaconn.Range{TopicPartition: id, From: max(end.Offset-sampleRecords, start.Offset), To: end.Offset})
	})

	addSamples := func(_ int, records []*kgo.Record) error {
		for _, record := range records {
			sample, isChange, err := writer.Sample(ctx, record)
			if err != nil {
				return err
			}
			if isChange {
				samples = append(samples, sample)
			}
		}
		return nil
	}
	reader := kafkaconn.RangeReader{Options: clients.connection, Timeout: kafkaconn.AttemptTimeout}
	if err := reader.Read(ctx, heads, addSamples); err != nil {
		return nil, err
	}
	if err := reader.Read(ctx, tails, addSamples); err != nil {
		return nil, err
	}
	slices.SortStableFunc(samples, func(a, b tablewriter.Sample) int { return a.Produced.Compare(b.Produced) })
	return samples, nil
}
