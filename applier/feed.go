package applier

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/schemaevo"
)

// FeedOptions adjust a Feed.
type FeedOptions struct {
	// Table, if set, takes every record. It must be set for records without a topic.
	Table string
	// Key names the columns that are the key of a record that has none.
	Key []string
	// OnBad receives each bad event. It must be set.
	OnBad func(dlq.Letter)
}

// Feed applies records that the caller hands in, through the same pipeline as Run and without Kafka.
// It is not safe for concurrent use.
type Feed struct {
	applier *Applier
	options FeedOptions
	// pipelines go by their tables' folded names.
	pipelines, byTopic map[string]*pipeline
	checkpoints        map[partitionID]checkpoint
	open               map[partitionID]*batch
	// order has the open batches by their first records.
	order []*batch
	bytes int64
}

// NewFeed returns an empty Feed.
func (a *Applier) NewFeed(options FeedOptions) *Feed {
	return &Feed{
		applier: a, options: options,
		pipelines: map[string]*pipeline{}, byTopic: map[string]*pipeline{},
		checkpoints: map[partitionID]checkpoint{}, open: map[partitionID]*batch{},
	}
}

// Add takes the next record, and writes if a batch is full. A record that was never in Kafka has
// no topic and the partition cdc.NoPartition.
func (f *Feed) Add(ctx context.Context, record *kgo.Record) error {
	// Between such records and Kafka's, the order of writing is all the order there is.
	if len(f.order) > 0 && (f.order[0].partition == cdc.NoPartition) != (record.Partition == cdc.NoPartition) {
		if err := f.Flush(ctx); err != nil {
			return err
		}
	}
	id := partitionID{record.Topic, record.Partition}
	b := f.open[id]
	if b == nil {
		b = &batch{partitionID: id, before: f.checkpoints[id]}
		f.open[id], f.order = b, append(f.order, b)
	}
	if f.bytes += b.add(record, f.pipelineOf(record.Topic).width(), &f.applier.cfg); b.sealed || f.bytes >= f.applier.cfg.BufferBytes {
		return f.Flush(ctx)
	}
	return nil
}

// Flush writes all that was added. After an error the Feed must not be used.
func (f *Feed) Flush(ctx context.Context) error {
	var tables []*pipeline
	batches := map[*pipeline][]*batch{}
	for _, b := range f.order {
		p := f.pipelineOf(b.topic)
		if batches[p] = append(batches[p], b); !slices.Contains(tables, p) {
			tables = append(tables, p)
		}
	}
	for _, p := range tables {
		if err := sleep(ctx, p.pause()); err != nil {
			return err
		}
		if err := p.apply(ctx, batches[p], f.report); err != nil {
			return err
		}
	}
	for _, b := range f.order {
		f.checkpoints[b.partitionID] = b.after
	}
	clear(f.open)
	f.order, f.bytes = nil, 0
	return nil
}

// Finish is Flush for the end of the input. It also warns of table options that applied to nothing.
func (f *Feed) Finish(ctx context.Context) error {
	var topics []string
	for topic := range f.byTopic {
		topics = append(topics, cmp.Or(topic, f.options.Table))
	}
	for _, warning := range f.applier.cfg.UnusedTableOptions(topics) {
		f.applier.log.Warn(warning + " of this input")
	}
	return f.Flush(ctx)
}

func (f *Feed) report(_ context.Context, letters []dlq.Letter) error {
	for _, letter := range letters {
		f.options.OnBad(letter)
	}
	return nil
}

func (f *Feed) pipelineOf(topic string) *pipeline {
	if p := f.byTopic[topic]; p != nil {
		return p
	}
	options := f.applier.cfg.TableFor(cmp.Or(topic, f.options.Table))
	options.Name = cmp.Or(f.options.Table, options.Name)
	if len(f.options.Key) > 0 {
		options.Key = f.options.Key
	}
	folded := schemaevo.NormalizeName(options.Name)
	if f.pipelines[folded] == nil {
		f.pipelines[folded] = f.applier.newPipeline(options, badEventPolicy{})
	}
	f.byTopic[topic] = f.pipelines[folded]
	return f.pipelines[folded]
}
