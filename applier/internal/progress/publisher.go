package progress

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
)

const (
	// checkInterval is how often an instance looks whether it has something to publish.
	checkInterval = time.Second
	// sleepingPause follows each update in a warehouse that sleeps.
	sleepingPause = 10 * time.Second
	// awakeFor is how long after a statement such a warehouse is taken to run. It is long enough for the
	// watermark to follow a write, which takes up to two margins, and well below the minute that Snowflake bills at least.
	awakeFor = 35 * time.Second
	// mergeInterval keeps the progress table to one merge each time that the warehouse wakes.
	mergeInterval = 5 * time.Minute
	// After each failure in a row the pause doubles, up to longestFailurePause.
	longestFailurePause = 5 * time.Minute
	attemptTimeout      = 5 * time.Minute
)

// Options are what a Publisher is made of.
type Options struct {
	Config      *config.Config
	Destination destinations.Destination
	Log         *zap.Logger
	Read        func(context.Context) (Reading, error)
	// Leads reports whether this is the one instance of the group that publishes. Two at once do no harm.
	Leads func() bool
	// LastStatement is when this instance last finished a statement for a mirrored table.
	LastStatement func() time.Time
}

// Publisher keeps the progress table current. Its failures stop nothing. It is not safe for concurrent use.
type Publisher struct {
	opts  Options
	table table
	// sleeps says that the warehouse is billed for the time that it runs, and suspends itself when idle.
	sleeps   bool
	mergedAt time.Time
	// failurePause is 0 unless the latest attempt failed.
	failurePause time.Duration
}

// NewPublisher does no I/O.
func NewPublisher(opts Options) *Publisher {
	p := &Publisher{opts: opts, sleeps: opts.Config.Destination == "snowflake"}
	p.table = table{destination: opts.Destination, name: opts.Config.Routing.InSideSchema(naming.ProgressTable)}
	p.table.forget()
	return p
}

// method is how an instance may update the table at some moment.
type method uint8

const (
	notNow method = iota
	byWriting
	// byAppending needs no running warehouse.
	byAppending
)

func (p *Publisher) isAwake() bool { return time.Since(p.opts.LastStatement()) < awakeFor }

// currentMethod lets any instance write to a warehouse that sleeps, since only one that has just used it knows that it runs.
func (p *Publisher) currentMethod() method {
	switch {
	case p.sleeps && p.isAwake():
		return byWriting
	case !p.opts.Leads():
		return notNow
	case !p.sleeps:
		return byWriting
	case p.table.isStreamed():
		return byAppending
	}
	return notNow
}

// Watch publishes what changes, until ctx ends.
func (p *Publisher) Watch(ctx context.Context) {
	pause := checkInterval
	for retry.Sleep(ctx, pause) == nil {
		pause = checkInterval
		if p.currentMethod() == notNow {
			continue
		}
		asked, err := p.publishChanges(ctx)
		if ctx.Err() != nil {
			return
		}
		p.noteOutcome(err)
		pause = max(checkInterval, asked, p.failurePause)
	}
}

func (p *Publisher) publishChanges(ctx context.Context) (pause time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	reading, err := p.opts.Read(ctx)
	if err != nil {
		return 0, err
	}
	// Kafka may have taken so long that the warehouse is asleep.
	switch p.currentMethod() {
	case byWriting:
		return p.write(ctx, reading)
	case byAppending:
		return p.append(ctx, reading)
	}
	return 0, nil
}

// Finish is the last update of a run that has caught up, whichever instance leads. Watch must have returned.
func (p *Publisher) Finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	policy := retry.Policy{
		Budget: p.opts.Config.ShutdownTimeout,
		IsTransient: func(err error) bool {
			return errors.Is(err, destinations.ErrTransient) || errors.Is(err, destinations.ErrTableChanged)
		},
	}
	p.noteOutcome(policy.Do(ctx, func() error {
		reading, err := p.opts.Read(ctx)
		if err != nil || p.sleeps && !p.isAwake() {
			return err
		}
		_, err = p.write(ctx, reading)
		return err
	}))
}

func (p *Publisher) write(ctx context.Context, reading Reading) (pause time.Duration, err error) {
	rows := changedSince(p.table.written, reading.Rows)
	if len(rows) == 0 {
		return 0, nil
	}
	defer func() {
		if err != nil {
			p.table.forget()
		}
	}()
	if err := p.table.prepare(ctx, p.sleeps && reading.HasStreamedTables); err != nil {
		return 0, err
	}
	pause, err = p.table.write(ctx, rows, reading.At)
	if err != nil || !p.sleeps {
		return pause, err
	}
	if p.table.isStreamed() && time.Since(p.mergedAt) > mergeInterval {
		p.mergedAt = time.Now()
		err = p.table.merge(ctx)
	}
	return sleepingPause, err
}

// append keeps the table's description after a failure, since reading it again would wake the warehouse.
func (p *Publisher) append(ctx context.Context, reading Reading) (pause time.Duration, err error) {
	rows := changedSince(p.table.shown, reading.Rows)
	if len(rows) == 0 || !reading.HasStreamedTables {
		return sleepingPause, nil
	}
	return sleepingPause, p.table.append(ctx, rows, reading.At)
}

// noteOutcome logs the first of a run of failures, and their end.
func (p *Publisher) noteOutcome(err error) {
	wasFailing := p.failurePause > 0
	name := zap.String("table", p.table.name)
	if err == nil {
		p.failurePause = 0
		if wasFailing {
			p.opts.Log.Info("the progress table is updated again", name)
		}
		return
	}
	p.failurePause = min(max(2*p.failurePause, checkInterval), longestFailurePause)
	if !wasFailing {
		p.opts.Log.Warn("the progress table cannot be updated, and stands still; the mirrors are not affected", name, zap.Error(err))
	}
}
