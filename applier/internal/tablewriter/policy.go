package tablewriter

import (
	"fmt"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/internal/kafkaconn"
)

// BadEventPolicy says how many bad events are too many. The zero policy takes any number.
type BadEventPolicy struct {
	// Halt stops at the first bad event.
	Halt bool
	// MaxConsecutive, if positive, is the most bad events that a partition may have in a row.
	MaxConsecutive int
}

// HaltError stops the process at a bad event, under TAILRACE_ON_BAD_EVENT=halt.
type HaltError struct {
	Batch *events.Batch
	// Index is the bad event's place in the batch.
	Index int
	event events.Event
}

func (h *HaltError) Error() string {
	return fmt.Sprintf("%s is a bad event (%s: %v), and TAILRACE_ON_BAD_EVENT is halt: fix the cause, or set it to dead-letter",
		kafkaconn.DescribeRecord(h.event.Record), h.event.Reason, h.event.Cause)
}

// enforceBadEventPolicy returns an error if the events that are bad so far must stop the process. It also
// counts each batch's consecutive bad events into its After checkpoint.
func (w *Writer) enforceBadEventPolicy(f *flush) error {
	if f.Origin == FromDeadLetters {
		return nil
	}
	progress := make(map[kafkaconn.TopicPartition]*batchProgress, len(f.Batches))
	for _, b := range f.Batches {
		b.After.ConsecutiveBad = b.Before.ConsecutiveBad
		progress[b.TopicPartition] = &batchProgress{batch: b}
	}
	var current *batchProgress
	for i := range f.events {
		e := &f.events[i]
		if partition := kafkaconn.PartitionOf(e.Record); current == nil || current.batch.TopicPartition != partition {
			current = progress[partition]
		}
		if err := w.policy.check(current, e); err != nil {
			return err
		}
		current.index++
	}
	return nil
}

// batchProgress is a batch and the index of its next event. The events of several batches may be interleaved.
type batchProgress struct {
	batch *events.Batch
	index int
}

func (policy BadEventPolicy) check(at *batchProgress, e *events.Event) error {
	checkpoint := &at.batch.After
	if !e.IsBad() {
		showsValuesCanBeRead := !e.Ignored && e.Op != cdc.Tombstone
		if showsValuesCanBeRead {
			checkpoint.ConsecutiveBad = 0
		}
		return nil
	}
	if policy.Halt {
		return &HaltError{Batch: at.batch, Index: at.index, event: *e}
	}
	checkpoint.ConsecutiveBad++
	if policy.MaxConsecutive > 0 && checkpoint.ConsecutiveBad > policy.MaxConsecutive {
		return fmt.Errorf("%d events in a row are bad, more than TAILRACE_DLQ_MAX_CONSECUTIVE allows: "+
			"fix the cause, or raise that setting (0 for no limit) to dead-letter them all. The last is %s (%s: %w)",
			checkpoint.ConsecutiveBad, kafkaconn.DescribeRecord(e.Record), e.Reason, e.Cause)
	}
	return nil
}
