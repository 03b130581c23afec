//go:build e2e

package postgres

import (
	"context"
	"strings"
	"testing"
	"time"

	"tailrace/applier"
)

// serve runs an instance until the test ends. Its channel gets the result of Run.
func (p *pipeline) serve(more ...string) (*applier.Applier, <-chan error) {
	ctx, cancel := context.WithCancel(p.t.Context())
	instance := p.newApplier(more...)
	result := make(chan error, 1)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result <- instance.Run(ctx, applier.RunOptions{})
	}()
	p.t.Cleanup(func() {
		cancel()
		<-ended
	})
	return instance, result
}

func (p *pipeline) awaitFailure(instance *applier.Applier, ended <-chan error) string {
	p.t.Helper()
	deadline := time.After(time.Minute)
	for {
		status := instance.Monitor().Status()
		if failure := status.Table("orders").Failure; failure != "" {
			return failure
		}
		select {
		case err := <-ended:
			p.t.Fatalf("the process ended: %v", err)
		case <-deadline:
			p.t.Fatal("the table did not fail")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func TestRevokeAndLongLockStopOnlyTheirTable(t *testing.T) {
	// Each incident returns what ends it.
	incidents := map[string]func(*pipeline) (end func()){
		"permission denied": func(p *pipeline) func() {
			p.sql("REVOKE INSERT ON $s.orders FROM $s")
			return func() { p.sql("GRANT INSERT ON $s.orders TO $s") }
		},
		"lock": func(p *pipeline) func() {
			lock, err := server.Pool.Begin(p.t.Context())
			must(p.t, err)
			_, err = lock.Exec(p.t.Context(), "LOCK TABLE "+string(p.account)+".orders")
			must(p.t, err)
			return func() { must(p.t, lock.Rollback(p.t.Context())) }
		},
	}
	for cause, begin := range incidents {
		t.Run(cause, func(t *testing.T) {
			p := newPipeline(t, "TAILRACE_ON_TABLE_FAILURE=stop-table")
			p.insert("1", "1")
			must(t, p.catchUp())
			p.dest = p.open(t, "TAILRACE_POSTGRES_LOCK_TIMEOUT=1s")

			end := begin(p)
			p.insert("2", "2")
			instance, ended := p.serve("TAILRACE_RETRY_BUDGET=2s")
			failure := p.awaitFailure(instance, ended)
			end()
			if !strings.Contains(failure, cause) {
				t.Errorf("the failure does not name its cause: %s", failure)
			}

			_, err := instance.Control(t.Context(), applier.TableRequest{Table: "orders", Action: "resume"})
			must(t, err)
			await(t, "SELECT count(*) = 2 FROM %s.orders", p.account)
		})
	}
}

func TestRebuildKeepsViewsGrantsAndIndexes(t *testing.T) {
	p := newPipeline(t)
	p.insert("1", "1")
	p.insert("2", "2")
	must(t, p.catchUp())
	p.sql(`CREATE VIEW $s.staging AS SELECT id, amount FROM $s.orders; CREATE INDEX by_amount ON $s.orders (amount);
		GRANT SELECT ON $s.orders TO PUBLIC; UPDATE $s.orders SET amount = 99`)

	instance, ended := p.serve()
	for instance.DeadLetters() == nil && len(ended) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	_, err := instance.Control(t.Context(), applier.TableRequest{Table: "orders", Action: "rebuild"})
	must(t, err)
	await(t, "SELECT COALESCE(sum(amount) = 3, false) FROM %s.staging", p.account)
	if kept := ask(t, "SELECT to_regclass('%s.by_amount') IS NOT NULL AND has_table_privilege('public', '%[1]s.orders', 'SELECT')", p.account); kept != "true" {
		t.Error("the index or the grant is gone")
	}
}
