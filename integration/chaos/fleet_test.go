//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

const flushInterval = 400 * time.Millisecond

var fleetSettings = []string{
	"TAILRACE_MERGE_INTERVAL=2s",
	"TAILRACE_FLUSH_INTERVAL=" + flushInterval.String(),
	"TAILRACE_WATERMARK_MARGIN=200ms",
	"TAILRACE_KAFKA_SESSION_TIMEOUT=3s",
	// With the default, the server would often end a zombie's session, and spare the ordering rule its test.
	"TAILRACE_POSTGRES_IDLE_TIMEOUT=90s",
	"TAILRACE_POSTGRES_CONNECTIONS=6",
}

// fleet is the group's instances and their supervisor.
type fleet struct {
	site     *site
	settings []string

	mu        sync.Mutex
	random    *rand.Rand
	instances []*instance
	// mode is the default of the instances that start from now on.
	mode writeMode
	// taken are the victims of faults in progress.
	taken map[*instance]bool
}

func newFleet(s *site, tableFile string, seed uint64) *fleet {
	settings := append(slices.Clone(fleetSettings), "TAILRACE_TABLES_FILE="+tableFile, "TAILRACE_WRITE_MODE="+string(streamMode))
	return &fleet{site: s, settings: settings, mode: streamMode, random: rand.New(rand.NewPCG(seed, 1)), taken: map[*instance]bool{}}
}

func (f *fleet) setMode(mode writeMode) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mode = mode
}

func (f *fleet) start() (*instance, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	in, err := f.site.startInstance(append(slices.Clone(f.settings), "TAILRACE_WRITE_MODE="+string(f.mode))...)
	if err == nil {
		f.instances = append(f.instances, in)
	}
	return in, err
}

// replace kills the instance, unless it has ended, and starts another.
func (f *fleet) replace(in *instance) error {
	in.kill()
	_, err := f.start()
	return err
}

// living returns the instances that the test has not ended, in a random order.
func (f *fleet) living() []*instance {
	f.mu.Lock()
	defer f.mu.Unlock()
	living := slices.DeleteFunc(slices.Clone(f.instances), func(in *instance) bool { return in.doomed.Load() })
	f.random.Shuffle(len(living), func(i, j int) { living[i], living[j] = living[j], living[i] })
	return living
}

func (f *fleet) awake() []*instance {
	return slices.DeleteFunc(f.living(), func(in *instance) bool { return in.frozen.Load() })
}

// supervise returns an error when an instance exits by itself. No fault here outlasts the retry budget, so
// the one excuse is that some connection took its port between the choice and the start.
func (f *fleet) supervise(ctx context.Context) error {
	for pause(ctx, 100*time.Millisecond) {
		for _, in := range f.living() {
			if !in.Exited() || in.doomed.Load() {
				continue
			}
			if log := in.LogTail(); !strings.Contains(log, "address already in use") {
				return fmt.Errorf("an instance exited by itself:\n%s", log)
			}
			if err := f.replace(in); err != nil {
				return err
			}
		}
	}
	return nil
}

// onVictim makes a fault of something done to an instance that owns partitions, and that no other fault has.
func (f *fleet) onVictim(do func(context.Context, *instance) error) func(context.Context) error {
	return func(ctx context.Context) error {
		var victim *instance
		err := await(ctx, patience, "an instance with partitions", func(ctx context.Context) error {
			for _, victim = range f.awake() {
				if !f.setTaken(victim, true) {
					continue
				}
				if len(victim.partitions(ctx)) > 0 {
					return nil
				}
				f.setTaken(victim, false)
			}
			return errors.New("none is free")
		})
		if err != nil {
			return err
		}
		defer f.setTaken(victim, false)
		return do(ctx, victim)
	}
}

// onInstance does something to the given instance, once no other fault has it.
func (f *fleet) onInstance(ctx context.Context, in *instance, do func(context.Context, *instance) error) error {
	err := await(ctx, patience, "the instance to be free", func(context.Context) error {
		if !f.setTaken(in, true) {
			return errors.New("another fault has it")
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer f.setTaken(in, false)
	return do(ctx, in)
}

func (f *fleet) setTaken(in *instance, taken bool) (changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed, f.taken[in] = f.taken[in] != taken, taken
	return changed
}

// call asks the admin API of any instance, until one answers.
func (f *fleet) call(ctx context.Context, method, path string, answer any) error {
	return await(ctx, patience, "an answer to "+path, func(ctx context.Context) error {
		for _, in := range f.living() {
			if in.requests.TryRLock() {
				defer in.requests.RUnlock()
				return in.call(ctx, method, path, answer)
			}
		}
		return errors.New("no instance is awake")
	})
}
