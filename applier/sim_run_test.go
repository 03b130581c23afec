package applier

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/conformance"
	"tailrace/internal/retry"
)

const (
	faultsPerStep = 2
	maxProcesses  = 3

	pausedByBudget = "paused by the budget"
)

// simKafka is the source's topic, the group and the dead letters.
type simKafka interface {
	produce(*kgo.Record)
	// run is the life of a process.
	run(context.Context, *process, *Applier) error
	// committed adds up the group's offsets.
	committed() int64
	// replay asks for every pending entry to be replayed.
	replay()
	entries() []dlq.Entry
}

// pace has the longest that a call takes, as a rule and by a fault; the session's time-out; the
// longest pause between two events; and how long the group may take to catch up.
type pace struct{ latency, long, session, gap, patience time.Duration }

// On the fake clock, a long call can outlast both revokeGrace and the time to shut down.
var fakePace = pace{latency: 100 * time.Millisecond, long: 40 * time.Second, session: 6 * time.Second, gap: 800 * time.Millisecond, patience: time.Hour}

// happening is a line of a schedule's trace.
type happening struct {
	at      time.Duration
	process int
	step    step
	what    string
}

// simulation is one schedule: a history, some settings and the faults, all drawn from its seed.
type simulation struct {
	seed, number uint64
	pace         pace
	cfg          config.Config
	keepsHistory bool
	instances    int
	source       *simSource
	warehouse    *memoryWarehouse
	kafka        simKafka
	// choose gives the fault, or "", for the nth time that a step is met.
	choose func(at step, n int, dice *rand.Rand) fault

	ctx                   context.Context
	started               time.Time
	processes, stragglers sync.WaitGroup

	mu          sync.Mutex
	met, faults map[step]int
	lives, live int
	calm        bool
	lettered    map[place]bool
	trace       []happening
	failures    []string
}

func newSimulation(t *testing.T, number int, pace pace) *simulation {
	s := &simulation{
		seed: conformance.Seed(t), number: uint64(number), pace: pace,
		warehouse: newMemoryWarehouse(), met: map[step]int{}, faults: map[step]int{}, lettered: map[place]bool{},
	}
	dice := s.dice("settings", 0)
	s.cfg = settings(t, "KAFKA_BROKERS=127.0.0.1:9092", "KAFKA_TOPICS="+orders, "KAFKA_SESSION_TIMEOUT="+pace.session.String(),
		"FLUSH_INTERVAL="+(pace.gap<<dice.IntN(4)/2).String(), fmt.Sprint("BATCH_ROWS=", 1+dice.IntN(12)),
		"DELETE_MODE="+oneOf(dice, "hard", "soft"), "HISTORY="+oneOf(dice, "off", "beside"))
	s.keepsHistory = s.cfg.TableFor(orders).History != config.HistoryOff
	if dice.IntN(4) == 0 {
		s.cfg.BufferBytes = 2 << 10 // below what a user may set, so that a few records fill it
	}
	s.instances, s.source = 1+dice.IntN(maxProcesses), newSimSource(s.dice("source", 0), 1+dice.IntN(4))
	rarity := 6 << dice.IntN(3)
	s.choose = func(at step, _ int, dice *rand.Rand) fault {
		odds := rarity
		if at == stepReplay || at == stepLetter { // few schedules get to these more than once
			odds = 3
		}
		if dice.IntN(odds) > 0 {
			return ""
		}
		return oneOf(dice, at.faults()...)
	}
	return s
}

// dice gives each decision numbers of its own, so that it does not depend on which goroutine came first.
func (s *simulation) dice(purpose string, n int) *rand.Rand {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(purpose))
	mixed := rand.NewPCG(hash.Sum64()+uint64(n), s.seed<<32+s.number)
	return rand.New(rand.NewPCG(mixed.Uint64(), mixed.Uint64()))
}

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func upTo(dice *rand.Rand, d time.Duration) time.Duration {
	return 1 + time.Duration(dice.Int64N(int64(d)))
}

func (s *simulation) meet(p *process, at step) (f fault, dice *rand.Rand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dice = s.dice(string(at), s.met[at])
	if !s.calm && s.faults[at] < faultsPerStep {
		f = s.choose(at, s.met[at], dice)
	}
	if s.met[at]++; f != "" {
		s.faults[at]++
	}
	s.trace = append(s.trace, happening{time.Since(s.started), p.id, at, string(f)})
	return f, dice
}

func (s *simulation) note(p *process, at step, what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trace = append(s.trace, happening{time.Since(s.started), p.id, at, what})
}

func (s *simulation) failf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, fmt.Sprintf("%v: %s", time.Since(s.started), fmt.Sprintf(format, args...)))
}

// join starts a process if there is room. When it ends, another is started a while later.
func (s *simulation) join() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live == maxProcesses || s.ctx.Err() != nil {
		return
	}
	s.live, s.lives = s.live+1, s.lives+1
	ctx, stop := context.WithCancel(s.ctx)
	p := &process{sim: s, id: s.lives, stop: stop, fellSilent: func() {}}
	s.processes.Go(func() {
		defer stop()
		err := s.kafka.run(ctx, p, New(s.cfg, faultyWarehouse{s.warehouse, p}, zap.NewNop()))
		if err != nil && !p.crashed.Load() && !errors.Is(err, errDenied) {
			s.failf("process %d stopped: %v", p.id, err)
		}
	})
	s.processes.Go(func() {
		<-ctx.Done()
		_ = retry.Sleep(s.ctx, upTo(s.dice("restart", p.id), s.pace.session))
		s.mu.Lock()
		s.live--
		s.mu.Unlock()
		s.join()
	})
}

func (s *simulation) await(what string, holds func() bool) {
	for deadline := time.Now().Add(s.pace.patience); ; time.Sleep(s.pace.gap * 2) {
		s.mu.Lock()
		failed := len(s.failures) > 0
		s.mu.Unlock()
		if failed || holds() {
			return
		}
		if time.Now().After(deadline) {
			s.failf("gave up waiting until %s", what)
		}
	}
}

func (s *simulation) replayAll() {
	s.kafka.replay()
	s.await("the replay is done", func() bool {
		return !slices.ContainsFunc(s.kafka.entries(), func(e dlq.Entry) bool { return e.State == dlq.Replaying })
	})
}

// run plays the schedule. The operator fixes the warehouse and asks for replays at some points in
// the history. At its end the faults cease, and what is left is replayed.
func (s *simulation) run(t *testing.T, newKafka func(*simulation) simKafka) {
	var stop context.CancelFunc
	s.ctx, stop = context.WithCancel(t.Context())
	s.started = time.Now()
	s.kafka = newKafka(s)
	for range s.instances {
		s.join()
	}
	dice := s.dice("load", 0)
	fixAt := dice.IntN(3 * len(s.source.events))
	for i, e := range s.source.events {
		time.Sleep(upTo(dice, s.pace.gap) * time.Duration(dice.IntN(2)))
		if s.kafka.produce(new(*e.record)); i == fixAt {
			s.warehouse.fix()
		}
		if dice.IntN(8) == 0 {
			s.kafka.replay()
		}
	}
	caughtUp := func() bool { return s.kafka.committed() == int64(len(s.source.events)) }
	s.await("the group has caught up", caughtUp)
	s.warehouse.fix()
	s.replayAll()

	s.mu.Lock()
	s.calm = true
	s.mu.Unlock()
	// A zombie's letter may yet open an entry again, so this is the last word on them.
	var entries []dlq.Entry
	s.await("each refused event is dealt with", func() bool {
		s.replayAll()
		done := caughtUp()
		entries = s.kafka.entries()
		return done && !slices.ContainsFunc(entries, func(e dlq.Entry) bool {
			return e.State == dlq.Pending && s.source.logs[e.Partition][e.Offset].refusable()
		})
	})
	stop()
	s.processes.Wait()
	s.stragglers.Wait()
	if len(s.failures) == 0 {
		s.checkEnd(entries)
	}
	s.report(t)
}

func (s *simulation) report(t *testing.T) {
	if len(s.failures) == 0 {
		return
	}
	var text strings.Builder
	for _, e := range s.source.events {
		fmt.Fprintln(&text, e)
	}
	for _, h := range s.trace[:min(len(s.trace), 400)] {
		fmt.Fprintf(&text, "%12v process %d, %s %s\n", h.at.Round(time.Microsecond), h.process, h.step, h.what)
	}
	options := s.cfg.TableFor(orders)
	t.Errorf("%s\nreplay: TEST_SEED=%d go test ./applier -count=20 -run '^%s$'\nsoft deletes %t, history %s, %d rows a batch\n%s",
		s.failures[0], s.seed, strings.ReplaceAll(t.Name(), "/", "$/^"), options.SoftDelete, options.History, s.cfg.BatchRows, &text)
}
