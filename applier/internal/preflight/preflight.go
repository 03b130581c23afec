// Package preflight answers one question before anything is written: can this group safely resume writing to
// these tables? It refuses a start that would leave a table partial or shared, even for a topic that has
// nothing new. It changes nothing.
package preflight

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/schemaevo"
)

// CheckTables returns an error unless the group's offsets lie within the topics, and each table is the
// one that they were committed for.
func (s Survey) CheckTables(ctx context.Context, env *tablewriter.Environment) error {
	tables := naming.GroupByTable(*env.Config, s.Topics)
	resumePoints := make([][]*events.Batch, len(tables))
	for i, table := range tables {
		var err error
		if resumePoints[i], err = s.resumePoints(table.Topics, env.Log); err != nil {
			return err
		}
	}
	for i, table := range tables {
		writer := env.NewWriter(table.Options, tablewriter.BadEventPolicy{})
		if err := writer.Describe(ctx, resumePoints[i]); err != nil {
			return err
		}
	}
	return nil
}

// CheckOffsets is the part of CheckTables that needs no destination.
func (s Survey) CheckOffsets(log *zap.Logger) error {
	_, err := s.resumePoints(s.Topics, log)
	return err
}

// resumePoints returns an empty batch at the checkpoint of each of the topics' partitions.
func (s Survey) resumePoints(topics []string, log *zap.Logger) (batches []*events.Batch, err error) {
	for _, topic := range topics {
		ofTopic, err := s.resumePointsOf(topic, log.With(zap.String("topic", topic)))
		if err != nil {
			return nil, err
		}
		batches = append(batches, ofTopic...)
	}
	return batches, nil
}

func (s Survey) resumePointsOf(topic string, log *zap.Logger) (batches []*events.Batch, err error) {
	var trimmedUnread, setByOthers []int32
	for partition, start := range s.starts[topic] {
		b := &events.Batch{TopicPartition: kafkaconn.TopicPartition{Topic: topic, Partition: partition}}
		batches = append(batches, b)
		commit, found := s.commits.Lookup(topic, partition)
		if !found || commit.At < 0 {
			if start.Offset > 0 {
				trimmedUnread = append(trimmedUnread, partition)
			}
			continue
		}
		end, endKnown := s.ends.Lookup(topic, partition)
		if commit.At < start.Offset || endKnown && commit.At > end.Offset {
			return nil, OutOfRange(b.TopicPartition, fmt.Errorf("it is %d, and the partition runs from %d to %d", commit.At, start.Offset, end.Offset))
		}
		if b.Before, err = events.ParseCheckpoint(commit.Metadata); err != nil {
			return nil, err
		}
		if b.Before.Format == 0 && commit.At > 0 {
			setByOthers = append(setByOthers, partition)
		}
	}
	if len(trimmedUnread) > 0 {
		slices.Sort(trimmedUnread)
		log.Warn("the start of the topic was deleted before this group read it; the mirror is partial until you take a Debezium snapshot",
			zap.Int32s("partitions", trimmedUnread))
	}
	if len(setByOthers) > 0 {
		slices.Sort(setByOthers)
		log.Warn("another program set the group's offsets; the mirror is partial unless it already holds the events before them",
			zap.Int32s("partitions", setByOthers))
	}
	return batches, nil
}

// OutOfRange returns the error with which to stop when the group's offset lies outside its partition.
func OutOfRange(id kafkaconn.TopicPartition, detail error) error {
	return fmt.Errorf("the group's offset in partition %d of topic %q is out of range (%w): events were deleted before they were applied, "+
		"or the topic was made anew; %s", id.Partition, id.Topic, detail, schemaevo.RebuildAdvice)
}
