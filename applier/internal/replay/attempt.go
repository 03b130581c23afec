package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
)

var errExpired = fmt.Errorf("the event is older than the %d days for which deletes are remembered, so it could bring a deleted row back: "+
	"take a snapshot of its table, and discard the entry", tablewriter.DeleteRetention/(24*time.Hour))

// attempt is the replay of one claim: dead letters of one partition, in order of offset.
type attempt struct {
	claim dlq.Claim
	// verdicts has one for each of the claim's entries.
	verdicts []dlq.Verdict
	// applied counts the entries that changed a row.
	applied int64

	// batch has the records that are safe to write, and result says what became of them.
	batch          *events.Batch
	result         tablewriter.Result
	doubtfulEvents []*doubtfulEvent
}

func newAttempt(claim dlq.Claim) *attempt {
	first := claim.Entries[0]
	return &attempt{
		claim:    claim,
		verdicts: make([]dlq.Verdict, len(claim.Entries)),
		batch:    &events.Batch{TopicPartition: kafkaconn.TopicPartition{Topic: first.Topic, Partition: first.Partition}},
	}
}

// replay fills in the attempt's verdicts.
func (r *Replayer) replay(ctx context.Context, a *attempt, partition Partition) error {
	originals, err := r.Store.Originals(ctx, a.claim.Entries)
	if err != nil {
		return a.failUnlessTransient(ctx, err)
	}

	writer := r.Writers.Writer(r.Env.Config.TableFor(a.batch.Topic))
	for i, original := range originals {
		a.verdicts[i].Cause = r.checkSafe(a.claim.Entries[i], original, writer, partition.NextOffset)
		if a.verdicts[i].Cause == nil {
			a.batch.Add(original, 0)
		}
	}
	if len(a.batch.Records) == 0 {
		return nil
	}
	if !r.Env.Config.IgnoreResets {
		a.batch.Resets = earlierResets(a.claim.Entries)
	}

	var writeErr error
	err = partition.BetweenWrites(ctx, func(ctx context.Context, progress Progress) {
		writeErr = a.write(ctx, writer, progress)
	})
	if err != nil {
		return err
	}
	if writeErr != nil {
		// Stopping would not fix it, and the stored request would stop the next start too.
		r.Env.Log.Warn("a replay failed", zap.String("job", a.claim.Job), zap.Error(writeErr))
		a.failRemaining(writeErr)
		return nil
	}

	// This can take long, so it runs while the table is written again.
	if err := r.followDoubtfulEvents(ctx, a, writer); err != nil {
		return a.failUnlessTransient(ctx, err)
	}
	for _, e := range a.result.Events {
		*a.verdictOf(e.Record) = dlq.Verdict{Cause: e.Cause, Reason: e.Reason}
	}
	for _, doubtful := range a.doubtfulEvents {
		if cause := doubtful.checkValuesKept(); cause != nil {
			*a.verdictOf(doubtful.event.Record) = dlq.Verdict{Cause: cause, NeedSnapshot: true}
		}
	}
	a.applied = a.result.Counts.Applied
	return nil
}

func earlierResets(entries []dlq.Entry) map[int64]events.EarlierReset {
	resets := map[int64]events.EarlierReset{}
	for _, entry := range entries {
		if entry.Reason == dlq.PositionReset {
			resets[entry.Offset] = events.EarlierReset{Epoch: entry.Epoch, Cause: errors.New(entry.Error)}
		}
	}
	return resets
}

// write applies the batch, and finds the events whose values a row may lack.
func (a *attempt) write(ctx context.Context, writer *tablewriter.Writer, progress Progress) (err error) {
	a.batch.Before = progress.Checkpoint
	a.batch.Before.ForgetDeletes() // those deletes came after the dead letters
	a.result, err = writer.Apply(ctx, tablewriter.Request{Batches: []*events.Batch{a.batch}, Origin: tablewriter.FromDeadLetters})
	if err != nil {
		return err
	}
	hasUnfilledCreate := events.Any(a.result.Events, (*events.Event).IsUnfilledCreate)
	if a.result.Counts.Stale == 0 && !hasUnfilledCreate {
		return nil
	}
	comparisons, err := writer.CompareWithMirror(ctx, a.result.Events)
	a.doubtfulEvents = findDoubtfulEvents(comparisons, progress.NextOffset)
	return err
}

// checkSafe returns an error if replaying the entry could leave a wrong row.
func (r *Replayer) checkSafe(entry dlq.Entry, original *kgo.Record, writer *tablewriter.Writer, nextOffset int64) error {
	if original == nil {
		return dlq.ErrGone
	}
	description, _ := r.Env.LastDescription(writer.Options().Name)
	tableID := description.Table.ID
	rebuilt := entry.TableID != "" && tableID != "" && entry.TableID != tableID
	deletesExpire := writer.WritesMirror() && !writer.Options().SoftDelete
	switch {
	case entry.Offset >= nextOffset:
		return errors.New("the stream has not come to this event again, and a replay would overtake earlier ones: try again once it has")
	case rebuilt:
		return errors.New("the table has been rebuilt since, and no longer knows whether the row was deleted: discard the entry")
	case deletesExpire && time.Since(original.Timestamp) > tablewriter.DeleteRetention:
		return errExpired
	}
	return nil
}

func (a *attempt) verdictOf(record *kgo.Record) *dlq.Verdict {
	index, _ := slices.BinarySearchFunc(a.claim.Entries, record.Offset, func(e dlq.Entry, offset int64) int { return cmp.Compare(e.Offset, offset) })
	return &a.verdicts[index]
}

// failRemaining fails each entry that has no cause of its own.
func (a *attempt) failRemaining(cause error) {
	for i := range a.verdicts {
		if a.verdicts[i].Cause == nil {
			a.verdicts[i].Cause = cause
		}
	}
}

// failUnlessTransient returns a transient error. Any other fails the entries, so that a claim that can
// never be read does not hold up those behind it.
func (a *attempt) failUnlessTransient(ctx context.Context, err error) error {
	if ctx.Err() != nil || kafkaconn.IsTransient(err) || errors.Is(err, retry.ErrTransient) {
		return err
	}
	a.failRemaining(err)
	return nil
}
