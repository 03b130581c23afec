package applier

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	"tailrace/internal/conformance"
)

const schedules = 2000

func simulate(t *testing.T, number int, adjust func(*simulation)) (s *simulation) {
	s = newSimulation(t, number, fakePace)
	adjust(s)
	synctest.Test(t, func(t *testing.T) { s.run(t, newModelKafka) })
	return s
}

// The real consumer, table writers, commits and replays run on a fake clock, between a model of Kafka
// and a warehouse in memory.
func TestSimulation(t *testing.T) {
	seen, ran, failed := map[happening]int{}, 0, 0
	for number := 0; number < schedules && failed < 3; number++ {
		if !t.Run(strconv.Itoa(number), func(t *testing.T) {
			for _, h := range simulate(t, number, func(*simulation) {}).trace {
				seen[happening{step: h.step, what: h.what}]++
			}
			ran++
		}) {
			failed++
		}
	}
	if ran < schedules { // some failed, or one was asked for
		return
	}
	wanted := []happening{{step: stepPoll, what: pausedByBudget}, {step: stepCommit, what: landedAfterCrash}}
	for _, at := range steps {
		for _, f := range at.faults() {
			wanted = append(wanted, happening{step: at, what: string(f)})
		}
	}
	for _, at := range []step{stepEvolve, stepWrite, stepLetter, stepReplay} {
		for _, what := range []string{landedAfterCrash, landedAfterTimeout, landedAfterCancel, landedFromZombie} {
			wanted = append(wanted, happening{step: at, what: what})
		}
	}
	for _, h := range wanted {
		if t.Logf("%5d %s: %s", seen[h], h.step, h.what); seen[h] == 0 {
			t.Errorf("no schedule had this at step %q: %s", h.step, h.what)
		}
	}
}

// Each history is run once for every step that it takes and every way to crash there.
func TestSimulatedCrashAtEveryStep(t *testing.T) {
	crashes, ran := map[step]int{}, 0
	histories := []int{0, 1, 2}
	for _, number := range histories {
		t.Run(strconv.Itoa(number), func(t *testing.T) {
			for _, at := range steps {
				for _, crash := range []fault{crashBefore, crashInFlight, crashAfter} {
					if slices.Contains(at.faults(), crash) {
						crashes[at] += crashEachTime(t, number, at, crash)
					}
				}
			}
			ran++
		})
	}
	t.Log(crashes)
	for _, at := range steps {
		if ran == len(histories) && conformance.Seed(t) == 1 && crashes[at] == 0 { // other seeds may lack a step
			t.Errorf("no history crashed at step %q", at)
		}
	}
}

func crashEachTime(t *testing.T, number int, at step, crash fault) (times int) {
	for ; ; times++ {
		s := simulate(t, number, func(s *simulation) {
			s.choose = func(met step, n int, _ *rand.Rand) fault {
				if met == at && n == times {
					return crash
				}
				return ""
			}
		})
		if !slices.ContainsFunc(s.trace, func(h happening) bool { return h.what == string(crash) }) {
			return times
		}
	}
}

// What landed in some schedules lands in DuckDB in the same order, so that the simulation does not rest
// on its own warehouse, and the ordering rule in SQL meets zombies and late writes.
func TestSimulatedWarehouseAgreesWithDuckDB(t *testing.T) {
	t.Parallel()
	for number := range 8 {
		t.Run(strconv.Itoa(number), func(t *testing.T) {
			simulate(t, number, func(*simulation) {}).warehouse.expectSameIn(t, newWarehouse(t).Destination)
		})
	}
}
