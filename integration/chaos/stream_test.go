//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// killInMerge loses a merge that has taken the waiting changes, and has not applied them.
func (r *run) killInMerge(ctx context.Context, in *instance) error {
	return r.killAt(ctx, in, newTrap(applyingMerge))
}

func (r *run) cutAfterMerge(ctx context.Context, in *instance) error {
	return in.cutAfter(ctx, newTrap(committingMerge))
}

// switchAndBack has instances in both modes work on the table at once, as a rolling update does.
func (r *run) switchAndBack(ctx context.Context, t *table) error {
	if err := r.rollInto(ctx, t, mergeMode, r.joinAndLeave); err != nil {
		return err
	}
	return r.rollInto(ctx, t, streamMode, r.kill)
}

func (r *run) rollInto(ctx context.Context, t *table, mode writeMode, replace func(context.Context, *instance) error) error {
	r.fleet.setMode(mode)
	for _, old := range r.fleet.living() {
		if err := r.fleet.onInstance(ctx, old, replace); err != nil {
			return err
		}
		if err := r.catchUp(ctx, t); err != nil {
			return err
		}
	}
	return awaitMode(ctx, t, mode)
}

// awaitMode goes by the format of the tables' metadata, which is read as text since it can hold a NUL.
func awaitMode(ctx context.Context, t *table, mode writeMode) error {
	want := map[writeMode]string{mergeMode: `"format":1,`, streamMode: `"format":2,`}[mode]
	return awaitInStored(ctx, t, "the switch to "+string(mode)+" mode", "SELECT strpos(record, $1) > 0 FROM %s__tailrace", want)
}

// awaitMerged returns once no change waits that was appended before the call.
func awaitMerged(ctx context.Context, t *table) error {
	if t.mode == mergeMode {
		return nil
	}
	return awaitInStored(ctx, t, "a merge", "SELECT count(*) = 0 FROM %s"+changesSuffix+" WHERE appended_at < $1", time.Now())
}

// endBlockingZombies ends a frozen instance's session if it holds up another. The default idle time-out would,
// but this run has raised that, so that a zombie's append can land. It goes on until ctx ends.
func endBlockingZombies(ctx context.Context) {
	const statement = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = 'tailrace' AND state = 'idle in transaction' AND state_change < now() - interval '3 seconds'
  AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity)`
	for pause(ctx, time.Second) {
		_, _ = postgres.Pool.Exec(ctx, statement) // another fault may have crashed the server
	}
}

// awaitInStored waits until a query gives true with the mirror's name in it, and with that of any history table.
func awaitInStored(ctx context.Context, t *table, goal, query string, argument any) error {
	for _, name := range t.stored() {
		err := await(ctx, patience, goal, func(ctx context.Context) error {
			var reached bool
			err := postgres.Pool.QueryRow(ctx, fmt.Sprintf(query, name), argument).Scan(&reached)
			if err == nil && !reached {
				return errors.New(name + " has not had it")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
