package tablewriter

import (
	"context"
	"errors"
	"maps"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/typing"
)

var errAmbiguousTombstone = errors.New("the tombstone's key has no schema, and read in another format it names another row of the table; " +
	"set the connector's key.converter.schemas.enable to true, and delete the row by hand if the source no longer has it")

// markAmbiguousTombstones marks the tombstones that would name another live row if their key had another
// format. Such a tombstone could miss its row, or remove the wrong one.
func (w *Writer) markAmbiguousTombstones(ctx context.Context, decoded []events.Event, t *target) error {
	hasOtherKeys := func(e *events.Event) bool { return e.IsPending() && len(e.OtherKeys) > 0 }
	if t.appendOnly || !events.Any(decoded, hasOtherKeys) {
		return nil
	}
	c := w.newCaster(t)
	rivals := map[*events.Event][]string{}
	keys := map[string][]typing.Value{}
	for i := range decoded {
		e := &decoded[i]
		if !hasOtherKeys(e) {
			continue
		}
		own := events.KeyID(c.castKey(e.Key))
		for _, other := range e.OtherKeys {
			key := c.castKey(other)
			id := events.KeyID(key)
			if key != nil && id != own {
				rivals[e] = append(rivals[e], id)
				keys[id] = key
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	stored, err := w.readRows(ctx, t, slices.Collect(maps.Values(keys)))
	if err != nil {
		return err
	}
	live := map[string]bool{}
	for id, row := range stored {
		live[id] = !row.Deleted
	}
	// The batch's earlier events count as written, so that it does not matter where the batch began.
	for i := range decoded {
		e := &decoded[i]
		if slices.ContainsFunc(rivals[e], func(id string) bool { return live[id] }) {
			e.MarkBad(dlq.NoKey, errAmbiguousTombstone)
		}
		if e.IsPending() && !e.Truncate {
			live[events.KeyID(c.castKey(e.Key))] = e.Op == cdc.Upsert
		}
	}
	return nil
}

// ignoreLeadingTombstones ignores the tombstones that lack the configured key, where they come before
// their partition has written a row. Compaction leaves those at the start of a topic.
func (w *Writer) ignoreLeadingTombstones(ctx context.Context, f *flush) error {
	if f.Origin == FromDeadLetters || !events.Any(f.events, (*events.Event).IsKeylessTombstone) {
		return nil
	}
	for _, b := range f.Batches {
		leading := leadingTombstones(b, f.events)
		if len(leading) == 0 {
			continue
		}
		mayHaveRow, err := w.mayHaveRowBefore(ctx, leading[len(leading)-1])
		if err != nil {
			return err
		}
		if mayHaveRow {
			continue
		}
		for _, e := range leading {
			*e = events.Event{Record: e.Record}
			e.Ignored = true
		}
	}
	return nil
}

// leadingTombstones returns the batch's keyless tombstones that no event with a key is known to precede.
func leadingTombstones(b *events.Batch, decoded []events.Event) (leading []*events.Event) {
	if b.Before.KeyFormat != 0 {
		return nil
	}
	for i := range decoded {
		e := &decoded[i]
		switch {
		case kafkaconn.PartitionOf(e.Record) != b.TopicPartition:
		case e.IsKeylessTombstone():
			leading = append(leading, e)
		case e.IsPending() && e.KeyFormat != "":
			return leading
		}
	}
	return leading
}

// errRowFound ends a read early.
var errRowFound = errors.New("a row was found")

// mayHaveRowBefore reports whether the table has a row that the tombstone could be for. It asks the table,
// since an empty checkpoint may only mean that the group's offsets were lost.
func (w *Writer) mayHaveRowBefore(ctx context.Context, tombstone *events.Event) (bool, error) {
	t := w.existingTarget()
	table := t.table
	if table.ID == "" {
		return table.Exists, nil // the user's rows cannot be read before the table is adopted
	}
	record := tombstone.Record
	// A partition that was added since the table began takes over keys from the others.
	began := table.TopicStarts[record.Topic].Since
	mayBeAddedPartition := began != 0 && record.Timestamp.UnixMilli() > began

	table.Columns = table.KeyColumns()
	found := false
	err := w.call(ctx, "read", t, func() error {
		err := w.env.Destination.Read(ctx, table, destinations.Selection{}, func(row destinations.StoredRow) error {
			if table.SourceColumn != "" && !table.Log && topicOfRow(table, row.Values) != record.Topic {
				return nil
			}
			partitionUnknown := row.WrittenAt.IsZero() || row.Stamp.Partition == cdc.NoPartition
			isEarlier := row.Stamp.Partition == record.Partition && row.Stamp.Offset < record.Offset
			if !row.Deleted && (isEarlier || partitionUnknown || mayBeAddedPartition) {
				return errRowFound
			}
			return nil
		})
		found = errors.Is(err, errRowFound)
		if found {
			return nil
		}
		return err
	})
	return found, err
}
