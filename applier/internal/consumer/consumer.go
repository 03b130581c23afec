// Package consumer is the member of the Kafka group. One loop polls records into batches, a worker for
// each table hands the batches to that table's writer, and another loop commits what has been written.
// The poll loop never waits for the warehouse while it holds up a rebalance.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/preflight"
	"tailrace/applier/internal/tablewriter"
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
)

// TableWriter is what the consumer knows of a table. tablewriter.Writer implements it.
type TableWriter interface {
	// These three are called only by the table's worker.
	Apply(ctx context.Context, request tablewriter.Request) (tablewriter.Result, error)
	CommitTime(ctx context.Context, record *kgo.Record) (at time.Time, known bool)
	Pause() time.Duration

	// MergeDue runs beside them, one call at a time.
	MergeDue(ctx context.Context) error

	// These are called by other goroutines too.
	MergeSchedule() tablewriter.MergeSchedule
	NoteStreamed()
	Invalidate()
	Width() int
	DecodeAhead(*events.Batch) []func()
	IsRetrying() bool
}

// Options are what a Consumer is made of.
type Options struct {
	Config *config.Config
	Log    *zap.Logger
	// Admin asks the brokers about offsets, outside the group.
	Admin *kgo.Client
	Kafka kafkaconn.Retrier
	// Topics is asked before each write whether partitions were added.
	Topics Topics
	// Gate looks for gaps in assigned partitions. Without it, each must have a commit to go on from.
	Gate *preflight.Gate
	// Requests are those of operators, for the whole group.
	Requests Requests
	// NewWriter returns a writer for the table that has the given options, in place of any earlier one.
	NewWriter func(config.Table) TableWriter
	// SharedFault returns an error unless one table's permanent error leaves the others able to go on.
	SharedFault func(ctx context.Context, failure error) error
	// DeadLetter stores bad events durably.
	DeadLetter func(context.Context, []dlq.Letter) error
	// OnAssigned is called when the member has been given partitions, or goes on with stopped ones. It must not block.
	OnAssigned func()
	// CatchUp has no Ends unless the run is to end by itself.
	CatchUp CatchUp
}

// Consumer is one membership of the group, from joining it to leaving it.
type Consumer struct {
	opts   Options
	client Client

	// alive outlasts the signal to stop, so that writes can finish. fail ends it with a cause.
	alive context.Context
	fail  context.CancelCauseFunc
	// commitDue wakes the commit loop, and hasRoom the poll loop.
	commitDue, hasRoom chan struct{}
	// commitsWanted wakes WatchGroup when a table begins to wait at a barrier.
	commitsWanted chan struct{}
	workers       sync.WaitGroup

	// countMu is held while partitions are counted, and guards countedAt. Take it before mu.
	countMu   ioLock
	countedAt time.Time

	// commitMu is held through a commit and while partitions are given up, so a commit never names
	// a partition that has gone: the broker would take it and rewind the new owner. Take it before mu.
	commitMu ioLock
	// mu guards what follows, with the tables and partitions in it. Nothing waits for I/O under it.
	mu         sync.Mutex
	tables     map[naming.TableRef]*table
	partitions map[kafkaconn.TopicPartition]*partition
	buffer     buffer
	membership membership
	overview   overview
	lastFetch  fetchedCommits
	// committedAt is when the member last ended an attempt to commit.
	committedAt time.Time
	leftBehind  map[naming.TableRef]string
	// polls numbers the polls, and interruptPoll ends the one in progress.
	polls         uint64
	interruptPoll context.CancelFunc
}

// New joins the group with the Client that connect returns. That client calls Joined, Assigned, Revoked
// and Lost. The caller must then call Consume, which also leaves the group.
func New(ctx context.Context, opts Options, connect func(*Consumer) (Client, error)) (*Consumer, error) {
	c := &Consumer{
		opts:          opts,
		commitDue:     make(chan struct{}, 1),
		hasRoom:       make(chan struct{}, 1),
		commitsWanted: make(chan struct{}, 1),
		countMu:       make(ioLock, 1),
		interruptPoll: func() {},
		commitMu:      make(ioLock, 1),
		tables:        map[naming.TableRef]*table{},
		partitions:    map[kafkaconn.TopicPartition]*partition{},
		buffer:        buffer{limit: opts.Config.BufferBytes},
	}
	c.alive, c.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	c.mu.Lock() // the client may call back before connect returns
	defer c.mu.Unlock()
	var err error
	if c.client, err = connect(c); err != nil {
		c.fail(err)
		return nil, fmt.Errorf("set up the consumer: %w", err)
	}
	return c, nil
}

var errShutdownTimeout = errors.New("TAILRACE_SHUTDOWN_TIMEOUT has passed")

// Consume polls until ctx ends, something fails permanently, or until returns. It then writes and
// commits what it holds, and leaves the group. The background functions run as long as it polls.
func (c *Consumer) Consume(ctx context.Context, until func(context.Context) error, background ...func(context.Context)) error {
	defer c.fail(nil)
	polling, stopPolling := context.WithCancel(c.alive)
	defer stopPolling()
	defer context.AfterFunc(ctx, stopPolling)()

	var helpers sync.WaitGroup
	helpers.Go(func() { c.failUnlessDone(polling, c.commitLoop(polling)) })
	helpers.Go(func() {
		c.failUnlessDone(polling, until(polling))
		stopPolling()
	})
	for _, run := range background {
		helpers.Go(func() { run(polling) })
	}
	c.failUnlessDone(polling, c.pollLoop(polling))
	helpers.Wait()

	c.drain()
	err := context.Cause(c.alive)
	if errors.Is(err, errShutdownTimeout) {
		c.opts.Log.Warn("stopping with events unwritten; they will be read again", zap.Error(err))
		err = nil
	}
	if err == nil {
		err = c.mergeIfCaughtUp(ctx)
	}
	// What was written is worth committing even after a failure elsewhere.
	c.commitOnce(context.WithoutCancel(ctx))
	c.client.CloseAllowingRebalance()
	return err
}

// failUnlessDone stops the consumer with err, unless err may only be the result of ctx having ended.
func (c *Consumer) failUnlessDone(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		c.fail(err)
	}
}

// drain lets the workers write what they hold, and waits for them to end.
func (c *Consumer) drain() {
	c.mu.Lock()
	c.membership.note(pollingStopped, time.Now())
	for _, t := range c.tables {
		t.abandonMerge()
		if t.state == tableRestarting && t.work != nil {
			t.work.cancel()
		}
		signal(t.wake)
	}
	c.mu.Unlock()
	timeout := time.AfterFunc(c.opts.Config.ShutdownTimeout, func() { c.fail(errShutdownTimeout) })
	defer timeout.Stop()
	c.workers.Wait()
}

func (c *Consumer) admin() *kadm.Client { return kadm.NewClient(c.opts.Admin) }

// signal wakes the reader of a channel that has a buffer of one. It never blocks.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// ioLock is a mutex that is held through I/O. A test's fake clock stands still while a goroutine waits
// for a sync.Mutex, but not while it waits for a channel.
type ioLock chan struct{}

func (l ioLock) Lock()   { l <- struct{}{} }
func (l ioLock) Unlock() { <-l }
