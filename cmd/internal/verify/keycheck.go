package verify

import (
	"slices"

	"tailrace/cdc"
	"tailrace/schemaevo"
)

// grade is how well a row fits a version. Higher is better.
type grade uint8

const (
	unjudged grade = iota
	wrong
	// wrongValues is a row with the version's stamp, which makes that the version to explain it by.
	wrongValues
	unknowable
	right
)

// fit is the best account of a row so far.
type fit struct {
	grade   grade
	later   bool
	present bool
	columns []string
}

// standard is what a table's rows are held to, besides their own events.
type standard struct {
	table   schemaevo.Table
	streams streams
	letters *letters
	floors  []*cdc.Truncate
	moves   moves
	// compared says, by column, whether the user's options still feed it.
	compared  []bool
	backfills []uint64
	// leftAt has, by column, the last position at which the source lacked it, if it may then have been dropped.
	leftAt []cdc.Position
	// foreign says that a topic which is not read here feeds the table too.
	foreign bool
	cut     bool
}

// judge takes a table's entries in order, and reports on each key. It does no I/O.
type judge struct {
	*standard
	// report takes each key's outcome.
	report    func(outcome, int64, Finding)
	timelines []timeline

	// The rest is about the key at hand.
	last   entry
	row    entry
	copies int
	best   fit
	// predates says that the row may come from an event that is not in the log, and is not overruled.
	predates, late bool
	// For a log table: owed says that the row must exist, and closed has the streams whose first event has come.
	owed   bool
	closed []uint32
	begun  bool
}

func newJudge(s *standard, report func(outcome, int64, Finding)) *judge {
	j := &judge{standard: s, report: report}
	for _, floor := range s.floors {
		j.timelines = append(j.timelines, timeline{floor: floor, softDelete: s.table.SoftDelete})
	}
	return j
}

func (j *judge) take(e *entry) {
	if !j.begun || e.key != j.last.key {
		j.finish()
		j.begun, j.last = true, entry{key: e.key}
		j.copies, j.best, j.predates, j.late, j.owed, j.closed = 0, fit{}, false, false, false, j.closed[:0]
		for i := range j.timelines {
			j.timelines[i].restart()
		}
	}
	if e.phase == stored {
		j.takeRow(e)
	} else {
		j.takeEvent(e)
	}
	j.last.phase, j.last.stream, j.last.label = e.phase, e.stream, e.label
}

func (j *judge) takeRow(e *entry) {
	cells := append(j.row.cells[:0], e.cells...)
	j.row, j.copies = *e, j.copies+1
	j.row.cells = cells
	outside := e.flags&unstamped != 0 || e.stamp.Partition == cdc.NoPartition || j.foreign || j.streams.mayHaveLost(e.stamp)
	j.predates = outside && (e.op != cdc.Upsert || !isBefore(j.floors[0], e))
}

func (j *judge) takeEvent(e *entry) {
	d := j.letters.duty(j.streams[e.stream].partitionID, e.stamp.Offset)
	if e.flags&optional != 0 {
		d = perhaps
	}
	if j.copies > 0 && j.row.flags&unstamped == 0 && samePlace(e.stamp, j.row.stamp) {
		j.predates = false
	}
	if j.table.Log {
		j.takeLogEvent(e, d)
		return
	}
	if j.late = j.late || d == needed; j.predates && e.phase == committed && !isBefore(j.floors[0], e) && overrules(e, d, &j.row) {
		j.predates = false
	}
	first := e.phase == ahead && j.last.phase != ahead
	if first {
		j.weigh(false)
	}
	for i := range j.timelines {
		t := &j.timelines[i]
		if first {
			t.atCommit = append(t.atCommit[:0], t.versions...)
		} else if e.phase == ahead && e.stream != j.last.stream { // partitions advance apart
			t.versions = append(t.versions, t.atCommit...)
		}
		t.take(e, d)
		j.moves.note(e, t.versions)
	}
	if e.phase == ahead {
		j.weigh(true)
	}
}

// takeLogEvent accepts whichever event of an id can have been written first.
func (j *judge) takeLogEvent(e *entry, d duty) {
	j.owed = j.owed || e.phase == committed && d != perhaps
	if slices.Contains(j.closed, e.stream) {
		return
	}
	if d == due {
		j.closed = append(j.closed, e.stream)
	}
	if j.copies > 0 {
		j.consider(version{seen: true, stamp: e.stamp, cells: e.cells}, e.phase == ahead)
	}
}

func (j *judge) weigh(later bool) {
	for i, t := range j.timelines {
		for _, v := range t.versions {
			if !v.owing {
				j.consider(v, later || i > 0)
			}
		}
	}
}

func (j *judge) consider(v version, later bool) {
	if j.best.grade == right {
		return
	}
	f := fit{grade: wrong, later: later, present: v.seen && (!v.deleted || j.table.SoftDelete)}
	switch {
	case f.present && j.copies > 0:
		f.grade, f.columns = j.compare(v)
	case !f.present && j.copies == 0:
		f.grade = right
	}
	if f.grade > j.best.grade {
		j.best = f
	}
}

func (j *judge) compare(v version) (worst grade, columns []string) {
	worst = right
	for i, c := range v.cells {
		if !j.compared[i] {
			continue
		}
		hops := maxHops
		g := j.compareCell(i, c, &hops)
		if worst = min(worst, g); g == wrongValues {
			columns = append(columns, j.table.Columns[i].Name)
		}
	}
	if (v.deleted || v.truncated) != (j.row.op != cdc.Upsert) {
		worst, columns = wrongValues, append(columns, "_cdc_deleted")
	}
	// A loose row keeps the position of an earlier event, which the log may have lost.
	if v.stamp.Position != j.row.stamp.Position && (!j.row.stamp.Loose || v.stamp.Position.Compare(j.row.stamp.Position) > 0 || !j.cut) {
		worst, columns = wrongValues, append(columns, "_cdc_position")
	}
	if j.row.flags&unstamped != 0 || !samePlace(v.stamp, j.row.stamp) {
		worst, columns = wrong, append(columns, "_cdc_offset")
	}
	return worst, columns
}

func (j *judge) compareCell(column int, want cell, hops *int) grade {
	got := j.row.cells[column].digest
	empty := got == null || got == j.backfills[column]
	switch want.kind {
	case inherited:
		if empty && !j.cut {
			return right
		}
		return unknowable
	case carried:
		sources := j.moves.sources[want.digest]
		best := wrongValues
		// The old row is out of reach if its partition was behind.
		if *hops--; empty || *hops < 0 || len(sources) == 0 || len(sources) > maxSources {
			best = unknowable
		}
		for i := 0; i < len(sources) && *hops >= 0; i++ {
			best = max(best, j.compareCell(column, sources[i][column], hops))
		}
		return best
	}
	switch {
	case got == want.digest, want.kind == blank && empty:
		return right
	case want.kind == doubtful:
		return unknowable
	case empty && j.row.stamp.Position.Compare(j.leftAt[column]) < 0: // dropped, and added again
		return right
	}
	return wrongValues
}

// finish reports on the key at hand.
func (j *judge) finish() {
	switch {
	case !j.begun:
		return
	case j.table.Log && j.copies == 0 && !j.owed:
		return
	case !j.table.Log && j.last.phase != ahead:
		j.weigh(false)
	}
	var o outcome
	var f Finding
	switch {
	case j.copies > 1:
		o = duplicate
	case j.best.grade == right && j.best.later:
		o = movedOn
	case j.best.grade == right && j.copies == 0:
		return
	case j.best.grade == right:
		o = matching
	case j.best.grade == unknowable:
		o = unverifiableValues
	case j.predates && j.row.flags&unstamped != 0:
		o = unwritten
	case j.predates:
		o = unverifiableRows
	case j.copies == 0:
		o = missing
	case !j.best.present:
		o = extra
	default:
		o, f.Columns = different, j.best.columns
	}
	f.NeedsSnapshot = j.late
	j.report(o, j.last.label, f)
}
