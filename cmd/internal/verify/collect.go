package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"tailrace/applier"
	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// ledger gathers one table's rows and events on disk, to be judged key by key.
type ledger struct {
	standard
	options config.Table
	digests *digester
	sorter  *sorter
	labels  *labels
	key     []int
	// err is the first failure to spill.
	err    error
	entry  entry
	buffer []byte

	// floor is the latest committed truncate, and truncates are those that may have been applied since.
	floor     *cdc.Truncate
	truncates []cdc.Truncate
	homeless  map[string]bool
	// opened has the streams that have had more than tombstones.
	opened map[int]bool
	// tableless counts committed rows for a table that does not exist, and unlettered the committed
	// events that are bad and have no dead letter.
	rows, tableless, unlettered int64
}

func newLedger(table schemaevo.Table, options config.Table, rules schemaevo.Rules, budget int) (*ledger, error) {
	entries, err := newScratch()
	if err != nil {
		return nil, err
	}
	names, err := newScratch()
	if err != nil {
		entries.close()
		return nil, err
	}
	l := &ledger{
		standard: standard{table: table, leftAt: make([]cdc.Position, len(table.Columns))},
		options:  options, digests: newDigester(), key: table.KeyIndexes(), homeless: map[string]bool{}, opened: map[int]bool{},
		sorter: &sorter{scratch: entries, width: entryWidth(len(table.Columns)), budget: budget}, labels: newLabels(names),
	}
	for i, c := range table.Columns {
		own := table.Log && (c.Source == schemaevo.EventID || c.Source == schemaevo.EventOp || c.Source == schemaevo.EventUnchanged)
		backfill, _ := rules.Backfill(table, i, cdc.Position{}) // one that no longer fits is in no row
		l.compared, l.backfills = append(l.compared, own || options.Keeps(c.Source)), append(l.backfills, l.digests.value(backfill))
	}
	return l, nil
}

func (l *ledger) close() {
	l.sorter.close()
	l.labels.close()
}

func (l *ledger) addRow(row destinations.StoredRow) error {
	e := l.begin(entry{phase: stored, stamp: row.Stamp, commitTime: row.CommitTime}, row.Values)
	if row.Deleted {
		e.op = cdc.Delete
	}
	if row.WrittenAt.IsZero() {
		e.flags = unstamped
	}
	key := make([]typing.Value, len(l.key))
	for i, at := range l.key {
		key[i] = row.Values[at]
	}
	l.rows++
	l.spill(key)
	return l.err
}

func (l *ledger) addEvent(index int, t applier.Translation) {
	s := l.streams[index]
	d, when := l.letters.duty(s.partitionID, t.Stamp.Offset), ahead
	if t.Stamp.Offset < s.commit {
		when = committed
	}
	certain := when == committed && d != perhaps
	switch {
	case t.Truncate:
		l.addTruncate(cdc.Truncate{Stamp: t.Stamp, CommitTime: t.CommitTime}, certain && !t.Bad)
		return
	case t.Bad && !certain:
		return
	case t.Bad && d == due:
		l.unlettered++
	case l.table.ID == "" && certain && t.Op == cdc.Upsert:
		l.tableless++
	}
	if t.Key == nil {
		return
	}
	e := l.begin(entry{phase: when, stream: uint32(index), stamp: t.Stamp, commitTime: t.CommitTime, op: t.Op}, t.Values)
	// A tombstone was ignored if its delete has since left the log, or if the table did not exist yet.
	l.opened[index] = l.opened[index] || t.Op != cdc.Tombstone
	if t.Bad || t.Op == cdc.Tombstone && (l.table.Log && s.cut() || !l.opened[index]) {
		e.flags = optional
	}
	l.soften(e, t)
	for _, at := range t.Absent {
		if l.options.DropColumnsAfter > 0 && !l.table.Log && t.Stamp.Position.Compare(l.leftAt[at]) > 0 {
			l.leftAt[at] = t.Stamp.Position
		}
	}
	for _, source := range t.Homeless {
		if certain && len(l.homeless) < 20 && l.table.AbsentSince(source).IsZero() {
			l.homeless[source] = true
		}
	}
	l.spill(t.Key)
}

// soften marks the values that depend on when the event was written.
func (l *ledger) soften(e *entry, t applier.Translation) {
	for i := range e.cells {
		switch c := &e.cells[i]; {
		case t.Bad: // it may have fitted the table as that was then
			c.kind = doubtful
		case l.table.Log:
			if listsUnchanged := l.table.Columns[i].Source == schemaevo.EventUnchanged; listsUnchanged && (t.Carries || t.Partial) || t.Carries && c.digest == null {
				c.kind = doubtful
			}
		case t.Carries && t.OldKey != nil && c.kind == unchanged:
			*c = l.moves.add(departure{l.digests.key(t.OldKey), t.Stamp.Position}, len(e.cells))
		}
	}
}

func (l *ledger) addTruncate(truncate cdc.Truncate, certain bool) {
	if raised, err := l.floor.Latest(truncate); certain && err == nil {
		l.floor = raised
	} else {
		l.truncates = append(l.truncates, truncate)
	}
}

// settleFloors takes the floor that the table's record had before it was read. It believes the record
// only as far as the log bears it out, or cannot.
func (l *ledger) settleFloors(earlier *cdc.Truncate) {
	recorded := l.table.Floor
	for _, floor := range []*cdc.Truncate{earlier, recorded} {
		if floor != nil && (floor.Stamp.Partition == cdc.NoPartition || l.streams.mayHaveLost(floor.Stamp)) {
			l.addTruncate(*floor, floor == earlier && !slices.ContainsFunc(l.truncates, func(t cdc.Truncate) bool { return t.Stamp == floor.Stamp }))
		}
	}
	l.floors = []*cdc.Truncate{l.floor}
	for _, truncate := range l.truncates {
		raised, err := l.floor.Latest(truncate)
		if reached, _ := recorded.Latest(truncate); err == nil && raised != l.floor && recorded != nil && reached == recorded {
			l.floors = append(l.floors, raised)
		}
	}
}

func (l *ledger) begin(e entry, values []typing.Value) *entry {
	e.cells = l.entry.cells[:0]
	for i := range l.table.Columns {
		var c cell
		if values != nil && values[i].IsUnchanged() {
			c.kind = unchanged
		} else if values != nil {
			c = cell{exact, l.digests.value(values[i])}
		}
		e.cells = append(e.cells, c)
	}
	l.entry = e
	return &l.entry
}

func (l *ledger) spill(key []typing.Value) {
	if l.err != nil {
		return
	}
	l.entry.key, l.buffer = l.digests.key(key), l.appendLabel(l.buffer[:0], key)
	if l.entry.label, l.err = l.labels.add(l.buffer); l.err == nil {
		l.buffer = l.entry.encode(l.buffer[:0])
		l.err = l.sorter.add(l.buffer)
	}
}

// appendLabel hides a masked column even so, since rows from before the mask hold its plain values.
func (l *ledger) appendLabel(b []byte, key []typing.Value) []byte {
	for i, v := range key {
		if i > 0 {
			b = append(b, ' ')
		}
		c := l.table.Columns[l.key[i]]
		if b = append(append(b, c.Name...), '='); !l.compared[l.key[i]] || l.options.Masks(c.Source) {
			b = append(b, "(hidden)"...)
		} else {
			b = v.AppendJSON(b)
		}
	}
	return b
}

func (l *ledger) each(ctx context.Context, report func(outcome, int64, Finding), step func()) error {
	j := newJudge(&l.standard, report)
	var e entry
	err := l.sorter.each(ctx, func(record []byte) {
		e.decode(record)
		j.take(&e)
		step()
	})
	j.finish()
	return err
}

// conclude judges every key.
func (l *ledger) conclude(ctx context.Context, sample int, step func()) (*Table, error) {
	result := &Table{Name: l.table.Name, Rows: l.rows, Findings: []Finding{}}
	l.cut = l.foreign || slices.ContainsFunc(l.streams, (*stream).cut)
	if len(l.moves.sources) > 0 { // a first pass finds the old rows
		if err := l.each(ctx, func(outcome, int64, Finding) {}, step); err != nil {
			return nil, err
		}
	}
	err := l.each(ctx, func(o outcome, label int64, f Finding) {
		count := result.counter(o)
		if *count++; o >= unwritten && *count <= int64(sample) && l.err == nil {
			f.Key, l.err = l.labels.get(label)
			f.Kind = findingKinds[o]
			result.Findings = append(result.Findings, f)
		}
	}, step)
	if err == nil {
		err = l.err
	}
	if l.tableless > 0 {
		result.Faults = append(result.Faults, fmt.Sprintf("the table does not exist or is not Tailrace's, though %d of its events are committed: %s", l.tableless, schemaevo.RebuildAdvice))
	}
	if len(l.homeless) > 0 {
		result.Faults = append(result.Faults, fmt.Sprintf("committed events have values for columns that the table lacks, such as %q: exclude them, or %s",
			slices.Sorted(maps.Keys(l.homeless)), schemaevo.RebuildAdvice))
	}
	if l.unlettered > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("%d committed event(s) do not fit the table and have no dead letter, so they are not expected: "+
			"their letters have expired, or the table or the settings have changed", l.unlettered))
	}
	return result, err
}
