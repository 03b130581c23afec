package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"tailrace/schemaevo"
)

// result checks every key, once all rows and events have been added. It names up to sample keys of each kind.
func (c *collector) result(ctx context.Context, sample int, progress *progress) (*Table, error) {
	c.possibleTruncates = c.truncates.possible(c.table.Floor, c.partitions)
	c.lacksEvents = c.hasUnreadTopic || slices.ContainsFunc(c.partitions, (*partition).lostRecords)

	steps := c.entries.count()
	if c.keyChanges.any() {
		steps *= 2
	}
	progress.begin(c.table.Name, "comparing", steps)
	if c.keyChanges.any() {
		// This pass only finds the old rows of the key changes.
		if err := c.checkKeys(ctx, progress, func(keyResult) {}); err != nil {
			return nil, err
		}
	}

	table := &Table{Name: c.table.Name, Rows: c.rowCount, Findings: []Finding{}}
	err := c.checkKeys(ctx, progress, func(key keyResult) { c.countKey(table, key, sample) })
	if err := cmp.Or(err, c.diskErr); err != nil {
		return nil, err
	}
	var expiredDeadLetters int
	table.DeadLetters, expiredDeadLetters = c.deadLetters.count(c.partitions)
	c.addFaults(table, expiredDeadLetters)
	c.addNotes(table)
	return table, nil
}

func (c *collector) checkKeys(ctx context.Context, progress *progress, report func(keyResult)) error {
	checker := newKeyChecker(&c.tableFacts, report)
	var e entry
	err := c.entries.each(ctx, func(encoded []byte) {
		e.decode(encoded)
		checker.add(&e)
		progress.advance(1)
	})
	checker.finishKey()
	return err
}

func (c *collector) countKey(table *Table, key keyResult, sample int) {
	count := table.counter(key.outcome)
	*count++
	kind, isFinding := findingKinds[key.outcome]
	if !isFinding || *count > int64(sample) || c.diskErr != nil {
		return
	}
	finding := Finding{Kind: kind, Columns: key.columns, NeedsSnapshot: key.needsSnapshot}
	finding.Key, c.diskErr = c.labels.get(key.label)
	table.Findings = append(table.Findings, finding)
}

func (c *collector) addFaults(table *Table, expiredDeadLetters int) {
	if c.upsertsWithoutTable > 0 {
		table.addFault("the table does not exist or is not Tailrace's, though %d of its events are committed: %s",
			c.upsertsWithoutTable, schemaevo.RebuildAdvice)
	}
	if len(c.missingColumns) > 0 {
		table.addFault("committed events have values for columns that the table lacks, such as %q: exclude them, or %s",
			slices.Sorted(maps.Keys(c.missingColumns)), schemaevo.RebuildAdvice)
	}
	if expiredDeadLetters > 0 && !c.table.Log {
		table.addFault("%d dead letter(s) say that a row lacks values, and their events are no longer in the topic: "+
			"take a snapshot, then discard them", expiredDeadLetters)
	}
}

func (c *collector) addNotes(table *Table) {
	if c.badWithoutDeadLetter > 0 {
		table.addNote("%d committed event(s) do not fit the table and have no dead letter, so they are not expected: "+
			"their dead letters have expired, or the table or the settings have changed", c.badWithoutDeadLetter)
	}
	table.Notes = append(table.Notes, c.partitions.notes()...)
	if c.hasUnreadTopic {
		table.addNote("not all of the table's topics %q could be read, so rows without events cannot be verified", c.table.Topics)
	}
}
