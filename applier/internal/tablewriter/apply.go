package tablewriter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/internal/metrics"
)

// maxRaces bounds how often Apply starts over because someone else has changed a table.
const maxRaces = 12

// Origin says where the records of a Request come from.
type Origin uint8

const (
	// FromTopic records come in the order of their partitions.
	FromTopic Origin = iota
	// FromDeadLetters records are replayed. Those that are still bad are only marked in the Result.
	FromDeadLetters
	// fromRepair has rows in place of records.
	fromRepair
)

// Request is the input of one Apply.
type Request struct {
	// Batches has at most one batch of each partition.
	Batches []*events.Batch
	Origin  Origin
	// OffsetsStepBack says that a record's offset is not above that of the one before it, as may happen in files.
	OffsetsStepBack bool
	// DeadLetter stores bad events durably. A replay does not need it.
	DeadLetter func(context.Context, []dlq.Letter) error
}

// Result is what became of the records of a Request.
type Result struct {
	// Events has an entry for each record. Those of one partition are in order.
	Events []events.Event
	Counts metrics.Events
}

// flush is one call of Apply in progress.
type flush struct {
	Request
	started time.Time

	// These are made anew when Apply starts over.
	events []events.Event
	folded int64

	// These outlast a new start, as do the writes and dead letters that they count.
	changedRows  int64
	missingToast int64
	writes       map[*target]int
	deadLettered map[*kgo.Record]bool
}

// Apply writes the batches and sets their After checkpoints. Only when it succeeds may their offsets
// be committed.
func (w *Writer) Apply(ctx context.Context, request Request) (Result, error) {
	if err := w.env.CheckWriteMode(w.options); err != nil {
		return Result{}, err
	}
	f := w.startFlush(request)
	err := w.startOverOnRace(func() error {
		if err := w.Describe(ctx, f.Batches); err != nil {
			return err
		}
		if err := w.recallPositions(ctx, f); err != nil {
			return err
		}
		if err := w.decode(ctx, f); err != nil {
			return err
		}
		if err := w.ignoreLeadingTombstones(ctx, f); err != nil {
			return err
		}
		// As a rule, all events are one part. A truncate among unchanged values starts another.
		for _, part := range splitAtTruncates(f.events) {
			if w.WritesMirror() {
				w.reader.MarkResetsSince(w.main.table, part)
			}
			for _, t := range w.targets {
				// This creates the table, adds columns and applies truncates.
				if err := w.evolve(ctx, f, t, part, nil); err != nil {
					return err
				}
				if t.table.ID == "" { // no event has given a reason to create the table yet
					continue
				}
				if err := w.markAmbiguousTombstones(ctx, part, t); err != nil {
					return err
				}
				if err := w.fillInKeyChanges(ctx, f, t, part); err != nil {
					return err
				}
				rows, err := w.castAndFold(ctx, f, t, part)
				if err != nil {
					return err
				}
				if err := w.write(ctx, f, t, part, rows); err != nil {
					return err
				}
			}
		}
		if err := w.enforceBadEventPolicy(f); err != nil {
			return err
		}
		w.learnKey(f.events)
		return w.refreshVersions(ctx)
	})
	if err != nil {
		return Result{}, err
	}
	written := time.Now()
	if f.Origin == FromDeadLetters {
		return w.conclude(f), nil
	}

	if !w.streams() { // in stream mode, the merger does this
		if err := w.forgetOldDeletes(ctx); err != nil {
			return Result{}, err
		}
	}
	result := w.conclude(f)
	letters := w.deadLetters(f.events)
	if err := f.sendDeadLetters(ctx, letters); err != nil {
		return Result{}, err
	}
	w.reportSnapshotEnds(f.events)
	w.observe(f, result.Counts, letters, written)
	return result, nil
}

func (w *Writer) startFlush(request Request) *flush {
	invalidated := w.invalidated.Swap(false)
	// Before a replay, the user has often altered the table or removed what kept a column from widening.
	isReplay := request.Origin == FromDeadLetters
	if invalidated || isReplay {
		w.forgetDescriptions()
	}
	for _, t := range w.targets {
		if t.freshness == fresh {
			t.freshness = cached
		}
		if isReplay {
			t.wideningRefusedAt = time.Time{}
			t.rescaleRefusedAt = nil
		}
	}
	return &flush{Request: request, started: time.Now(), writes: map[*target]int{}}
}

// startOverOnRace repeats the steps if another instance or a user has changed a table since it was
// described. What has been written by then is stale the second time, and so harmless.
func (w *Writer) startOverOnRace(steps func() error) (err error) {
	for range maxRaces {
		err = steps()
		if err != nil {
			w.forgetDescriptions()
		}
		if !errors.Is(err, destinations.ErrTableChanged) {
			break
		}
	}
	return err
}

// decode fills in f.events, for tables that have been described.
func (w *Writer) decode(ctx context.Context, f *flush) error {
	decoded, err := w.readEvents(ctx, f.Batches)
	f.events = inSourceOrder(decoded, len(f.Batches))
	f.folded = 0
	return err
}

func (w *Writer) readEvents(ctx context.Context, batches []*events.Batch) (read []events.Event, err error) {
	// A history table that outlives its mirror knows repeated events by their values, so those must be read as before.
	oldest := w.main.table
	if existing := w.existingTarget().table; existing.ID != "" {
		oldest = existing
	}
	w.reader.ExpectDocumentsFor(oldest)
	err = w.retry(ctx, fmt.Sprintf("decode the events of table %q", w.options.Name), func() (err error) {
		read, err = w.reader.ReadBatches(ctx, batches, w.main.table)
		return err
	})
	if err != nil {
		return nil, err
	}
	// An id must not depend on the values that a key change fills in later.
	if w.main.appendOnly || w.history != nil {
		events.AssignIDs(read, w.options)
	}
	return read, nil
}
