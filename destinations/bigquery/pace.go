package bigquery

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/naming"
)

// rate allows so many calls in any window of the given length.
type rate struct {
	calls  int
	within time.Duration
}

// Each is below BigQuery's limit, to leave room for other instances.
var (
	queryRate = rate{50, time.Second}       // of 100 a second for a user and a method
	getRate   = rate{50, time.Second}       // likewise, for reading a table's or a job's metadata
	dmlRate   = rate{20, 11 * time.Second}  // of 25 in 10 seconds for a table
	ddlRate   = rate{4, 11 * time.Second}   // of 5 in 10 seconds for a table, to which DML counts too
	loadRate  = rate{500, 15 * time.Minute} // 48,000 of 100,000 a day for a project
)

// conflictMemory is how long after a conflict a table is taken to have other writers.
const conflictMemory = 5 * time.Minute

// callTimes has the times of the latest calls, oldest first.
type callTimes []time.Time

// pacer keeps an instance inside the rate limits and its budget.
type pacer struct {
	log     *zap.Logger
	started time.Time

	mu                   sync.Mutex
	queries, gets, loads callTimes
	tables               map[string]*tablePace
	budget               budget
	inherited            inheritance
}

type tablePace struct {
	changes callTimes
	// lastBilled and lastTook are those of the latest write that succeeded.
	lastBilled int64
	lastTook   time.Duration
	// running is the estimate for a write that has not ended.
	running int64
	merge   lastMerge
	// seen says that this process has described the table.
	seen bool
	// unpaid is the bytes billed for the table that no pause has made up for yet.
	unpaid int64
	// pausedUntil is when the latest pause for the budget ends.
	pausedUntil  time.Time
	lastConflict time.Time
	lastWarning  time.Time
}

func newPacer(dailyBytes int64, log *zap.Logger) *pacer {
	return &pacer{log: log, started: time.Now(), tables: map[string]*tablePace{}, budget: newBudget(dailyBytes)}
}

func (p *pacer) table(name string) *tablePace {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tables[name] == nil {
		p.tables[name] = &tablePace{}
	}
	return p.tables[name]
}

func (p *pacer) query(ctx context.Context) error { return p.waitForSlot(ctx, &p.queries, queryRate) }

func (p *pacer) get(ctx context.Context) error { return p.waitForSlot(ctx, &p.gets, getRate) }

func (p *pacer) load(ctx context.Context) error { return p.waitForSlot(ctx, &p.loads, loadRate) }

func (p *pacer) dml(ctx context.Context, table string) error {
	return p.waitForSlot(ctx, &p.table(table).changes, dmlRate)
}

func (p *pacer) ddl(ctx context.Context, table string) error {
	return p.waitForSlot(ctx, &p.table(table).changes, ddlRate)
}

// waitForSlot reserves the earliest time that the rate allows, and waits for it.
func (p *pacer) waitForSlot(ctx context.Context, h *callTimes, r rate) error {
	p.mu.Lock()
	now := time.Now()
	for len(*h) > 0 && now.Sub((*h)[0]) >= r.within {
		*h = (*h)[1:]
	}
	slot := now
	if len(*h) >= r.calls {
		slot = (*h)[len(*h)-r.calls].Add(r.within)
	}
	*h = append(*h, slot)
	p.mu.Unlock()
	return sleep(ctx, slot.Sub(now))
}

// spend counts bytes against the budget. The pause after the table's next write pays for them.
func (p *pacer) spend(table string, billed int64) {
	t := p.table(table)
	p.mu.Lock()
	defer p.mu.Unlock()
	t.unpaid += billed
	p.budget.spend(billed)
}

// spendEstimate charges for failed DML that reports no cost. Whole MERGEs may have run before it failed.
func (p *pacer) spendEstimate(table string) {
	t := p.table(table)
	p.mu.Lock()
	estimate := max(t.lastBilled, minimumBilled)
	p.mu.Unlock()
	p.spend(table, estimate)
}

// pauseAfterWrite notes the outcome of a write, and returns how long the table should wait.
func (p *pacer) pauseAfterWrite(name string, took time.Duration, billed int64, err error) time.Duration {
	t := p.table(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	t.running = 0
	switch {
	case err == nil:
		t.lastBilled = billed
		t.lastTook = took
	case errors.Is(err, errConflict):
		t.lastConflict = now
	}
	if naming.IsProgressTable(name) {
		pause := p.budget.progressPause(t.unpaid)
		t.unpaid = 0
		return pause
	}
	// What the caller has not waited of the last pause is added to this one.
	remaining := max(t.pausedUntil.Sub(now), 0)
	budgetPause := remaining + p.budget.pause(t.unpaid, p.sharers().tables)
	t.pausedUntil = now.Add(budgetPause)
	t.unpaid = 0

	// BigQuery does not queue transactions, so a writer that left no gap would starve the others.
	gap := t.lastTook / 3
	hasOtherWriters := now.Sub(t.lastConflict) < conflictMemory
	if hasOtherWriters {
		gap = t.lastTook + rand.N(2*t.lastTook+1)
	}
	slowedByBudget := budgetPause > max(gap, 2*time.Second)
	warnedRecently := now.Sub(t.lastWarning) < 10*time.Minute
	if slowedByBudget && !warnedRecently {
		t.lastWarning = now
		p.log.Warn("flushing less often, to stay within TAILRACE_BIGQUERY_DAILY_BYTES", zap.String("table", name),
			zap.Duration("pause", budgetPause.Round(time.Second)), zap.Int64("bytes_billed_per_write", t.lastBilled))
	}
	return max(budgetPause, gap)
}

// sharers needs p.mu.
func (p *pacer) sharers() sharers {
	var found sharers
	for name, t := range p.tables {
		if naming.IsProgressTable(name) { // it has a fixed share
			continue
		}
		wasWritten := !t.pausedUntil.IsZero() || t.running > 0
		// A table that has left stream mode stops merging. One that is idle needs no share.
		merges := time.Since(t.merge.At) < 2*longestMergePause
		switch {
		case merges:
			found.tables++
			found.weights += t.merge.weight()
		case wasWritten:
			found.tables++
			found.flushed++
		}
	}
	if time.Since(p.started) < inheritanceLife {
		found = found.orMore(p.inherited.sharers)
	}
	found.tables = max(found.tables, 1)
	return found
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
