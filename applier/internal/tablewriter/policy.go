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
	remaining := f.events
	for _, b := range f.Batches {
		if err := w.policy.check(b, remaining[:len(b.Records)]); err != nil {
			return err
		}
		remaining = remaining[len(b.Records):]
	}
	return nil
}

func (policy BadEventPolicy) check(b *events.Batch, decoded []events.Event) error {
	consecutive := b.Before.ConsecutiveBad
	for i := range decoded {
		e := &decoded[i]
		if !e.IsBad() {
			showsValuesCanBeRead := !e.Ignored && e.Op != cdc.Tombstone
			if showsValuesCanBeRead {
				consecutive = 0
			}
			continue
		}
		if policy.Halt {
			return &HaltError{Batch: b, Index: i, event: *e}
		}
		consecutive++
		if policy.MaxConsecutive > 0 && consecutive > policy.MaxConsecutive {
			return fmt.Errorf("%d events in a row are bad, more than TAILRACE_DLQ_MAX_CONSECUTIVE allows; the last is %s (%s: %w): "+
				"fix the cause, or raise that setting (0 for no limit) to dead-letter them all",
				consecutive, kafkaconn.DescribeRecord(e.Record), e.Reason, e.Cause)
		}
	}
	b.After.ConsecutiveBad = consecutive
	return nil
}
