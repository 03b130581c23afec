package tablewriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"tailrace/destinations"
	"tailrace/internal/rowoffsets"
	"tailrace/schemaevo"
)

// topicStarts returns what StoreTopicStart was last given for each of the topics.
func (env *Environment) topicStarts(topics []string) map[string]schemaevo.TopicStart {
	starts := map[string]schemaevo.TopicStart{}
	for _, topic := range topics {
		stored, _ := env.starts.Load(topic)
		if start, found := stored.(schemaevo.TopicStart); found {
			starts[topic] = start
		}
	}
	return starts
}

// ExistingTable returns the main table, or its history table if only that exists. The result has no ID
// if neither does. Call Describe first.
func (w *Writer) ExistingTable() schemaevo.Table { return w.existingTarget().table }

// LacksTable reports whether the main table or the history table is still to be created. Call Describe first.
func (w *Writer) LacksTable() bool {
	return slices.ContainsFunc(w.targets, func(t *target) bool { return t.table.ID == "" })
}

func (w *Writer) existingTarget() *target {
	if w.main.table.ID == "" && w.history != nil {
		return w.history
	}
	return w.main
}

// HighestOffsets returns the highest offsets in ExistingTable: in its rows, its remembered deletes and
// its latest truncate.
func (w *Writer) HighestOffsets(ctx context.Context) (rowoffsets.ByPartition, error) {
	t := w.existingTarget()
	var ofRows rowoffsets.ByPartition
	err := w.retry(ctx, fmt.Sprintf("read the offsets of table %q", t.name), func() (err error) {
		ofRows, err = rowoffsets.Read(ctx, w.env.Destination, t.table)
		return err
	})
	if err != nil {
		return nil, err
	}
	highest := rowoffsets.ByPartition{}
	// The truncate goes first: the rows that it soft-deleted have its offset, and no tombstone follows it.
	truncate := t.table.Floor
	if len(t.table.Topics) == 1 {
		truncate = t.table.TruncateOf(t.table.Topics[0])
	}
	if truncate != nil {
		highest.Note(truncate.Stamp.Partition, rowoffsets.Highest{Offset: truncate.Stamp.Offset})
	}
	for partition, event := range ofRows {
		highest.Note(partition, event)
	}
	return highest, nil
}

// StoreTopicStart puts the start into the metadata of the tables that the topic feeds. Any other table
// gets it with the topic's first event, from whichever Writer of the Environment writes that.
func (w *Writer) StoreTopicStart(ctx context.Context, topic string, start schemaevo.TopicStart) error {
	w.env.starts.Store(topic, start)
	for _, t := range w.targets {
		if err := w.storeTopicStart(ctx, t, topic, start); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) storeTopicStart(ctx context.Context, t *target, topic string, start schemaevo.TopicStart) error {
	for range maxRaces {
		if err := w.describe(ctx, t); err != nil {
			return err
		}
		if t.table.ID == "" || !slices.Contains(t.table.Topics, topic) {
			return nil
		}
		stored, isStored := t.table.TopicStarts[topic]
		merged := laterStart(stored, start)
		if isStored && reflect.DeepEqual(stored, merged) {
			return nil
		}
		plan := schemaevo.Plan{From: t.table, To: t.table}
		plan.To.TopicStarts = map[string]schemaevo.TopicStart{}
		maps.Copy(plan.To.TopicStarts, t.table.TopicStarts)
		plan.To.TopicStarts[topic] = merged
		// Evolve does nothing if another instance came first, so the table is read again.
		if err := w.carryOut(ctx, t, plan); err != nil && !errors.Is(err, destinations.ErrTableChanged) {
			return err
		}
	}
	return fmt.Errorf("the metadata of table %q is still not as planned after %d changes: stop whatever else is altering it", t.name, maxRaces)
}

// laterStart merges two starts of a topic, so that no instance takes back what another has stored.
func laterStart(stored, next schemaevo.TopicStart) schemaevo.TopicStart {
	if next.Generation > stored.Generation {
		return next
	}
	if next.Generation < stored.Generation {
		return stored
	}
	merged := stored
	merged.TopicID = cmp.Or(stored.TopicID, next.TopicID)
	merged.Since = max(stored.Since, next.Since)
	merged.GapAccepted = stored.GapAccepted || next.GapAccepted
	offsets := map[int32]int64{}
	maps.Copy(offsets, stored.Offsets)
	for partition, offset := range next.Offsets {
		if offset > offsets[partition] {
			offsets[partition] = offset
			merged.Offsets = offsets
		}
	}
	return merged
}
