package applier

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/schemaevo"
)

// Translator decodes and casts records as Run does, for tables that stay as they are. It neither
// folds nor writes, and is not safe for concurrent use.
type Translator struct {
	writer      *tablewriter.Writer
	checkpoints map[kafkaconn.TopicPartition]events.Checkpoint
}

// Translation is what one record asks of one table. Its slices are valid only during the visit.
type Translation = tablewriter.Translation

// NewTranslator returns a Translator for the topics that have the given options.
func (a *Applier) NewTranslator(options config.Table) *Translator {
	return &Translator{
		writer:      a.env.NewWriter(options, tablewriter.BadEventPolicy{}),
		checkpoints: map[kafkaconn.TopicPartition]events.Checkpoint{},
	}
}

// Tables describes the tables that the topics feed. Records are translated for the latest description.
func (t *Translator) Tables(ctx context.Context) ([]schemaevo.Table, error) {
	return t.writer.Tables(ctx)
}

// Translate takes the next records of one partition, and leaves out those that are not changes.
func (t *Translator) Translate(ctx context.Context, records []*kgo.Record, visit func(Translation)) error {
	if len(records) == 0 {
		return nil
	}
	id := kafkaconn.PartitionOf(records[0])
	batch := &events.Batch{TopicPartition: id, Records: records, Before: t.checkpoints[id]}
	if err := t.writer.Translate(ctx, batch, visit); err != nil {
		return err
	}
	t.checkpoints[id] = batch.After
	return nil
}
