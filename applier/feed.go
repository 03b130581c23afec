package applier

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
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

// Feed applies records that the caller hands in, as Run would and without Kafka. It is not safe for
// concurrent use.
type Feed struct {
	env           *tablewriter.Environment
	options       FeedOptions
	writers       *tablewriter.Pool
	writerByTopic map[string]*tablewriter.Writer
	checkpoints   map[kafkaconn.TopicPartition]events.Checkpoint
	lastOffsets   map[kafkaconn.TopicPartition]int64

	// unwritten has a batch for each partition, in the order of their first records.
	unwritten        []*events.Batch
	batchByPartition map[kafkaconn.TopicPartition]*events.Batch
	unwrittenBytes   int64
	// steppedBack has the writers for which an unwritten record's offset is not above the one before it.
	steppedBack map[*tablewriter.Writer]bool
}

// NewFeed returns an empty Feed.
func (a *Applier) NewFeed(options FeedOptions) *Feed {
	return &Feed{
		env:              a.env,
		options:          options,
		writers:          a.env.NewPool(tablewriter.BadEventPolicy{}),
		writerByTopic:    map[string]*tablewriter.Writer{},
		checkpoints:      map[kafkaconn.TopicPartition]events.Checkpoint{},
		lastOffsets:      map[kafkaconn.TopicPartition]int64{},
		batchByPartition: map[kafkaconn.TopicPartition]*events.Batch{},
		steppedBack:      map[*tablewriter.Writer]bool{},
	}
}

// Add takes the next record, and writes if a batch is full. A record that was never in Kafka has
// no topic and the partition cdc.NoPartition.
func (f *Feed) Add(ctx context.Context, record *kgo.Record) error {
	// Between such records and Kafka's, the order of writing is all the order there is.
	fromKafka := record.Partition != cdc.NoPartition
	mixesOrigins := len(f.unwritten) > 0 && fromKafka != (f.unwritten[0].Partition != cdc.NoPartition)
	if mixesOrigins {
		if err := f.Flush(ctx); err != nil {
			return err
		}
	}
	id := kafkaconn.PartitionOf(record)
	b := f.batchByPartition[id]
	if b == nil {
		b = &events.Batch{TopicPartition: id, Before: f.checkpoints[id]}
		f.batchByPartition[id] = b
		f.unwritten = append(f.unwritten, b)
	}
	writer := f.writerOf(record.Topic)
	if last, seen := f.lastOffsets[id]; seen && record.Offset <= last {
		f.steppedBack[writer] = true
	}
	f.lastOffsets[id] = record.Offset
	f.unwrittenBytes += b.Add(record, writer.Width())
	if b.IsFull(f.env.Config) || f.unwrittenBytes >= f.env.Config.BufferBytes {
		return f.Flush(ctx)
	}
	return nil
}

// Flush writes all that was added. After an error the Feed must not be used.
func (f *Feed) Flush(ctx context.Context) error {
	var writers []*tablewriter.Writer
	batchesOf := map[*tablewriter.Writer][]*events.Batch{}
	for _, b := range f.unwritten {
		writer := f.writerOf(b.Topic)
		if batchesOf[writer] == nil {
			writers = append(writers, writer)
		}
		batchesOf[writer] = append(batchesOf[writer], b)
	}
	for _, writer := range writers {
		if err := retry.Sleep(ctx, writer.Pause()); err != nil {
			return err
		}
		request := tablewriter.Request{Batches: batchesOf[writer], OffsetsStepBack: f.steppedBack[writer], DeadLetter: f.reportBad}
		if _, err := writer.Apply(ctx, request); err != nil {
			return err
		}
	}
	for _, b := range f.unwritten {
		f.checkpoints[b.TopicPartition] = b.After
	}
	clear(f.batchByPartition)
	clear(f.steppedBack)
	f.unwritten = nil
	f.unwrittenBytes = 0
	return nil
}

// Finish is Flush for the end of the input. It also merges the tables that are in stream mode, and warns of
// table options that applied to nothing.
func (f *Feed) Finish(ctx context.Context) error {
	var topics []string
	for topic := range f.writerByTopic {
		topics = append(topics, cmp.Or(topic, f.options.Table))
	}
	for _, warning := range f.env.Config.UnusedTableOptions(topics) {
		f.env.Log.Warn(warning + " of this input")
	}
	if err := f.Flush(ctx); err != nil {
		return err
	}
	return mergeAll(ctx, slices.Collect(maps.Values(f.writerByTopic)))
}

func (f *Feed) reportBad(_ context.Context, letters []dlq.Letter) error {
	for _, letter := range letters {
		f.options.OnBad(letter)
	}
	return nil
}

func (f *Feed) writerOf(topic string) *tablewriter.Writer {
	if writer := f.writerByTopic[topic]; writer != nil {
		return writer
	}
	options := f.env.OptionsFor(cmp.Or(topic, f.options.Table), f.options.Table)
	if len(f.options.Key) > 0 {
		options.Key = nil
		for _, source := range f.options.Key {
			options.Key = append(options.Key, options.ColumnFor(source))
		}
	}
	f.writerByTopic[topic] = f.writers.Writer(options)
	return f.writerByTopic[topic]
}
