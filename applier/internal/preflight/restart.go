package preflight

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
)

// emptyingInterval is how often a member looks whether another has emptied a table.
const emptyingInterval = time.Second

// Restart admits one table anew, after it was stopped, and returns where each of its assigned partitions goes on.
// It first sees to it that the table is emptied, if a rebuild asks for that.
func (g *Gate) Restart(ctx context.Context, options config.Table, assigned []kafkaconn.TopicPartition) (map[kafkaconn.TopicPartition]Resumption, error) {
	if requests := g.requests.Requests(options.Name); requests.IsRebuilding() {
		if err := g.emptyForRebuild(ctx, options, requests.Rebuild, assigned); err != nil {
			return nil, err
		}
		if err := g.restoreTruncate(ctx, options, requests.Rebuild); err != nil {
			return nil, err
		}
	}

	topics := topicsOf(assigned)
	s, err := g.survey(ctx, topics, assigned)
	if err != nil {
		return nil, err
	}
	admissions, err := g.admit(ctx, s, topics)
	if err != nil {
		return nil, err
	}
	resumptions := map[kafkaconn.TopicPartition]Resumption{}
	for _, id := range assigned {
		if resumption := admissions[id.Topic].partitions[id.Partition].resumption; resumption != nil {
			resumptions[id] = *resumption
			continue
		}
		commit := s.commit(id)
		checkpoint, err := events.ParseCheckpoint(commit.Metadata)
		if err != nil {
			return nil, err
		}
		resumptions[id] = Resumption{Offset: commit.Offset, Checkpoint: checkpoint}
	}
	return resumptions, nil
}

// emptyForRebuild returns once the table that the rebuild names is empty or gone. Since that table has another
// id then, it can be called any number of times.
func (g *Gate) emptyForRebuild(ctx context.Context, options config.Table, rebuild control.Rebuild, assigned []kafkaconn.TopicPartition) error {
	if rebuild.TableID == "" {
		return nil
	}
	writer := g.env.NewWriter(options, tablewriter.BadEventPolicy{})
	// A DROP cannot be conditional, so only one member may send it: a second could hit the new table.
	switch {
	case !rebuild.Drop:
		return writer.Empty(ctx, rebuild.TableID)
	case slices.Contains(assigned, g.firstPartition(rebuild)):
		return writer.Drop(ctx, rebuild.TableID)
	}
	g.env.Log.Info("waiting for another instance to drop the table", zap.String("table", options.Name))
	for {
		table, err := writer.DescribeMain(ctx)
		if err != nil || table.ID != rebuild.TableID {
			return err
		}
		if err := retry.Sleep(ctx, emptyingInterval); err != nil {
			return err
		}
	}
}

// restoreTruncate keeps pruned and truncated rows from coming back. Each member sees to it before its own first write.
func (g *Gate) restoreTruncate(ctx context.Context, options config.Table, rebuild control.Rebuild) error {
	writer := g.env.NewWriter(options, tablewriter.BadEventPolicy{})
	truncates := rebuild.ShardTruncates
	if rebuild.Truncate != nil {
		truncates = map[string]cdc.Truncate{"": *rebuild.Truncate}
	}
	if len(truncates) == 0 || !writer.WritesMirror() {
		return nil
	}
	restore := func() error {
		if _, err := writer.DescribeMain(ctx); err != nil {
			return err
		}
		for topic, truncate := range truncates {
			if err := writer.Prune(ctx, topic, truncate); err != nil {
				return err
			}
		}
		return nil
	}
	err := restore()
	if errors.Is(err, destinations.ErrTableChanged) { // another member has just made the dropped table again
		err = restore()
	}
	return err
}

// firstPartition is the same for every member.
func (g *Gate) firstPartition(rebuild control.Rebuild) (first kafkaconn.TopicPartition) {
	for topic := range rebuild.Ends {
		if g.env.Config.Subscribes(topic) && (first.Topic == "" || topic < first.Topic) {
			first.Topic = topic
		}
	}
	return first
}
