package schemaevo

import (
	"slices"
	"time"

	"tailrace/cdc"
	"tailrace/typing"
)

// ColumnSet is a set of source columns, with the range of positions of the events that had exactly that set.
type ColumnSet struct {
	// First is the lowest position of those events, and Position the highest. Position is none if any
	// of the events had no position.
	First, Position cdc.Position
	Columns         []string
	// Complete says that the events' schema lists the columns, so the source table had no others.
	Complete bool
}

// Dropping allows columns that have left the source to be dropped.
type Dropping struct {
	Now time.Time
	// Grace is how long a column must have been absent, since any instance first noticed.
	Grace time.Duration
}

// columnState is what the table metadata holds about a source column. It is kept after the column is dropped.
type columnState struct {
	// presentAt is a position at which the source had the column. An older event that lacks the column
	// does not show that it was dropped.
	presentAt cdc.Position
	// absentAt is a later position at which the source no longer had it.
	absentAt cdc.Position
	// absentSince is when that was noticed, in Unix microseconds.
	absentSince int64
	// backfill is the canonical text of the value for rows from before the column, or nil for NULL.
	backfill *string
	// backfillAt is the position of the schema that backfill was taken from, even if that had no default.
	backfillAt cdc.Position
	// withheld says that the user excluded the column, so rows were written without it while the source had it.
	withheld bool
	// emptied says that no event has had the column since the table was emptied, so it is backfilled as a new one is.
	emptied bool
}

func (s columnState) absent() bool { return !s.absentAt.None() }

// setColumnState stores no zero state for a new column, so that the metadata lists only columns of which
// something is known.
func (t *Table) setColumnState(source string, state columnState) {
	if state == t.columnStates[source] {
		return
	}
	if t.columnStates == nil {
		t.columnStates = map[string]columnState{}
	}
	t.columnStates[source] = state
}

// AbsentSince returns when a column was found to have left the source, or the zero time.
func (t Table) AbsentSince(source string) time.Time {
	state := t.columnStates[source]
	if !state.absent() {
		return time.Time{}
	}
	return time.UnixMicro(state.absentSince)
}

// noteWithheld remembers which of the excluded source columns the table lacks.
func (t *Table) noteWithheld(excluded []string) {
	for _, source := range excluded {
		state := t.columnStates[source]
		if !state.withheld && t.Index(source) < 0 {
			state.withheld = true
			t.setColumnState(source, state)
		}
	}
}

// Withheld reports whether the user excluded the source column before the table had it.
func (t Table) Withheld(source string) bool { return t.columnStates[source].withheld }

// presence is what a batch shows of one column.
type presence struct {
	// listed says that one of Arrival.Sightings has the column.
	listed bool
	// withoutPosition says that an event that has the column has no position.
	withoutPosition bool
	// firstInSchema is the lowest position of an event whose schema has the column.
	firstInSchema cdc.Position
	// last is the highest position of an event that has the column.
	last cdc.Position
}

// mayExistSince reports whether the source may have had the column at the given position or later.
func (p presence) mayExistSince(position cdc.Position) bool {
	return p.withoutPosition || p.last.Compare(position) >= 0
}

// add takes in a group of events that have the column.
func (p *presence) add(events ColumnSet) {
	p.listed = true
	if events.Position.None() {
		p.withoutPosition = true
	} else if events.Position.Compare(p.last) > 0 {
		p.last = events.Position
	}
	hasPositionedSchema := events.Complete && !events.First.None()
	earliest := p.firstInSchema.None() || events.First.Compare(p.firstInSchema) < 0
	if hasPositionedSchema && earliest {
		p.firstInSchema = events.First
	}
}

// columnPresence returns what the batch shows of each source column, and the highest position of an event
// with a schema. A column that was last present before that position is not in that schema.
func columnPresence(arrival Arrival) (columns map[string]presence, newestSchema cdc.Position) {
	columns = map[string]presence{}
	for _, events := range arrival.Sightings {
		hasPositionedSchema := events.Complete && !events.Position.None()
		if hasPositionedSchema && events.Position.Compare(newestSchema) > 0 {
			newestSchema = events.Position
		}
		for _, source := range events.Columns {
			column := columns[source]
			column.add(events)
			columns[source] = column
		}
	}
	for _, field := range arrival.Fields {
		if !columns[field.Name].listed {
			columns[field.Name] = presence{withoutPosition: true}
		}
	}
	return columns, newestSchema
}

// withoutDropped leaves out each dropped column that only events from before its drop have, so that
// old events do not add it back.
func (t Table) withoutDropped(fields []typing.Field, inBatch map[string]presence) []typing.Field {
	return slices.DeleteFunc(slices.Clone(fields), func(f typing.Field) bool {
		state := t.columnStates[f.Name]
		stillAbsent := state.absent() && !inBatch[f.Name].mayExistSince(state.absentAt)
		return stillAbsent && t.Index(f.Name) < 0
	})
}

// planDrops notes which columns have appeared at the source, left it or come back. It drops those
// that have been absent for the grace period.
func (p *Plan) planDrops(arrival Arrival, inBatch map[string]presence, newestSchema cdc.Position) {
	to := &p.To
	dropping := arrival.Dropping
	// One topic's schema says nothing of another's columns, and more shards may be on their way.
	mayDrop := dropping != nil && len(to.Topics) <= 1 && to.SourceColumn == ""
	for _, c := range to.Columns {
		if slices.Contains(to.Key, c.Source) || IsOwn(c.Source) {
			continue
		}
		state := to.columnStates[c.Source]
		batch := inBatch[c.Source]
		cameBack := state.absent() && batch.mayExistSince(state.absentAt)
		if cameBack {
			state = columnState{}
		}
		if state.presentAt.None() {
			state.presentAt = batch.last
		}
		schemaIsNewer := !state.presentAt.None() && newestSchema.Compare(state.presentAt) > 0
		gone := mayDrop && schemaIsNewer && !batch.mayExistSince(newestSchema)
		if gone && !state.absent() {
			state.absentAt = newestSchema
			state.absentSince = dropping.Now.UnixMicro()
		}
		to.setColumnState(c.Source, state)
		if !gone {
			continue
		}

		confirmed := newestSchema.Compare(state.absentAt) >= 0
		graceOver := dropping.Now.UnixMicro()-state.absentSince >= dropping.Grace.Microseconds()
		isPinned := c.Pinned || arrival.Layout.Uses(c.Source)
		// A drop waits for a plan that renames nothing.
		droppable := !isPinned && len(p.Rename) == 0 && p.From.Index(c.Source) >= 0
		if confirmed && graceOver && droppable {
			p.Drop = append(p.Drop, c)
		}
	}
	to.Columns = slices.DeleteFunc(to.Columns, func(c Column) bool { return slices.Contains(p.Drop, c) })
}
