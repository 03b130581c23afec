//go:build e2e

package bigquery

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tailrace/destinations"
)

// pauseAt runs work until its nth query is on the way, and reports whether it came so far.
// Resume lets it go on to its end.
func (in *instance) pauseAt(n int64, work func() error) (paused bool, resume func() error) {
	var queries atomic.Int64
	reached, release, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	in.inject(func(c call) *httptest.ResponseRecorder {
		if c.query != nil && queries.Add(1) == n {
			close(reached)
			select {
			case <-release:
			case <-in.t.Context().Done():
			}
		}
		return c.forward()
	})
	go func() { done <- work() }()
	select {
	case <-reached:
		return true, func() error { close(release); return <-done }
	case err := <-done:
		return false, func() error { return err }
	}
}

func TestStatementLandsLate(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dataset place, settings ...string) {
		zombie, heir := newInstance(t, dataset, settings...).evolve("note"), newInstance(t, dataset).evolve("note")
		_, resume := zombie.pauseAt(1, func() error {
			_, err := zombie.try(zombie.upsert(1, 1, "note", "old"), zombie.upsert(2, 2, "note", "old"), zombie.deletion(3, 3), zombie.upsert(4, 4, "note", "only"))
			return err
		})
		heir.write(heir.upsert(5, 1, "note", "new"), heir.deletion(6, 2), heir.upsert(7, 3, "note", "back"))
		must(t, resume())
		heir.expect("id, note", "1 new", "3 back", "4 only")
	})
}

// Both transactions are held open, after their MERGE, so that neither sees the other's insert.
// Taking the fence out must double the key, or the test would show nothing.
func TestOverlappingInsertsLeaveOneRow(t *testing.T) {
	t.Parallel()
	fence := regexp.MustCompile(`(?s)UPDATE \S+__tailrace.*?END IF;`)
	for name, fenced := range map[string]bool{"as it is": true, "without the fence": false} {
		t.Run(name, func(t *testing.T) {
			dataset := newDataset(t)
			instances := []*instance{newInstance(t, dataset).evolve(), newInstance(t, dataset).evolve()}
			failures := make([]error, len(instances))
			var writers, sending sync.WaitGroup
			sending.Add(len(instances))
			for i, in := range instances {
				meet := sync.OnceFunc(func() { sending.Done(); sending.Wait() })
				in.inject(func(c call) *httptest.ResponseRecorder {
					meet()
					sql := strings.Replace(c.sql(), "COMMIT", "SELECT sleep_ms(8000);\nCOMMIT", 1)
					if !fenced {
						sql = fence.ReplaceAllString(sql, "")
					}
					c.query["query"] = sql
					return c.forward()
				})
				writers.Go(func() { _, failures[i] = in.try(in.upsert(1, 1)) })
			}
			writers.Wait()
			for _, in := range instances {
				in.inject(nil)
			}
			if !fenced {
				instances[0].expect("id", "1", "1")
				return
			}
			wantClass(t, errors.Join(failures...), "transient")
			instances[0].expect("id", "1")
			instances[1].write(instances[1].upsert(1, 1))
			instances[0].expect("id", "1")
		})
	}
}

// atEveryStep repeats a test for n = 1, 2, ... until the work has fewer than n queries.
func atEveryStep(t *testing.T, least int64, run func(t *testing.T, n int64) (paused bool)) {
	t.Parallel()
	n, paused := int64(0), true
	for paused && !t.Failed() {
		n++
		t.Run(fmt.Sprint(n), func(t *testing.T) { paused = run(t, n) })
	}
	if n <= least && !t.Failed() {
		t.Errorf("the work had %d queries, want at least %d", n-1, least)
	}
}

// To the heir, the zombie has crashed. Then it wakes, and must undo nothing.
func TestCreationSurvivesAPauseAtEveryStep(t *testing.T) {
	atEveryStep(t, 5, func(t *testing.T, n int64) bool {
		dataset := newDataset(t)
		earlier := newInstance(t, dataset).evolve("note")
		earlier.write(earlier.deletion(9, 1))
		earlier.sql("DROP TABLE orders")

		zombie, heir := newInstance(t, dataset), newInstance(t, dataset)
		plan := zombie.plan("note")
		paused, resume := zombie.pauseAt(n, func() error { return zombie.Evolve(t.Context(), plan) })
		id := heir.evolve("note").table.ID
		heir.write(heir.upsert(1, 1, "note", "rebuilt"), heir.deletion(5, 2))
		must(t, resume())

		if heir.evolve("note"); heir.table.ID != id || id == earlier.table.ID {
			t.Errorf("the ID went from %s to %s to %s, want one change", earlier.table.ID, id, heir.table.ID)
		}
		_, err := earlier.try(earlier.upsert(20, 3, "note", "of the dropped table"))
		wantClass(t, err, "changed")
		heir.write(heir.upsert(2, 2, "note", "ghost"))
		heir.expect("id, note", "1 rebuilt")
		return paused
	})
}

func TestRenameSurvivesAPauseAtEveryStep(t *testing.T) {
	atEveryStep(t, 6, func(t *testing.T, n int64) bool {
		dataset := newDataset(t)
		unaware := newInstance(t, dataset).evolve("Note")
		unaware.write(unaware.upsert(1, 1, "Note", "upper"))

		zombie, heir := newInstance(t, dataset), newInstance(t, dataset)
		plan := zombie.plan("Note", "note")
		paused, resume := zombie.pauseAt(n, func() error { return zombie.Evolve(t.Context(), plan) })
		heir.evolve("Note", "note").write(heir.upsert(2, 2, "Note", "upper", "note", "lower"))
		if err := resume(); !errors.Is(err, destinations.ErrTransient) {
			must(t, err)
		}

		_, err := unaware.try(unaware.upsert(3, 3, "Note", "would land in the other column"))
		wantClass(t, err, "changed")
		heir.evolve("Note", "note").expect(plan.Rename[0].To+", note", "upper <null>", "upper lower")
		return paused
	})
}
