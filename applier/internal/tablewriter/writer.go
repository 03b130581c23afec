// Package tablewriter takes one table's events to rows. Writer.Apply, in apply.go, shows the steps.
// The package starts no goroutine and has no Kafka client.
package tablewriter

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/metrics"
	"tailrace/internal/retry"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Writer writes one table, and the history table beside it if there is one. It is not safe for
// concurrent use, except where a method says so. That keeps a table to one write at a time.
type Writer struct {
	env     *Environment
	options config.Table
	policy  BadEventPolicy
	log     *zap.Logger
	reader  *events.Reader

	// main is the table that the counts are about: the mirror, the append table, or a history table
	// that stands alone. history is nil unless it stands beside a mirror. targets has both, in the order of writing.
	main, history *target
	targets       []*target

	// checkedTopics have been found to have the table's options.
	checkedTopics []string
	columns       columnWatch
	movedRows     movedRows
	versions      versionsState
	lastSweep     time.Time
	// warnedOfNegativeKeys keeps that warning to one line in the log.
	warnedOfNegativeKeys bool
	// merger runs the scheduled merges. It is nil in a merger.
	merger *Writer

	invalidated atomic.Bool
	retrying    atomic.Bool
}

// target is a table in the destination.
type target struct {
	name string
	// appendOnly marks an append table or a history table. Any other target is a mirror.
	appendOnly bool
	// table is the latest description, and freshness says how far it can be trusted.
	table     schemaevo.Table
	freshness freshness
	// isReconciled says that reconcileStream has run since the table was described.
	isReconciled bool
	queue        *mergeQueue
	// wideningRefusedAt is when the warehouse last refused to widen a column.
	wideningRefusedAt time.Time
	// rescaleRefusedAt is when a column last failed to get a type with another scale.
	rescaleRefusedAt map[typing.Field]time.Time
	// loggedAdvice has the latest advice on each columnRepair, by its id.
	loggedAdvice map[string]string
	rowLimit     rowLimit
	// pausedUntil is when the destination is willing to take the next write.
	pausedUntil time.Time
}

// freshness is the state of a target's description.
type freshness uint8

const (
	// undescribed must be read before it is used.
	undescribed freshness = iota
	// cached was read before this call of Apply, and may be out of date.
	cached
	// fresh was read during this call of Apply.
	fresh
)

// NewWriter returns a Writer for the topics that have the given options. It does no I/O.
func (env *Environment) NewWriter(options config.Table, policy BadEventPolicy) *Writer {
	w := &Writer{env: env, options: options, policy: policy, log: env.Log.With(zap.String("table", options.Name))}
	w.reader = events.NewReader(env.Config, env.Decoders, options, w.SourceColumn(), w.log)
	if options.History != config.HistoryOnly {
		w.targets = append(w.targets, &target{name: options.Name, appendOnly: options.Append, queue: env.newMergeQueue()})
	}
	if options.History != config.HistoryOff {
		w.targets = append(w.targets, &target{name: options.Name + destinations.HistorySuffix, appendOnly: true, queue: env.newMergeQueue()})
	}
	w.main = w.targets[0]
	if len(w.targets) > 1 {
		w.history = w.targets[1]
	}
	w.merger = w.newMerger()
	return w
}

// Options returns the table's options. It is safe for concurrent use.
func (w *Writer) Options() config.Table { return w.options }

// WritesMirror reports whether one of the tables is a mirror. It is safe for concurrent use.
func (w *Writer) WritesMirror() bool { return !w.main.appendOnly }

// Width is the number of columns that a row takes memory for, or 0 if that is not known. It is safe for concurrent use.
func (w *Writer) Width() int { return w.reader.Width() }

// IsRetrying reports whether the Writer is waiting out a transient error. It is safe for concurrent use.
func (w *Writer) IsRetrying() bool { return w.retrying.Load() || w.merger.retrying.Load() }

// Invalidate has the next Apply describe the tables again, since another instance may have changed
// them, and has the next merge look for changes that it left. It is safe for concurrent use.
func (w *Writer) Invalidate() {
	w.invalidated.Store(true)
	for _, t := range w.targets {
		t.queue.add(waitingChanges{unknown: w.mayHaveChanges(t)})
		w.env.switchedAt.Delete(t.name) // the last instance in the other mode may just have left
	}
}

// pauseKeeper is a Destination whose pauses outlast the process. It learns of them when it describes a table.
type pauseKeeper interface {
	// OwedPause is what remains of the pause after the table's last write. It does no I/O.
	OwedPause(table string) time.Duration
}

// Pause is how long it is until the destination is willing to take the next batch.
func (w *Writer) Pause() (longest time.Duration) {
	keeper, keepsPauses := w.env.Destination.(pauseKeeper)
	for _, t := range w.targets {
		longest = max(longest, time.Until(t.pausedUntil))
		if keepsPauses && !w.streams() {
			longest = max(longest, keeper.OwedPause(t.name))
		}
	}
	return longest
}

// DecodeAhead returns jobs that may decode a waiting batch's records on other goroutines. It is safe for concurrent use.
func (w *Writer) DecodeAhead(b *events.Batch) []func() { return w.reader.DecodeAhead(b) }

// CommitTime returns when the source committed the record's change, if the record says so.
func (w *Writer) CommitTime(ctx context.Context, record *kgo.Record) (at time.Time, known bool) {
	e := events.Event{Record: record}
	if err := w.reader.Read(ctx, &e); err != nil || e.CommitTime <= 0 {
		return time.Time{}, false
	}
	return time.UnixMicro(e.CommitTime), true
}

func (w *Writer) count(update func(*metrics.Table)) { w.env.Monitor.Count(w.options.Name, update) }

// retry repeats an attempt while its error is transient, and shows the table as retrying meanwhile.
func (w *Writer) retry(ctx context.Context, what string, attempt func() error) error {
	defer w.retrying.Store(false)
	onRetry := func(err error) {
		w.retrying.Store(true)
		w.count(func(m *metrics.Table) {
			m.Retries++
			m.LastError = err.Error()
			m.LastErrorAt = time.Now().UTC()
		})
	}
	return retry.Retrier{Budget: w.env.Config.RetryBudget, Log: w.env.Log}.Do(ctx, what, onRetry, attempt)
}

// call is retry for a call to the destination about one table.
func (w *Writer) call(ctx context.Context, verb string, t *target, attempt func() error) error {
	return w.retry(ctx, fmt.Sprintf("%s table %q", verb, t.name), func() error { return w.env.withLock(ctx, t.name, callLock, attempt) })
}

// callToModify is like call, but also waits for any merge in progress, since the attempt modifies the table.
func (w *Writer) callToModify(ctx context.Context, verb string, t *target, attempt func() error) error {
	return w.env.withLock(ctx, t.name, rowsLock, func() error { return w.call(ctx, verb, t, attempt) })
}
