//go:build e2e

package postgres

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// together runs a step on every instance at once.
func together(t *testing.T, instances []*mirror, step func(i int, m *mirror) error) {
	t.Helper()
	var waits []func() error
	for i, m := range instances {
		waits = append(waits, aside(func() error { return step(i, m) }))
	}
	var failures error
	for _, wait := range waits {
		failures = errors.Join(failures, wait())
	}
	must(t, failures)
}

// In each round four instances create one table, and then race with different versions of the same
// keys, while one adds a column and another truncates.
func TestRacingInstancesLeaveTheNewestVersionOfEachKey(t *testing.T) {
	const rounds, keys, truncatedAt = 12, 300, 25
	a, random := newAccount(t), rand.New(rand.NewPCG(conformance.Seed(t), 0))
	dests := []destinations.Destination{a.open(t), a.open(t), a.open(t), a.open(t)}
	for round := range rounds {
		name, softDelete, truncates := fmt.Sprint("round", round), round%3 == 2, round%2 == 1
		var instances []*mirror
		for _, dest := range dests {
			instances = append(instances, &mirror{dest: dest, name: name, fields: idAndNote, softDelete: softDelete})
		}
		together(t, instances, func(_ int, m *mirror) error { return m.evolve(t.Context(), schemaevo.Arrival{}) })
		if slices.ContainsFunc(instances, func(m *mirror) bool { return m.table.ID != instances[0].table.ID }) {
			t.Fatal("the instances made different tables")
		}

		batches, want := make([][2][]cdc.Change, len(instances)), map[int64]string{}
		for id := range keys {
			for version, place := range random.Perm(2 * len(instances))[:2+random.IntN(3)] {
				n := 10 * (version + 1)
				c := note(n, id, fmt.Sprint("v", n))
				want[int64(id)] = c.Values[1].Raw()
				if random.IntN(3) == 0 {
					c = deletion(n, id)
				}
				if c.Op == cdc.Delete || truncates && n < truncatedAt {
					delete(want, int64(id))
				}
				batches[place/2][place%2] = append(batches[place/2][place%2], c)
			}
		}
		between := make([]schemaevo.Arrival, len(instances))
		between[0].Fields = []typing.Field{field("added", typing.Int)}
		if truncates {
			between[1].Truncates = []cdc.Truncate{{Stamp: deletion(truncatedAt, 0).Stamp}}
		}
		together(t, instances, func(i int, m *mirror) error {
			return errors.Join(m.apply(t.Context(), batches[i][0]...), m.evolve(t.Context(), between[i]), m.apply(t.Context(), batches[i][1]...))
		})

		must(t, dests[0].Read(t.Context(), instances[0].table, destinations.Selection{}, func(row destinations.StoredRow) error {
			if id := row.Values[0].Int(); !row.Deleted {
				if got := row.Values[1].Raw(); got != want[id] {
					return fmt.Errorf("round %d: key %d has %q, want %q", round, id, got, want[id])
				}
				delete(want, id)
			}
			return nil
		}))
		if len(want) > 0 {
			t.Fatalf("round %d lacks %v", round, want)
		}
	}
}

// The insert has looked for a remembered delete, and found none, before the delete arrives.
func TestDeleteWaitsForAnInsertThatItCannotSee(t *testing.T) {
	a := newAccount(t)
	zombie, owner := newMirror(t, a.open(t), "orders", idAndNote...), newMirror(t, a.open(t), "orders", idAndNote...)
	release := hold(t, "INSERT INTO %s.orders (id) VALUES (1)", a)
	const waiting = "SELECT count(*) = %d FROM pg_stat_activity WHERE usename = '%s' AND wait_event_type = 'Lock'"
	inserted := aside(func() error { return zombie.apply(t.Context(), note(1, 1, "old"), note(2, 2, "old")) })
	await(t, waiting, 1, a)
	deleted := aside(func() error { return owner.apply(t.Context(), deletion(3, 2)) })
	await(t, waiting, 2, a)
	release()
	must(t, errors.Join(inserted(), deleted()))
	a.wantNotes(t, "orders", "1=old")
}

func TestLockedTablesLeaveConnectionsForTheOthers(t *testing.T) {
	a := newAccount(t)
	dest := a.open(t, "TAILRACE_POSTGRES_CONNECTIONS=2", "TAILRACE_POSTGRES_LOCK_TIMEOUT=5m")
	free, locked := newMirror(t, dest, "free", idAndNote...), []*mirror{newMirror(t, dest, "a", idAndNote...), newMirror(t, dest, "b", idAndNote...)}
	release := hold(t, "LOCK TABLE %s.a, %[1]s.b", a)
	var waits []func() error
	for _, m := range locked {
		waits = append(waits, aside(func() error { return m.apply(t.Context(), note(1, 1, "late")) }))
	}
	await(t, "SELECT count(*) = 2 OR max(now() - xact_start) > '2s' FROM pg_stat_activity WHERE usename = '%s' AND wait_event_type = 'Lock'", a)
	must(t, free.apply(t.Context(), note(1, 1, "prompt")))
	release()
	must(t, errors.Join(waits[0](), waits[1]()))
	a.wantNotes(t, "b", "1=late")
}

func TestReadHoldsUpNoChangeOfTheTable(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t, "TAILRACE_POSTGRES_LOCK_TIMEOUT=1s"), "orders", idAndNote...)
	exec(t, "INSERT INTO %s.orders (id) SELECT generate_series(1, 12000)", a)
	rows := 0
	must(t, m.dest.Read(t.Context(), m.table, destinations.Selection{}, func(destinations.StoredRow) error {
		if rows++; rows == 1 {
			return m.evolve(t.Context(), schemaevo.Arrival{Fields: []typing.Field{field("added", typing.Int)}})
		}
		return nil
	}))
	if rows != 12000 {
		t.Errorf("read %d rows of 12000", rows)
	}
}
