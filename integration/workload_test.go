//go:build e2e

package integration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	writers             = 4
	pauseBetweenWrites  = 15 * time.Millisecond
	maxTransactionsEach = 50_000
	// pauseBetweenBursts leaves a trickle, so that a mirror always has something to commit.
	pauseBetweenBursts = 500 * time.Millisecond
	endless            = writers * maxTransactionsEach

	// Writers fight over a few keys and then move on. A key that they have left keeps
	// whatever a crash did to it, where endless rewriting would heal the damage.
	hotKeys            = 12
	transactionsPerKey = 8

	uniqueViolation  = "23505"
	deadlockDetected = "40P01"
)

// workload writes random transactions to tables from several connections.
type workload struct {
	source       *pgxpool.Pool
	transactions atomic.Int64
	burstEnd     atomic.Int64 // the count of transactions at which the writers slow down
	stop         func()       // returns once every writer has

	mu     sync.Mutex // guards the tables' columns
	tables []*table
}

func startWorkload(t *testing.T, source *pgxpool.Pool, tables []*table) *workload {
	var stopping atomic.Bool
	var running sync.WaitGroup
	w := &workload{source: source, tables: tables, stop: func() {
		stopping.Store(true)
		running.Wait()
	}}
	t.Cleanup(w.stop)
	w.burst(endless)
	for range writers {
		running.Go(func() {
			for i := 0; i < maxTransactionsEach && !stopping.Load(); i++ {
				if err := w.write(t.Context()); err != nil && t.Context().Err() == nil {
					t.Errorf("workload: %v", err)
					return
				}
				time.Sleep(pauseBetweenWrites)
				if w.transactions.Load() >= w.burstEnd.Load() {
					time.Sleep(pauseBetweenBursts)
				}
			}
		})
	}
	return w
}

// burst has the writers go at full speed for so many transactions from now, and slowly after that.
func (w *workload) burst(transactions int64) {
	w.burstEnd.Store(w.transactions.Load() + transactions)
}

func (w *workload) write(ctx context.Context) error {
	// Statements sent together are one transaction.
	sql := strings.Join(w.nextTransaction(), ";\n")
	_, err := w.source.Exec(ctx, sql)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if err == nil || refused && (refusal.Code == uniqueViolation || refusal.Code == deadlockDetected) {
		return nil
	}
	return fmt.Errorf("%w\n%s", err, sql)
}

func (w *workload) nextTransaction() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The first half of the snapshot's rows is only ever touched by chance.
	firstHotKey := seededRows/2 + int(w.transactions.Add(1)/transactionsPerKey)
	pickKey := func() int {
		if rand.N(20) == 0 {
			return 1 + rand.N(firstHotKey)
		}
		return firstHotKey + rand.N(hotKeys)
	}

	var statements []string
	for range 1 + rand.N(5) {
		tb, n := w.tables[rand.N(len(w.tables))], pickKey()
		insert := tb.insertSQL(n, n) + " ON CONFLICT DO NOTHING"
		switch roll := rand.N(100); {
		case roll < 25:
			statements = append(statements, insert)
		case roll < 35:
			statements = append(statements, tb.deleteSQL(n))
		case roll < 45:
			statements = append(statements, tb.deleteSQL(n), insert)
		case roll < 55 && !tb.fixedKeys:
			to := pickKey()
			statements = append(statements, tb.deleteSQL(to), tb.changeKeySQL(n, to))
		case roll < 60:
			// Other transactions overtake this one, so that commit order differs from WAL order.
			statements = append(statements, "SELECT pg_sleep(0.02)")
		default:
			statements = append(statements, tb.updateSQL(n, someOf(tb.values)))
		}
	}
	return statements
}

// someOf leaves most columns out, so that large values often stay unchanged.
func someOf(columns []column) []column {
	shuffled := slices.Clone(columns)
	rand.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	return shuffled[:1+rand.N(1+len(shuffled)/4)]
}

// addColumn alters the table under the writers, who then fill the column.
func (w *workload) addColumn(t *testing.T, tb *table, added column) {
	t.Helper()
	execute(t, w.source, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", tb.qualifiedName(), added.definition()))
	w.mu.Lock()
	defer w.mu.Unlock()
	tb.values = append(tb.values, added)
}

// reinsertWithLowerLSN makes the history that "highest LSN wins" gets wrong: an insert is
// logged, waits for its key, and commits after a delete of that key that was logged later.
func reinsertWithLowerLSN(t *testing.T, source *pgxpool.Pool, tb *table, n int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	execute(t, source, tb.insertSQL(n, n))
	deleter, err := source.Begin(ctx)
	must(t, err)
	defer func() { _ = deleter.Rollback(ctx) }() // Only a failed test gets here uncommitted.
	_, err = deleter.Exec(ctx, tb.updateSQL(n, tb.values))
	must(t, err)

	inserted := make(chan error, 1)
	go func() {
		_, err := source.Exec(ctx, tb.insertSQL(n, n))
		inserted <- err
	}()
	for waiting := false; !waiting; time.Sleep(10 * time.Millisecond) {
		must(t, deleter.QueryRow(ctx,
			"SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND transactionid = pg_current_xact_id()::xid)").Scan(&waiting))
	}
	_, err = deleter.Exec(ctx, tb.deleteSQL(n))
	must(t, err)
	must(t, deleter.Commit(ctx))
	must(t, <-inserted)
}
