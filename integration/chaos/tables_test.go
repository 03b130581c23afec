//go:build e2e

package chaos

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

type writeMode string

const (
	mergeMode  writeMode = "merge"
	streamMode writeMode = "stream"

	liveSuffix    = "__live"
	changesSuffix = "__changes"
	historySuffix = "__history"
)

// role decides which faults a table gets. No table has both dead letters and rebuilds, since a rebuild makes
// its earlier dead letters impossible to replay.
type role int

const (
	// The bulk table takes most changes. It is never truncated or rebuilt, so a wrong row stays to be found.
	bulk role = iota
	// An altered table gets new columns, wider columns and dead letters.
	altered
	rebuilt
)

// design is how a table is set up.
type design struct {
	name       string
	role       role
	partitions int
	// mode is the write mode in which the table starts and ends.
	mode writeMode
	// switchesMode has the table take its mode from the instance's environment, which a fault changes.
	switchesMode bool
	softDeletes  bool
	hasHistory   bool
}

var designs = []design{
	{name: "accounts", role: bulk, partitions: 6, mode: mergeMode},
	{name: "orders", role: altered, partitions: 2, mode: mergeMode, hasHistory: true},
	{name: "payments", role: altered, partitions: 3, mode: streamMode, switchesMode: true, hasHistory: true},
	{name: "carts", role: rebuilt, partitions: 2, mode: mergeMode, softDeletes: true, hasHistory: true},
	{name: "tickets", role: rebuilt, partitions: 2, mode: streamMode, softDeletes: true},
	{name: "visits", role: rebuilt, partitions: 1, mode: mergeMode},
}

func isSmall(d design) bool        { return d.role != bulk }
func isAltered(d design) bool      { return d.role == altered }
func isRebuilt(d design) bool      { return d.role == rebuilt }
func isNeverRebuilt(d design) bool { return d.role != rebuilt }
func isStreamed(d design) bool     { return d.mode == streamMode }
func switchesMode(d design) bool   { return d.switchesMode }
func anyTable(design) bool         { return true }

// mayGrow leaves out the table whose instances can be in different modes, as docs/write-modes.md asks.
func mayGrow(d design) bool { return !d.switchesMode }

func tableNames() (names []string) {
	for _, d := range designs {
		names = append(names, d.name)
	}
	return names
}

// tableFile returns the options of all tables, in YAML.
func tableFile() []byte {
	file := []byte("tables:\n")
	for _, d := range designs {
		file = fmt.Appendf(file, "  %s:\n", d.name)
		if !d.switchesMode {
			file = fmt.Appendf(file, "    write_mode: %s\n", d.mode)
		}
		if d.softDeletes {
			file = append(file, "    delete_mode: soft\n"...)
		}
		if d.hasHistory {
			file = append(file, "    history: beside\n"...)
		}
	}
	return file
}

// table is one table of a run, from the source to the warehouse.
type table struct {
	design
	topic string
	// mirror has its schema's name before it.
	mirror string
	// source is guarded by the connector's lock.
	source *sourceTable
	// views has the mirror, and then any live view.
	views []*view

	// operating is held through a pause, a lock, a merge or a rebuild, since one would undo or block another.
	operating sync.Mutex
	// reading is held through a checked read, and through a rebuild, in which the table goes back in time.
	reading sync.Mutex
	// viewDropped is set from an operator's ALTER until the live view is back.
	viewDropped atomic.Bool
}

func newTable(d design, s *site, database *source) *table {
	t := &table{design: d, topic: s.name + ".public." + d.name, mirror: s.name + "." + d.name, source: database.newTable(d)}
	t.views = []*view{newView(t, "", "complete_through")}
	if d.mode == streamMode {
		t.views = append(t.views, newView(t, liveSuffix, "live_through"))
	}
	return t
}

// freshest is the view that has every committed change.
func (t *table) freshest() *view { return t.views[len(t.views)-1] }

// stored returns the names of the mirror and of any history table.
func (t *table) stored() []string {
	if t.hasHistory {
		return []string{t.mirror, t.mirror + historySuffix}
	}
	return []string{t.mirror}
}

// pick returns one of the tables that fit, at random.
func (r *run) pick(fits func(design) bool) *table {
	fitting := slices.DeleteFunc(slices.Clone(r.tables), func(t *table) bool { return !fits(t.design) })
	r.mu.Lock()
	defer r.mu.Unlock()
	return fitting[r.random.IntN(len(fitting))]
}
