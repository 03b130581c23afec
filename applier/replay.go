package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/internal/metrics"
)

// replayEntries keeps a long replay's progress moving, and the stream flowing between its parts.
const replayEntries = 5000

var (
	errMovedAway = errors.New("the partition has another owner")
	errExpired   = fmt.Errorf("the event is older than the %d days for which deletes are remembered, so it could bring a deleted row back: "+
		"take a snapshot of its table, and discard the entry", deleteRetention/(24*time.Hour))
)

// replay is dead letters of one partition on their way through its lane.
type replay struct {
	partition *partition
	batch     *batch
	// written is the offset up to which the stream had been written.
	written int64
	// done is closed once the rest is set.
	done     chan struct{}
	work     *work
	suspects []*suspect
	err      error
}

// serveReplays replays what any instance was asked to, in the partitions that this one owns.
func (c *consumer) serveReplays(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.letters.Requested():
		}
		found, err := c.replayNext(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, errMovedAway) {
			c.log.Warn("a replay is held up, and will be tried again", zap.Error(err))
			_ = sleep(ctx, 5*time.Second)
		}
		if found || err != nil {
			c.letters.Nudge()
		}
	}
}

func (c *consumer) replayNext(ctx context.Context) (found bool, err error) {
	owned := map[partitionID]*partition{}
	c.mu.Lock()
	for id, p := range c.partitions {
		if !p.leaving {
			owned[id] = p
		}
	}
	c.mu.Unlock()
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	claim, err := c.letters.Claim(limited, func(topic string, partition int32) bool {
		// A topic that is no longer mirrored has no owner, so any instance says that it failed.
		return owned[partitionID{topic, partition}] != nil || !c.cfg.Subscribes(topic) && len(owned) > 0
	}, min(replayEntries, c.cfg.BatchRows), min(c.cfg.BatchBytes, c.cfg.BufferBytes/8))
	if err != nil || len(claim.Entries) == 0 {
		return false, err
	}
	first := claim.Entries[0]
	verdicts, applied := make([]dlq.Verdict, len(claim.Entries)), int64(0)
	if p := owned[partitionID{first.Topic, first.Partition}]; p == nil {
		failAll(verdicts, errors.New("the event's topic is not among those that are mirrored: add it, or discard the entry"))
	} else if applied, err = c.replayClaim(ctx, p, claim, verdicts); err != nil {
		return true, err
	}
	var outcomes dlq.Outcomes
	err = c.retryKafka(ctx, "store the outcome of a replay", func(ctx context.Context) (err error) {
		outcomes, err = c.letters.Settle(ctx, claim, verdicts, int(applied))
		return err
	})
	if err != nil {
		return true, err
	}
	c.monitor.Count(c.cfg.TableFor(first.Topic).Name, func(t *metrics.Table) {
		t.Replays.Applied += int64(outcomes.Applied)
		t.Replays.Stale += int64(outcomes.Stale)
		t.Replays.Failed += int64(outcomes.Failed)
	})
	c.log.Info("replayed dead letters", zap.String("job", claim.Job), zap.String("first", first.ID), zap.String("last", claim.Entries[len(claim.Entries)-1].ID),
		zap.Int("applied", outcomes.Applied), zap.Int("stale", outcomes.Stale), zap.Int("failed", outcomes.Failed), zap.Int("need_snapshot", outcomes.NeedSnapshot))
	return true, nil
}

func failAll(verdicts []dlq.Verdict, cause error) {
	for i := range verdicts {
		if verdicts[i].Cause == nil {
			verdicts[i].Cause = cause
		}
	}
}

// failUnlessPassing keeps a claim that can never be read from holding up those behind it.
func failUnlessPassing(ctx context.Context, verdicts []dlq.Verdict, err error) error {
	if ctx.Err() != nil || passingInKafka(err) || errors.Is(err, destinations.ErrTransient) {
		return err
	}
	failAll(verdicts, err)
	return nil
}

// refuseReplay says why replaying an entry could leave a wrong row, given the partition's next offset
// to be written. It may run beside the lane.
func (p *pipeline) refuseReplay(entry dlq.Entry, original *kgo.Record, written int64) error {
	stored, _ := p.mirrors.Load(p.name)
	now, _ := stored.(mirror)
	switch {
	case original == nil:
		return dlq.ErrGone
	case entry.Offset >= written:
		return errors.New("the stream has not come to this event again, and a replay would overtake earlier ones: try again once it has")
	case entry.TableID != "" && now.table.ID != "" && entry.TableID != now.table.ID:
		return errors.New("the table has been rebuilt since, and no longer knows whether the row was deleted: discard the entry")
	case entry.Reason == dlq.PositionReset && !p.cfg.IgnoreResets && p.cfg.Tables.Epoch(entry.Topic, entry.Partition, entry.Offset) <= entry.Epoch:
		return errors.New(entry.Error) // it would be skipped as stale
	case !p.options.SoftDelete && !p.targets[0].isLog && time.Since(original.Timestamp) > deleteRetention:
		return errExpired
	}
	return nil
}

// replayClaim fills in the verdicts. After an error the claim is left to be taken again.
func (c *consumer) replayClaim(ctx context.Context, p *partition, claim dlq.Claim, verdicts []dlq.Verdict) (applied int64, err error) {
	originals, err := c.letters.Originals(ctx, claim.Entries)
	if err != nil {
		return 0, failUnlessPassing(ctx, verdicts, err)
	}
	r := &replay{partition: p, batch: &batch{partitionID: p.partitionID}, done: make(chan struct{})}
	c.mu.Lock()
	r.written = p.next.Offset
	c.mu.Unlock()
	for i, original := range originals {
		if verdicts[i].Cause = p.lane.pipeline.refuseReplay(claim.Entries[i], original, r.written); verdicts[i].Cause == nil {
			r.batch.add(original, 0, &c.cfg)
		}
	}
	if len(r.batch.records) == 0 {
		return 0, nil
	}
	if err := c.handToLane(ctx, r); err != nil {
		return 0, err
	}
	if r.err != nil {
		// Stopping would not mend it, and the request would stop the next start too.
		c.log.Warn("a replay failed", zap.String("job", claim.Job), zap.Error(r.err))
		failAll(verdicts, r.err)
		return 0, nil
	}
	if err := c.judgeSuspects(ctx, r); err != nil {
		return 0, failUnlessPassing(ctx, verdicts, err)
	}
	verdictOf := func(record *kgo.Record) *dlq.Verdict {
		at, _ := slices.BinarySearchFunc(claim.Entries, record.Offset, func(e dlq.Entry, offset int64) int { return int(e.Offset - offset) })
		return &verdicts[at]
	}
	for _, e := range r.work.events {
		*verdictOf(e.record) = dlq.Verdict{Cause: e.cause, Reason: e.reason}
	}
	for _, s := range r.suspects {
		if cause := s.verdict(); cause != nil {
			*verdictOf(s.record) = dlq.Verdict{Cause: cause, NeedSnapshot: true}
		}
	}
	return r.work.counts.Applied, nil
}

func (c *consumer) handToLane(ctx context.Context, r *replay) error {
	l := r.partition.lane
	c.mu.Lock()
	if r.partition.leaving {
		c.mu.Unlock()
		return errMovedAway
	}
	l.replay, r.batch.before = r, r.partition.checkpoint
	r.batch.before.Deleted = nil // those deletes came later
	c.mu.Unlock()
	signal(l.wake)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-r.done:
	}
	if errors.Is(r.err, errMovedAway) {
		return r.err
	}
	return nil
}

func (c *consumer) flyReplay(l *lane, f *flight) {
	r, p := f.replay, l.pipeline
	p.forget() // mending the cause often means altering the table
	if r.work, r.err = p.pass(f.ctx, []*batch{r.batch}, nil); r.err == nil {
		if p.conclude(r.work); r.work.counts.Stale > 0 && !p.targets[0].isLog {
			r.suspects, r.err = p.targets[0].findSuspects(f.ctx, r.work.events, r.written)
		}
	}
	if f.ctx.Err() != nil {
		r.err = errMovedAway
	}
	c.mu.Lock()
	l.flight = nil
	c.mu.Unlock()
	close(r.done)
}
