// Package replay takes dead letters through their table's writer again, and judges the outcome.
//
// Any instance can be asked for a replay. The request is stored in Kafka, and the instance that owns a
// dead letter's partition carries it out.
package replay

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
	"tailrace/internal/retry"
)

const (
	// maxEntries keeps a long replay's progress moving, and the topic's events flowing between its parts.
	maxEntries   = 5000
	claimTimeout = time.Minute
	pauseOnError = 5 * time.Second
)

// ErrPartitionMoved says that this instance gave the partition up. Its next owner takes the replay over.
var ErrPartitionMoved = errors.New("the partition has another owner")

// Partition is a partition that this instance owns.
type Partition struct {
	// NextOffset is that of the first record that had not been written when the Partition was handed out.
	NextOffset int64
	Scheduler
}

// Scheduler is all that a replay knows of the consumer.
type Scheduler interface {
	// BetweenWrites runs the task between two writes of the partition, while nothing else uses its
	// table's writer. The task's context ends if the partition is taken away, and the error is then
	// ErrPartitionMoved. After an error, the task may not have run, or may still be running.
	BetweenWrites(ctx context.Context, task func(context.Context, Progress)) error
}

// Progress is how far a partition has been written.
type Progress struct {
	// NextOffset is that of the first record that has not been written.
	NextOffset int64
	Checkpoint events.Checkpoint
}

// Store is the part of dlq.Store that a replay needs.
type Store interface {
	Requested() <-chan struct{}
	Nudge()
	Claim(ctx context.Context, owns func(topic string, partition int32) bool, maxEntries int, maxBytes int64) (dlq.Claim, error)
	Originals(ctx context.Context, entries []dlq.Entry) ([]*kgo.Record, error)
	Read(ctx context.Context, topic string, partition int32, from, to int64, visit func(*kgo.Record) bool) (whole bool, err error)
	Unapplied(record *kgo.Record) bool
	Settle(ctx context.Context, claim dlq.Claim, verdicts []dlq.Verdict, applied int) (dlq.Outcomes, error)
}

// Replayer carries out the replays that are requested in the partitions of one instance.
type Replayer struct {
	Env     *tablewriter.Environment
	Writers *tablewriter.Pool
	Store   Store
	Kafka   kafkaconn.Retrier
	// Owned returns the partitions that the instance owns at this moment.
	Owned func() map[kafkaconn.TopicPartition]Partition
}

// Serve replays until ctx ends. No failure of a replay stops the process.
func (r *Replayer) Serve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.Store.Requested():
		}
		found, err := r.replayNext(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrPartitionMoved) {
			r.Env.Log.Warn("a replay is held up, and will be tried again", zap.Error(err))
			_ = retry.Sleep(ctx, pauseOnError)
		}
		if found || err != nil {
			r.Store.Nudge()
		}
	}
}

// replayNext takes some entries of one partition from their claim to their stored verdicts. After an
// error, the entries are left to be claimed again.
func (r *Replayer) replayNext(ctx context.Context) (found bool, err error) {
	claim, err := r.claim(ctx)
	if err != nil || len(claim.Entries) == 0 {
		return false, err
	}
	a := newAttempt(claim)
	partition, isOwned := r.Owned()[a.batch.TopicPartition]
	switch {
	case isOwned:
		err = r.replay(ctx, a, partition)
	case r.Env.Config.Subscribes(a.batch.Topic):
		err = ErrPartitionMoved
	default:
		a.failRemaining(errors.New("the event's topic is not among those that are mirrored: add it, or discard the entry"))
	}
	if err != nil {
		return true, err
	}
	return true, r.settle(ctx, a)
}

func (r *Replayer) claim(ctx context.Context) (dlq.Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	cfg := r.Env.Config
	owned := r.Owned()
	isOurs := func(topic string, partition int32) bool {
		_, isOwned := owned[kafkaconn.TopicPartition{Topic: topic, Partition: partition}]
		// A topic that is no longer mirrored has no owner, so any working instance says that its replay failed.
		return isOwned || !cfg.Subscribes(topic) && len(owned) > 0
	}
	return r.Store.Claim(ctx, isOurs, min(maxEntries, cfg.BatchRows), min(cfg.BatchBytes, cfg.BufferBytes/8))
}

func (r *Replayer) settle(ctx context.Context, a *attempt) error {
	var outcomes dlq.Outcomes
	err := r.Kafka.Do(ctx, "store the outcome of a replay", func(ctx context.Context) (err error) {
		outcomes, err = r.Store.Settle(ctx, a.claim, a.verdicts, int(a.applied))
		return err
	})
	if err != nil {
		return err
	}
	r.Env.Monitor.Count(r.Env.Config.TableFor(a.batch.Topic).Name, func(t *metrics.Table) {
		t.Replays.Applied += int64(outcomes.Applied)
		t.Replays.Stale += int64(outcomes.Stale)
		t.Replays.Failed += int64(outcomes.Failed)
	})
	entries := a.claim.Entries
	r.Env.Log.Info("replayed dead letters", zap.String("job", a.claim.Job), zap.String("first", entries[0].ID), zap.String("last", entries[len(entries)-1].ID),
		zap.Int("applied", outcomes.Applied), zap.Int("stale", outcomes.Stale), zap.Int("failed", outcomes.Failed), zap.Int("need_snapshot", outcomes.NeedSnapshot))
	return nil
}
