package consumer

import (
	"context"
	"slices"
	"time"

	"tailrace/config"
	"tailrace/internal/naming"
)

// minFlushAge leaves time for the rest of a source's transaction to arrive.
const minFlushAge = 100 * time.Millisecond

// table is a destination table and the assigned partitions that feed it. Each has a goroutine of its
// own, its worker, so that tables do not wait for each other. Consumer.mu guards it.
type table struct {
	// name and firstTopic, by which the options were found, never change.
	name, firstTopic string
	wake             chan struct{}
	// Only the table's worker changes options and writer, so it may read them without the lock.
	options config.Table
	writer  TableWriter

	instructions instructions
	// failure is the permanent error that has stopped the table. loss is one that a restart may explain better.
	failure, loss error

	state      tableState
	partitions []*partition
	heldBytes  int64
	// backlogWatch tells whether the budget lets the table keep up.
	backlogWatch backlogWatch
	// orders has an entry for each topic whose writes keep to barriers.
	orders map[string]*topicOrder
	// work is set in the states tableWriting, tableReplaying and tableRestarting.
	work *work
	// waitingReplay is to run between two writes.
	waitingReplay *replayTask
	lastWork      tableState
	lastWriteTook time.Duration
	// cancelMerge is set while a merge runs.
	cancelMerge context.CancelFunc
}

// work is a write, a replay or a restart in progress.
type work struct {
	// partitions cannot be given up until done is closed.
	partitions []*partition
	ctx        context.Context
	cancel     context.CancelFunc
	done       chan struct{}
}

// tableOf returns the table that the topic feeds, and starts its worker if it is new. It needs c.mu.
func (c *Consumer) tableOf(topic string) *table {
	options := c.opts.Config.TableFor(topic)
	ref := naming.RefOf(options.Name)
	if t := c.tables[ref]; t != nil {
		return t
	}
	t := &table{
		name:         options.Name,
		firstTopic:   topic,
		wake:         make(chan struct{}, 1),
		options:      options,
		writer:       c.opts.NewWriter(options),
		instructions: instructions{requests: c.opts.Requests.Requests(options.Name)},
		orders:       map[string]*topicOrder{},
	}
	c.tables[ref] = t
	if c.membership.isDraining() {
		t.state = tableStopped
	} else {
		c.workers.Go(func() { c.runWorker(t) })
	}
	return t
}

func (c *Consumer) runWorker(t *table) {
	for c.alive.Err() == nil {
		c.readSourceCommitTimes(t)
		step := c.transition(t)
		if step == nil {
			return
		}
		step()
	}
}

// transition moves the table to its next state. It returns what the worker does in that state, without
// the lock, or nil if the worker is to end.
func (c *Consumer) transition(t *table) (step func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.applyBarriers(t)
	writable := t.writablePartitions()
	confirmed := slices.DeleteFunc(slices.Clone(writable), func(p *partition) bool { return !p.isConfirmed() })
	atBarrier, untilRelist := t.barrierFacts()
	awaitsMerge, untilMerge := t.mergeFacts()
	var timer time.Duration
	t.state, timer = t.state.next(tableFacts{
		hasBatches:  len(writable) > 0,
		untilDue:    c.untilDue(t, writable),
		confirmed:   len(confirmed) > 0,
		unconfirmed: len(confirmed) < len(writable),
		atBarrier:   atBarrier,
		untilRelist: untilRelist,
		hasReplay:   t.waitingReplay != nil,
		lastWork:    t.lastWork,
		pause:       t.writer.Pause(),
		draining:    c.membership.isDraining(),
		awaitsMerge: awaitsMerge,
		untilMerge:  untilMerge,

		paused:       t.instructions.requests.Paused,
		failed:       t.failure != nil,
		needsRestart: t.needsRestart(),
	})
	t.noteInstructionsSeen()
	switch t.state {
	case tablePaused, tableFailed:
		c.stopPartitions(t)
		return func() { c.sleep(t, 0) }
	case tableRestarting:
		return c.startRestart(t)
	case tableConfirming:
		return c.startConfirming(t, writable)
	case tableWriting:
		return c.startWrite(t, confirmed)
	case tableReplaying:
		return c.startReplay(t)
	case tableStartingMerge:
		return c.startMerge(t)
	case tableStopped:
		return nil
	default:
		return func() { c.sleep(t, timer) }
	}
}

// sleep returns when the table is woken, or when a positive timer has run out.
func (c *Consumer) sleep(t *table, timer time.Duration) {
	var due <-chan time.Time
	if timer > 0 {
		due = time.After(timer)
	}
	select {
	case <-c.alive.Done():
	case <-t.wake:
	case <-due:
	}
}

// writablePartitions returns those that have a batch to write, the longest waiting first.
func (t *table) writablePartitions() (writable []*partition) {
	for _, p := range t.partitions {
		if len(p.queue) > 0 && p.state != partitionLeaving && !p.isAtBarrier() {
			writable = append(writable, p)
		}
	}
	slices.SortFunc(writable, func(p, q *partition) int { return p.queue[0].opened.Compare(q.queue[0].opened) })
	return writable
}

// untilDue is how much longer the waiting partitions' batches may fill. It needs c.mu.
func (c *Consumer) untilDue(t *table, writable []*partition) time.Duration {
	hasSealedBatch := slices.ContainsFunc(writable, func(p *partition) bool { return p.queue[0].sealed })
	if len(writable) == 0 || hasSealedBatch || c.isFull(t) || c.hasEnoughQueued(t) {
		return 0
	}
	return time.Until(writable[0].queue[0].opened.Add(c.flushAge(t)))
}

// flushAge is the age at which a table's batch is written. While writes are cheap it is short, though
// never so short that all tables together would write for over a fifth of the time. It needs c.mu.
func (c *Consumer) flushAge(t *table) time.Duration {
	cfg := c.opts.Config
	interval := t.options.FlushInterval
	if cfg.AppendsEarly(t.options) {
		return min(interval, minFlushAge)
	}
	if !c.flushesEarly(t) {
		return interval
	}
	allTablesWrite := t.lastWriteTook * time.Duration(len(c.tables))
	return min(interval, max(minFlushAge, 4*allTablesWrite))
}

// flushesEarly reports whether the destination's writes are cheap, and the user chose no interval for the table.
func (c *Consumer) flushesEarly(t *table) bool {
	cfg := c.opts.Config
	return cfg.FlushEarly && t.options.FlushInterval == cfg.FlushInterval
}

// isWriting reports whether the partition's oldest batch is being written.
func (t *table) isWriting(p *partition) bool {
	return t.state == tableWriting && t.work != nil && slices.Contains(t.work.partitions, p)
}

// beginWork holds the partitions until endWork. Both need c.mu.
func (c *Consumer) beginWork(t *table, partitions []*partition) *work {
	t.work = &work{partitions: partitions, done: make(chan struct{})}
	t.work.ctx, t.work.cancel = context.WithCancel(c.alive)
	t.lastWork = t.state
	return t.work
}

func (t *table) endWork() {
	t.work.cancel()
	close(t.work.done)
	t.work = nil
}
