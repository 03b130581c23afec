package tablewriter

import (
	"context"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/destinations"
	"tailrace/internal/kafkaconn"
)

// recalledRows is how many of the mirror's latest rows are searched for a partition's highest position.
const recalledRows = 50_000

// recallPositions completes the checkpoints that do not say how far their partition's rows have come in the
// source's log, so that a reset can be seen. It reads the mirror once for such a partition.
func (w *Writer) recallPositions(ctx context.Context, f *flush) error {
	if !w.WritesMirror() || w.env.Config.IgnoreResets || f.Origin == FromDeadLetters {
		return nil
	}
	table := w.main.table
	rowsNameTheirTopic := table.ID != "" && (len(table.Topics) == 1 || table.SourceColumn != "")
	incomplete := map[kafkaconn.TopicPartition]*events.Batch{}
	for _, b := range f.Batches {
		hasEarlierEvents := len(b.Records) > 0 && b.Records[0].Offset > 0 && b.Partition >= 0
		if !b.Before.Highest.CoversReads && hasEarlierEvents && rowsNameTheirTopic && slices.Contains(table.Topics, b.Topic) {
			incomplete[b.TopicPartition] = b
		}
	}
	if len(incomplete) > 0 {
		// The other columns are of no use here, and may be large.
		table.Columns = table.KeyColumns()
		err := w.call(ctx, "read", w.main, func() error {
			return w.env.Destination.Read(ctx, table, destinations.Selection{Latest: recalledRows}, func(row destinations.StoredRow) error {
				b := incomplete[kafkaconn.TopicPartition{Topic: topicOfRow(table, row.Values), Partition: row.Stamp.Partition}]
				if b != nil && row.Stamp.Offset < b.Records[0].Offset {
					b.Before.Highest.IncludeRow(row.Stamp, row.CommitTime)
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	for _, b := range f.Batches {
		b.Before.Highest.CoversReads = true
	}
	return nil
}
