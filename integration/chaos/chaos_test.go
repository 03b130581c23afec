//go:build e2e

package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	instances = 3
	// maxMisses bounds the tries at one fault.
	maxMisses = 40
	// plannedFaults is what the times in tracks add up to.
	plannedFaults = 510
)

var (
	fullFaults  = flag.Int("faults", plannedFaults, "with -full, about how many faults the chaos run injects")
	fullChanges = flag.Int64("changes", 2_500_000, "with -full, how many changes the chaos run makes at least")
	fullRate    = flag.Int64("rate", 12_000, "with -full, how many changes it makes in a second at most")
	fullBulk    = flag.Int("bulk", 88, "with -full, the percentage of them that go to the bulk table alone")
)

// run is one chaos run.
type run struct {
	t         *testing.T
	site      *site
	tables    []*table
	connector *connector
	fleet     *fleet

	mu     sync.Mutex
	random *rand.Rand
	counts map[string]int
}

func (r *run) bulk() *table { return r.tables[0] }

func (r *run) count(what string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[what] += n
}

type fault struct {
	name   string
	times  int
	inject func(context.Context) error
}

// scaled turns a fault's planned times into those of this run. The short one has each fault once.
func scaled(planned int) int {
	if !*full {
		return 1
	}
	return (planned**fullFaults + plannedFaults - 1) / plannedFaults
}

// tracks run side by side, so faults overlap. At most two instances are down at once.
func (r *run) tracks() [][]fault {
	victim := r.fleet.onVictim
	on := func(fits func(design) bool, inject func(context.Context, *table) error) func(context.Context) error {
		return func(ctx context.Context) error {
			t := r.pick(fits)
			if err := inject(ctx, t); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			return nil
		}
	}
	return [][]fault{
		{
			{"SIGKILL", scaled(10), victim(r.kill)},
			{"SIGKILL with a write in progress", scaled(10), victim(r.killInWrite)},
			{"SIGKILL with a merge in progress", scaled(5), victim(r.killInMerge)},
			{"join, then SIGTERM", scaled(8), victim(r.joinAndLeave)},
			{"restarted into merge mode and back, one by one", scaled(1), on(switchesMode, r.switchAndBack)},
		},
		{
			{"SIGSTOP until its partitions are lost", scaled(5), victim(r.freeze)},
			{"SIGSTOP, and its write lands after its heirs'", scaled(7), victim(r.zombieWrite)},
		},
		{
			{"broker killed and restarted", scaled(2), r.crashBroker},
			{"database crashed and restarted", scaled(4), r.crashDatabase},
		},
		{
			{"connection cut after a write's COMMIT", scaled(110), victim(r.cutAfterCommit)},
			{"connection cut after a merge's COMMIT", scaled(10), victim(r.cutAfterMerge)},
		},
		{
			{"connector rewound", scaled(70), r.connector.rewind},
			{"old range repeated", scaled(70), r.connector.repeatRange},
			{"hopeless events", scaled(40), on(isNeverRebuilt, r.connector.sendHopeless)},
			{"table truncated", scaled(50), on(isSmall, r.connector.truncate)},
			{"partition added", min(scaled(15), 30), on(mayGrow, r.connector.addPartition)},
		},
		{
			{"column added", scaled(6), on(isAltered, r.addColumn)},
			{"column widened", min(scaled(4), maxWidenings), on(isAltered, r.widen)},
			{"bad values, ALTER and replay", scaled(4), on(isAltered, r.fixAndReplay)},
			{"replay of all that is pending", scaled(6), r.replay},
		},
		{{"table paused and resumed", scaled(20), on(anyTable, r.pauseTable)}},
		{{"table merged on request", scaled(40), on(isStreamed, r.mergeTable)}},
		{
			{"table rebuilt", scaled(9), on(isRebuilt, r.rebuildTable)},
			{"table locked while the watermark moves on", scaled(4), on(isRebuilt, r.lockTable)},
		},
	}
}

func TestChaos(t *testing.T) {
	if *seed == 0 {
		*seed = uint64(time.Now().UnixNano())
	}
	t.Logf("-seed %d", *seed)
	size := load{changes: 20_000, perSecond: 1500}
	if *full {
		size = load{changes: *fullChanges, perSecond: *fullRate, bulkPercent: *fullBulk}
	}
	started := time.Now()
	ctx, fail := context.WithCancelCause(t.Context())
	r := newRun(t, fail)
	var background sync.WaitGroup
	defer func() {
		fail(nil)
		background.Wait()
		for _, in := range r.fleet.living() {
			in.kill()
		}
	}()
	for range instances {
		_, err := r.fleet.start()
		must(t, err)
	}
	background.Go(func() { fail(r.fleet.supervise(ctx)) })
	background.Go(func() { endBlockingZombies(ctx) })

	r.injectFaults(ctx, fail, size)
	must(t, context.Cause(ctx))
	faultsTook := time.Since(started)
	r.checkEnd(ctx)
	must(t, context.Cause(ctx))
	r.report(faultsTook, time.Since(started))
}

func newRun(t *testing.T, fail context.CancelCauseFunc) *run {
	r := &run{t: t, site: newSite(t, 1, 0, tableNames()...), random: rand.New(rand.NewPCG(*seed, 2)), counts: map[string]int{}}
	database := newSource(*seed)
	for _, d := range designs {
		added := newTable(d, r.site, database)
		must(t, r.site.growTopic(t.Context(), added.topic, d.partitions))
		r.tables = append(r.tables, added)
	}
	var err error
	r.connector, err = newConnector(r.site, database, r.tables, fail)
	must(t, err)
	t.Cleanup(func() { r.connector.producer.Close() })
	options := filepath.Join(t.TempDir(), "tables.yml")
	must(t, os.WriteFile(options, tableFile(), 0o600))
	r.fleet = newFleet(r.site, options, *seed)
	return r
}

// injectFaults follows all tracks to their end, under load and with readers. The first error goes to fail.
func (r *run) injectFaults(ctx context.Context, fail context.CancelCauseFunc, size load) {
	start := func(group *sync.WaitGroup, work func() error) {
		group.Go(func() {
			if err := work(); err != nil {
				fail(err)
			}
		})
	}
	var traffic, tracks sync.WaitGroup
	flowing, stopTraffic := context.WithCancel(ctx)
	defer traffic.Wait()
	defer stopTraffic()

	start(&traffic, func() error { return r.stream(flowing, size) })
	for _, t := range r.tables {
		if err := awaitReadable(ctx, t); err != nil {
			fail(err)
			return
		}
		start(&traffic, func() error { return r.readThroughout(flowing, t) })
	}
	for i, track := range r.tracks() {
		faults := schedule(track, rand.New(rand.NewPCG(*seed, uint64(3+i))))
		start(&tracks, func() error { return r.follow(ctx, faults, size.changes) })
	}
	tracks.Wait()
}

func schedule(track []fault, random *rand.Rand) (faults []fault) {
	for _, f := range track {
		faults = append(faults, slices.Repeat([]fault{f}, f.times)...)
	}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// follow spreads the faults over the changes, and returns once all of both have happened.
func (r *run) follow(ctx context.Context, faults []fault, changes int64) error {
	reach := func(step int) {
		for r.connector.changes.Load() < changes*int64(step)/int64(len(faults)+1) && pause(ctx, 50*time.Millisecond) {
		}
	}
	for i, f := range faults {
		reach(i + 1)
		for misses := 0; ; misses++ {
			started := time.Now()
			err := f.inject(ctx)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			r.t.Logf("%s, at change %d: %s, after %s", time.Now().Format("15:04:05.000"), r.connector.changes.Load(), f.name, time.Since(started).Round(time.Millisecond))
			if err == nil {
				r.count(f.name, 1)
				break
			}
			if !errors.Is(err, errMissed) || misses == maxMisses {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			r.t.Log(err)
			r.count("tries that missed, and are not counted", 1)
			pause(ctx, 500*time.Millisecond) // a crashed server refuses at once
		}
	}
	reach(len(faults) + 1)
	return nil
}

// report prints what happened, and fails a run in which too little was checked.
func (r *run) report(faultsTook, took time.Duration) {
	var summary strings.Builder
	faults := 0
	for _, f := range slices.Concat(r.tracks()...) {
		fmt.Fprintf(&summary, "%8d %s\n", r.counts[f.name], f.name)
		faults += r.counts[f.name]
		delete(r.counts, f.name)
	}
	for _, counts := range []map[string]int{r.connector.source.seen, r.counts} {
		summary.WriteString("\n")
		for _, what := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&summary, "%8d %s\n", counts[what], what)
		}
	}
	r.t.Logf("summary of -seed %d:\n%s\n%d faults and %d changes in %d records; %s in all, of which %s for the last checks", *seed, &summary,
		faults, r.connector.changes.Load(), r.connector.records.Load(), took.Round(time.Second), (took - faultsTook).Round(time.Second))

	for _, t := range r.tables {
		// The end has one read of each view.
		if r.counts[readsChecked+" in "+t.name] <= len(t.views) {
			r.t.Errorf("no read of %s was checked during the faults", t.name)
		}
	}
	if r.counts[readsWithWaiting] == 0 {
		r.t.Error("no read of a live view met waiting changes")
	}
}
