package applier

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/dlq"
	"tailrace/schemaevo"
)

// lane is one table's goroutine, so tables do not wait for each other.
type lane struct {
	pipeline   *pipeline
	wake       chan struct{}
	partitions []*partition
	heldBytes  int64
	full       bool
	lastWrite  time.Duration
	flight     *flight
	// replay waits for its turn between two flights.
	replay   *replay
	replayed bool
	// reassigned says that another instance may have changed the table since it was described.
	reassigned bool
}

// flight is a write in progress: the oldest batch of each of its partitions, or a replay.
type flight struct {
	partitions []*partition
	batches    []*batch
	replay     *replay
	ctx        context.Context
	cancel     context.CancelFunc
	done       chan struct{}
}

// laneOf needs c.mu.
func (c *consumer) laneOf(topic string) *lane {
	options := c.cfg.TableFor(topic)
	name := options.Name
	l := c.lanes[schemaevo.NormalizeName(name)]
	if l == nil {
		policy := badEventPolicy{halt: c.cfg.HaltOnBadEvent, maxConsecutive: c.cfg.DLQMaxConsecutive}
		l = &lane{pipeline: c.newPipeline(options, policy), wake: make(chan struct{}, 1)}
		c.lanes[schemaevo.NormalizeName(name)] = l
		if !c.draining {
			c.running.Go(func() { c.runLane(l) })
		}
	}
	return l
}

func (c *consumer) runLane(l *lane) {
	for c.alive.Err() == nil {
		c.date(l)
		f, due, draining := c.takeOff(l)
		if f != nil {
			if f.replay != nil {
				c.flyReplay(l, f)
			} else {
				c.fly(l, f)
			}
			f.cancel()
			close(f.done)
			continue
		}
		if draining {
			return
		}
		select {
		case <-c.alive.Done():
		case <-l.wake:
		case <-due:
		}
	}
}

// promptest leaves time for the rest of a source's transaction to arrive.
const promptest = 100 * time.Millisecond

// flushAge is the age at which a table's batch is written. While writes are cheap it is short, though
// never so short that all tables together would write for over a fifth of the time. It needs c.mu.
func (c *consumer) flushAge(l *lane) time.Duration {
	interval := l.pipeline.options.FlushInterval
	if !c.cfg.FlushEarly || interval != c.cfg.FlushInterval {
		return interval
	}
	return min(interval, max(promptest, 4*l.lastWrite*time.Duration(len(c.lanes))))
}

// takeOff starts a flight if a batch is ready. If not, due fires when one will be.
func (c *consumer) takeOff(l *lane) (f *flight, due <-chan time.Time, draining bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var waiting []*partition
	ready := false
	for _, p := range l.partitions {
		if len(p.queue) > 0 && !p.leaving {
			waiting = append(waiting, p)
			ready = ready || p.queue[0].sealed || l.full
		}
	}
	if len(waiting) == 0 && (l.replay == nil || c.draining) {
		return nil, nil, c.draining
	}
	slices.SortFunc(waiting, func(p, q *partition) int { return p.queue[0].opened.Compare(q.queue[0].opened) })
	wait := l.pipeline.pause()
	if !ready && l.replay == nil {
		wait = max(wait, time.Until(waiting[0].queue[0].opened.Add(c.flushAge(l))))
	}
	if wait > 0 && !c.draining {
		return nil, time.After(wait), false
	}
	f = &flight{done: make(chan struct{})}
	f.ctx, f.cancel = context.WithCancel(c.alive)
	l.flight = f
	// Replays and the stream take turns.
	if l.replayed = l.replay != nil && !c.draining && (!l.replayed || len(waiting) == 0); l.replayed {
		f.replay, f.partitions, l.replay = l.replay, []*partition{l.replay.partition}, nil
		return f, nil, false
	}
	room := budget(c.cfg.BufferBytes).perWrite()
	for _, p := range waiting {
		b := p.queue[0]
		b.sealed, b.before = true, p.checkpoint
		f.partitions, f.batches = append(f.partitions, p), append(f.batches, b)
		if room -= b.bytes; room <= 0 {
			break
		}
	}
	if l.reassigned {
		l.reassigned = false
		l.pipeline.forget()
	}
	return f, nil, false
}

func (c *consumer) fly(l *lane, f *flight) {
	started := time.Now()
	err := l.pipeline.apply(f.ctx, f.batches, c.deadLetter)
	if halt, halting := errors.AsType[*haltError](err); halting {
		err = c.applyUpTo(halt, l, f)
	}
	// A flight that was cancelled for a rebalance leaves its batches queued for the next.
	c.failUnlessDone(f.ctx, err)

	c.mu.Lock()
	defer c.mu.Unlock()
	l.flight, l.lastWrite = nil, time.Since(started)
	if err != nil {
		return
	}
	for i, p := range f.partitions {
		p.advance(f.batches[i])
		c.hold(l, -f.batches[i].bytes)
		if p.queue = slices.Delete(p.queue, 0, 1); len(p.queue) == 0 {
			p.packer.Rest()
		}
	}
	// A partition that is still idle gets its start committed. Otherwise retention could take its
	// first events while the process is down, and its offset would not be out of range.
	for _, p := range l.partitions {
		if p.fresh {
			p.fresh, p.uncommitted = false, true
		}
	}
	c.applyBudget()
	signal(c.written)
}

// applyUpTo writes what precedes the bad event, so that the committed offset is that event's own and
// an operator who steps over it skips nothing else. It returns the error to stop with.
func (c *consumer) applyUpTo(halt *haltError, l *lane, f *flight) error {
	p := f.partitions[slices.Index(f.batches, halt.batch)]
	for halt.index > 0 {
		prefix := *halt.batch
		prefix.records = prefix.records[:halt.index]
		err := l.pipeline.apply(f.ctx, []*batch{&prefix}, c.deadLetter)
		if earlier, halting := errors.AsType[*haltError](err); halting {
			halt = earlier
			continue
		}
		if err != nil {
			return err
		}
		c.mu.Lock()
		p.advance(&prefix)
		c.mu.Unlock()
		break
	}
	return halt
}

// advance is the only place where an offset moves past a record. It needs c.mu.
func (p *partition) advance(written *batch) {
	last := written.records[len(written.records)-1]
	if p.behindSince = (time.Time{}); p.end > last.Offset+1 {
		p.behindSince = time.Now()
	}
	p.checkpoint, p.next, p.uncommitted = written.after, kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}, true
}

func (c *consumer) deadLetter(ctx context.Context, letters []dlq.Letter) error {
	if err := c.retryKafka(ctx, "dead-letter bad events", func(ctx context.Context) error { return c.deadLetters.Write(ctx, letters) }); err != nil {
		return err
	}
	first := letters[0]
	c.log.Warn("dead-lettered", zap.Int("events", len(letters)), zap.String("table", first.Table), zap.String("to", c.cfg.DLQTopic),
		zap.String("first", describeRecord(first.Original)), zap.String("reason", string(first.Reason)), zap.Error(first.Cause))
	return nil
}
