//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const ledgerOptions = `tables:
  debits: {write_mode: merge}
  credits: {write_mode: stream}
`

var (
	transferLayout = newLayout(column{name: "id", kind: integer})
	claimedTime    = regexp.MustCompile(`(?m)^(debits|credits) is complete through (\S+)$`)
)

// ledger is a source whose transactions each add a debit and a credit, with the same id.
type ledger struct {
	site *site

	mu sync.Mutex
	// committed has the commit time of each id.
	committed []time.Time
}

// commit returns the records of a new transfer.
func (l *ledger) commit() (debit, credit *kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := len(l.committed)
	lsn := int64(1000 + 16*id)
	c := change{op: 'c', layout: transferLayout, values: []string{strconv.Itoa(id)}, lsn: lsn, previousCommit: lsn - 8}
	c.committed = time.Now().Truncate(time.Millisecond)
	l.committed = append(l.committed, c.committed)
	return c.records(l.site.topics[0])[0], c.records(l.site.topics[1])[0]
}

// stream sends transfers until stop is closed.
func (l *ledger) stream(ctx context.Context, stop <-chan struct{}) error {
	for {
		debit, credit := l.commit()
		if err := l.site.producer.ProduceSync(ctx, debit, credit).FirstErr(); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (l *ledger) countBefore(at time.Time) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	count, _ := slices.BinarySearchFunc(l.committed, at, time.Time.Compare)
	return count
}

// wait gives `tailrace wait` no way to the database.
func (l *ledger) wait(through time.Time, timeout time.Duration, tables ...string) (stdout []byte, err error) {
	args := []string{"wait", "--through", through.Format(time.RFC3339Nano), "--timeout", timeout.String()}
	return l.site.command("127.0.0.1:0", nil, append(args, tables...)...).Output()
}

// checkClaims reads both tables' watermarks, and then looks for every transfer before them. It returns the lesser.
func (l *ledger) checkClaims(ctx context.Context) (least time.Time, err error) {
	stdout, err := l.wait(time.Unix(1, 0), patience)
	claims := claimedTime.FindAllStringSubmatch(string(stdout), -1)
	if err != nil || len(claims) != 2 {
		return least, errors.Join(fmt.Errorf("wait printed %q", stdout), err)
	}
	for _, claim := range claims {
		through, err := time.Parse(time.RFC3339, claim[2])
		if err != nil {
			return least, err
		}
		if least.IsZero() || through.Before(least) {
			least = through
		}
		want := l.countBefore(through)
		if want == 0 { // the table need not exist yet
			continue
		}
		for _, name := range []string{claim[1], claim[1] + "__history"} {
			var got int
			query := fmt.Sprintf("SELECT count(*) FROM %s.%s WHERE id < $1", l.site.name, name)
			if err := postgres.Pool.QueryRow(ctx, query, want).Scan(&got); err != nil {
				return least, err
			}
			if got != want {
				return least, fmt.Errorf("%s claims to be complete through %s, but has %d of the %d transfers before that", name, claim[2], got, want)
			}
		}
	}
	return least, nil
}

// checkWhileLocked keeps one mirror from being written until the other's watermark is well ahead. So transfers
// stay half done for as long as it takes to look.
func (l *ledger) checkWhileLocked(ctx context.Context, locked, flowing string) error {
	tx, err := postgres.Pool.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }() // it has only the lock to lose
	if _, err := tx.Exec(ctx, fmt.Sprintf("LOCK TABLE %s.%s IN EXCLUSIVE MODE", l.site.name, locked)); err != nil {
		return err
	}
	if _, err := l.wait(time.Now().Add(time.Second), patience, flowing); err != nil {
		return err
	}
	_, err = l.checkClaims(ctx)
	return err
}

// checkThroughout returns how many different watermarks it has checked when stop is closed.
func (l *ledger) checkThroughout(ctx context.Context, stop <-chan struct{}) (checked int, err error) {
	var latest time.Time
	for {
		through, err := l.checkClaims(ctx)
		if err != nil {
			return checked, err
		}
		if through.After(latest) {
			latest = through
			checked++
		}
		select {
		case <-stop:
			return checked, nil
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func TestChaosLeavesNoTransferHalfDoneBeforeTheWatermark(t *testing.T) {
	ctx, fail := context.WithCancelCause(t.Context())
	l := &ledger{site: newSite(t, 3, 0, "debits", "credits")}
	tableFile := filepath.Join(t.TempDir(), "tables.yml")
	must(t, os.WriteFile(tableFile, []byte(ledgerOptions), 0o600))
	r := &run{t: t, site: l.site, fleet: newFleet(l.site, mergeMode, *seed), counts: map[string]int{}}
	r.fleet.settings = append(r.fleet.settings, "TAILRACE_TABLES_FILE="+tableFile, "TAILRACE_WATERMARK_MARGIN=200ms", "TAILRACE_MERGE_INTERVAL=1s")

	stop := make(chan struct{})
	stopStreaming := sync.OnceFunc(func() { close(stop) })
	var supervisor, streaming sync.WaitGroup
	defer func() {
		stopStreaming()
		streaming.Wait()
		fail(nil)
		supervisor.Wait()
		for _, in := range r.fleet.living() {
			in.kill()
		}
	}()
	for range instances {
		_, err := r.fleet.start()
		must(t, err)
	}
	supervisor.Go(func() { fail(r.fleet.supervise(ctx)) })
	streaming.Go(func() {
		if err := l.stream(ctx, stop); err != nil {
			fail(err)
		}
	})
	var checked int
	streaming.Go(func() {
		var err error
		if checked, err = l.checkThroughout(ctx, stop); err != nil {
			fail(err)
		}
	})

	// The reader's finding cancels ctx, and explains any error that follows.
	check := func(err error) {
		t.Helper()
		must(t, errors.Join(context.Cause(ctx), err))
	}
	awaitNow := func() {
		t.Helper()
		_, err := l.wait(time.Now(), patience)
		check(err)
	}
	awaitNow()
	check(l.checkWhileLocked(ctx, "debits", "credits"))
	check(l.checkWhileLocked(ctx, "credits", "debits"))
	faults := []func(context.Context, *instance) error{r.killInWrite, r.joinAndLeave}
	if *full { // only one instance merges at each tick, so this often misses
		faults = append(faults, r.killInMerge)
	}
	for _, inject := range slices.Repeat(faults, timesOf(fault{times: 10})) {
		err := errMissed
		for misses := 0; errors.Is(err, errMissed) && misses < maxMisses && ctx.Err() == nil; misses++ {
			err = r.fleet.onVictim(inject)(ctx)
		}
		check(err)
		awaitNow()
	}
	stopStreaming()
	streaming.Wait()
	must(t, context.Cause(ctx))
	t.Logf("%d watermarks checked over %d transfers", checked, len(l.committed))
	if checked < len(faults) {
		t.Errorf("only %d watermarks were checked", checked)
	}

	l.checkPausedConnector(ctx, t)
}

// checkPausedConnector pauses the connector in the middle of a transfer.
func (l *ledger) checkPausedConnector(ctx context.Context, t *testing.T) {
	debit, credit := l.commit()
	paused := l.committed[len(l.committed)-1]
	afterPause := paused.Add(time.Millisecond)
	must(t, l.site.producer.ProduceSync(ctx, debit).FirstErr())
	_, err := l.wait(paused, patience)
	must(t, err)
	_, err = l.wait(afterPause, 2*time.Second)
	if exit, hasExited := errors.AsType[*exec.ExitError](err); !hasExited || exit.ExitCode() != 1 {
		t.Fatalf("with the connector paused, wait gave %v, want exit code 1", err)
	}

	must(t, l.site.producer.ProduceSync(ctx, credit).FirstErr())
	// An event of one table moves the other on too.
	nextDebit, _ := l.commit()
	must(t, l.site.producer.ProduceSync(ctx, nextDebit).FirstErr())
	_, err = l.wait(afterPause, patience)
	must(t, err)
	_, err = l.checkClaims(ctx)
	must(t, err)
}
