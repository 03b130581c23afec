//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"time"
)

// A fault returns nil only once it has seen its effect. With errMissed, something else got in the way:
// it does not count, and is tried again.
var errMissed = errors.New("the fault missed")

// glimpse is how long a fault waits for an effect that another fault may have prevented.
const glimpse = 10 * time.Second

func missed(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", errMissed, err)
	}
	return nil
}

func (r *run) kill(_ context.Context, in *instance) error {
	return r.fleet.replace(in)
}

// killInWrite loses a write with its instance. An offset that was committed too early has time to arrive.
func (r *run) killInWrite(ctx context.Context, in *instance) error {
	return r.killAt(ctx, in, newTrap(committingWrite))
}

func (r *run) killAt(ctx context.Context, in *instance, t *trap) error {
	defer close(t.release)
	if err := in.spring(ctx, t); err != nil {
		return err
	}
	pause(ctx, 500*time.Millisecond)
	return r.fleet.replace(in)
}

func (r *run) cutAfterCommit(ctx context.Context, in *instance) error {
	return in.cutAfter(ctx, newTrap(committingWrite))
}

func (in *instance) cutAfter(ctx context.Context, t *trap) error {
	t.cut = true
	if err := in.spring(ctx, t); err != nil {
		return err
	}
	return t.land(ctx)
}

// spring returns once the trap holds a message.
func (in *instance) spring(ctx context.Context, t *trap) error {
	in.proxy.armed.Store(t)
	select {
	case <-t.caught:
	case <-ctx.Done():
	case <-time.After(3 * time.Second): // longer than the time between two merges
	}
	if in.proxy.armed.CompareAndSwap(t, nil) {
		return missed(errors.New("its moment did not come"))
	}
	<-t.caught
	return nil
}

// land lets the write go on, and returns nil if the server commits it.
func (t *trap) land(ctx context.Context) error {
	t.release <- true
	select {
	case landed := <-t.landed:
		if landed {
			return nil
		}
	case <-ctx.Done():
	}
	return missed(errors.New("the write was not committed"))
}

func (r *run) freeze(ctx context.Context, in *instance) error {
	in.requests.Lock()
	defer in.requests.Unlock()
	return r.whileFrozen(ctx, in, func() error { return nil })
}

// zombieWrite freezes an instance with a write on its way, which lands after the partitions' new owners have written newer rows.
// In stream mode those have been merged by then.
func (r *run) zombieWrite(ctx context.Context, in *instance) error {
	in.requests.Lock()
	defer in.requests.Unlock()
	t := newTrap(committingWrite)
	t.mirrorOnly = true
	defer close(t.release)
	if err := in.spring(ctx, t); err != nil {
		return err
	}
	written := r.pick(func(d design) bool { return d.name == t.table })
	return r.whileFrozen(ctx, in, func() error {
		if err := r.catchUp(ctx, written); err != nil {
			return err
		}
		if err := awaitMerged(ctx, written); err != nil {
			return err
		}
		return t.land(ctx)
	})
}

// whileFrozen stops the instance until another has one of its partitions, and until meanwhile has returned.
// On waking, it must find that it has lost them.
func (r *run) whileFrozen(ctx context.Context, in *instance, meanwhile func() error) error {
	const loss = "partitions lost"
	owned := in.partitions(ctx)
	in.frozen.Store(true)
	if err := in.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	losses, err := in.TimesLogged(loss)
	if err == nil {
		err = missed(await(ctx, 3*glimpse, "an heir", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // the heir may be frozen next
			defer cancel()
			for _, other := range r.fleet.awake() {
				if slices.ContainsFunc(other.partitions(ctx), func(p string) bool { return slices.Contains(owned, p) }) {
					return nil
				}
			}
			return fmt.Errorf("nobody has any of %v", owned)
		}))
	}
	if err == nil {
		err = meanwhile()
	}
	if err := in.Signal(syscall.SIGCONT); err != nil {
		return err
	}
	if in.frozen.Store(false); err != nil {
		return err
	}
	return missed(await(ctx, glimpse, "the zombie to notice", func(context.Context) error {
		now, err := in.TimesLogged(loss)
		if err == nil && now == losses {
			return errors.New("it has logged no loss")
		}
		return err
	}))
}

// joinAndLeave replaces an instance as a rolling update does.
func (r *run) joinAndLeave(ctx context.Context, in *instance) error {
	joiner, err := r.fleet.start()
	if err != nil {
		return err
	}
	joined := await(ctx, patience, "the new instance to get partitions", func(context.Context) error {
		times, err := joiner.TimesLogged("partitions assigned")
		if err == nil && times == 0 && !joiner.Exited() {
			return errors.New("it has none")
		}
		return err
	})
	if joined != nil {
		return joined
	}
	in.doomed.Store(true)
	defer in.kill()
	code, err := in.Terminate(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("exit code %d after SIGTERM:\n%s", code, in.LogTail())
	}
	return err
}

func (r *run) crashBroker(ctx context.Context) error {
	if err := servers.CrashKafka(kafka); err != nil {
		return err
	}
	return r.catchUp(ctx, r.bulk())
}

func (r *run) crashDatabase(ctx context.Context) error {
	if _, err := postgres.Pool.Exec(ctx, "CHECKPOINT"); err != nil { // keeps the recovery short
		return err
	}
	pause(ctx, 300*time.Millisecond)
	if err := servers.CrashPostgres(postgres); err != nil {
		return err
	}
	if err := await(ctx, patience, "PostgreSQL to recover", postgres.Pool.Ping); err != nil {
		return err
	}
	return r.catchUp(ctx, r.bulk())
}

func (r *run) addColumn(ctx context.Context, t *table) error {
	_, err := r.addIntegerColumn(ctx, t)
	return err
}

func (r *run) addIntegerColumn(ctx context.Context, t *table) (name string, err error) {
	if err := r.connector.round(ctx, func() { name = t.source.addColumn() }); err != nil {
		return "", err
	}
	return name, awaitColumn(ctx, t, name, "bigint")
}

func (r *run) widen(ctx context.Context, t *table) error {
	var c column
	if err := r.connector.round(ctx, func() { c = t.source.alter(amountColumn, func(c *column) { c.scale++ }) }); err != nil {
		return err
	}
	return awaitColumn(ctx, t, c.name, fmt.Sprintf("numeric(%d,%d)", wholeDigits+c.scale, c.scale))
}

func awaitColumn(ctx context.Context, t *table, name, nativeType string) error {
	const query = "SELECT count(*) = 1 FROM pg_attribute WHERE attrelid = to_regclass('%s') AND attname || ' ' || format_type(atttypid, atttypmod) = $1"
	definition := name + " " + nativeType
	return awaitInStored(ctx, t, "the column "+definition, query, definition)
}

// fixAndReplay sends events that their column cannot take, alters it as an operator would, and replays them.
func (r *run) fixAndReplay(ctx context.Context, t *table) error {
	name, err := r.addIntegerColumn(ctx, t)
	if err != nil {
		return err
	}
	if err := r.connector.sendMisfits(ctx, t, name); err != nil {
		return err
	}
	if err := r.catchUp(ctx, t); err != nil {
		return err
	}
	t.viewDropped.Store(true)
	defer t.viewDropped.Store(false)
	var repair string
	for _, stored := range t.stored() {
		repair += fmt.Sprintf("DROP VIEW IF EXISTS %[1]s%[2]s; ALTER TABLE %[1]s ALTER %[3]s TYPE text;", stored, liveSuffix, name)
	}
	err = await(ctx, patience, "the ALTER", func(context.Context) error {
		_, err := postgres.Pool.Exec(ctx, repair)
		return err
	})
	if err != nil {
		return err
	}
	if _, err := r.replayAll(ctx); err != nil {
		return err
	}
	return awaitReadable(ctx, t)
}

func (r *run) replay(ctx context.Context) error {
	matched, err := r.replayAll(ctx)
	if err == nil && matched == 0 {
		return missed(errors.Join(errors.New("nothing was pending"), r.connector.sendHopeless(ctx, r.bulk()), r.catchUp(ctx, r.bulk())))
	}
	return err
}

// replayAll replays the pending entries through the admin API, and waits for the end of that.
func (r *run) replayAll(ctx context.Context) (matched int, err error) {
	var job struct {
		ID                      string
		Matched, Applied, Stale int
		Done                    bool
	}
	if err := r.fleet.call(ctx, http.MethodPost, "/v1/dlq/replay", &job); err != nil {
		return 0, err
	}
	err = await(ctx, patience, "replay "+job.ID, func(context.Context) error {
		if job.Done {
			return nil
		}
		return errors.Join(r.fleet.call(ctx, http.MethodGet, "/v1/dlq/replays/"+job.ID, &job), errors.New("it is not done"))
	})
	r.count("replayed dead letters applied", job.Applied)
	r.count("replayed dead letters stale", job.Stale)
	return job.Matched, err
}
