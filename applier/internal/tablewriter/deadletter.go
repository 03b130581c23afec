package tablewriter

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
	"tailrace/dlq"
	"tailrace/internal/decode"
	"tailrace/internal/kafkaconn"
)

// sendDeadLetters sends each bad event of the flush once, however often it is asked to.
func (f *flush) sendDeadLetters(ctx context.Context, letters []dlq.Letter) error {
	var unsent []dlq.Letter
	for _, letter := range letters {
		if f.deadLettered[letter.Original] {
			continue
		}
		if f.deadLettered == nil {
			f.deadLettered = map[*kgo.Record]bool{}
		}
		f.deadLettered[letter.Original] = true
		letter.Original = decode.Unpack(letter.Original)
		unsent = append(unsent, letter)
	}
	if len(unsent) == 0 {
		return nil
	}
	return f.DeadLetter(ctx, unsent)
}

// deadLetters returns a dead letter for each bad event.
func (w *Writer) deadLetters(decoded []events.Event) (letters []dlq.Letter) {
	for i := range decoded {
		if decoded[i].IsBad() {
			letters = append(letters, w.deadLetter(&decoded[i]))
		}
	}
	return letters
}

func (w *Writer) deadLetter(e *events.Event) dlq.Letter {
	return dlq.Letter{
		Original: e.Record,
		Table:    w.options.Name,
		TableID:  w.main.table.ID,
		Reason:   e.Reason,
		Cause:    e.Cause,
		Epoch:    e.Position.Epoch,
	}
}

// deadLettersToSendFirst returns the bad events whose TOAST value a later update of the same key may need,
// among the updates that are about to be written. They are dead-lettered before the write. Otherwise, after
// a crash between the write and the dead letter, such an event could be read again, skipped as stale and
// never reported.
func (w *Writer) deadLettersToSendFirst(writing, all []events.Event) (letters []dlq.Letter) {
	if !events.Any(all, (*events.Event).IsBad) {
		return nil
	}
	type partitionKey struct {
		partition kafkaconn.TopicPartition
		key       string
	}
	keyOf := func(e *events.Event) partitionKey {
		return partitionKey{kafkaconn.PartitionOf(e.Record), string(e.Record.Key)}
	}
	lastUnchangedOffset := map[partitionKey]int64{}
	for i := range writing {
		e := &writing[i]
		if e.IsPending() && e.HasUnchangedValues() {
			lastUnchangedOffset[keyOf(e)] = e.Record.Offset
		}
	}
	for i := range all {
		e := &all[i]
		if e.IsBad() && lastUnchangedOffset[keyOf(e)] > e.Record.Offset {
			letters = append(letters, w.deadLetter(e))
		}
	}
	return letters
}
