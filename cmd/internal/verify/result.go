package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"tailrace/internal/remedy"
)

// result checks every key, once all rows and events have been added. It names up to sample keys of each kind.
func (c *collector) result(ctx context.Context, sample int, progress *progress) (*Table, error) {
	c.finishShards()
	c.lacksEvents = c.hasUnreadTopic || slices.ContainsFunc(c.partitions, (*partition).lostRecords)

	seeksOldRows := c.keyChanges.any() && !c.table.Log
	steps := c.entries.count()
	if seeksOldRows {
		steps *= 2
	}
	progress.begin(c.table.Name, "comparing", steps)
	if seeksOldRows {
		// This pass only finds the old rows of the key changes.
		if err := c.checkKeys(ctx, progress, func(keyResult) {}); err != nil {
			return nil, err
		}
	}

	if c.repairs != nil && c.droppedWithoutKey > 0 {
		c.repairs.wholeTable = dependsOnBadEvent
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
	return table, c.checkSnapshots(ctx, table)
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
	if key.dropped {
		c.keysWithDroppedEvents++
	}
	if key.handedOver {
		c.keysHandedOver++
	}
	if c.repairs != nil {
		c.repairs.add(key)
	}
	count := table.counter(key.outcome)
	*count++
	kind, isFinding := findingKinds[key.outcome]
	if !isFinding || *count > int64(sample) || c.diskErr != nil {
		return
	}
	finding := Finding{Kind: kind, Columns: key.columns, NeedsSnapshot: key.needsSnapshot, BadEvent: key.dropped}
	finding.Key, c.diskErr = c.labels.get(key.label)
	table.Findings = append(table.Findings, finding)
}

func (c *collector) addFaults(table *Table, expiredDeadLetters int) {
	if c.upsertsWithoutTable > 0 {
		table.addFault("the table does not exist or is not Tailrace's, though %d of its events are committed: %s",
			c.upsertsWithoutTable, remedy.Rebuild)
	}
	if len(c.missingColumns) > 0 {
		table.addFault("committed events have values for columns that the table lacks, such as %q: exclude them, or %s",
			slices.Sorted(maps.Keys(c.missingColumns)), remedy.Rebuild)
	}
	const droppedCauses = "An earlier release may have stored or skipped them, their dead letters may have expired, " +
		"or the table or the settings may have changed"
	if c.keysWithDroppedEvents > 0 {
		remedy := "Make the events fit, by a wider column or a new epoch, and take a snapshot of these rows or rebuild the table"
		if c.table.Log {
			remedy = "Make the events fit, by a wider column or a new epoch, and rebuild the table"
		}
		table.addFault("%d row(s) depend on committed events that do not fit the table and have no dead letter. %s. %s",
			c.keysWithDroppedEvents, droppedCauses, remedy)
	}
	if c.droppedWithoutKey > 0 {
		table.addFault("%d committed event(s) do not fit the table, have no dead letter and name no key of it, so any row may be wrong. %s. "+
			"Rebuild the table, which dead-letters them", c.droppedWithoutKey, droppedCauses)
	}
	if table.Overlapping > 0 {
		table.addFault("%d key(s) have a row in two topics or source tables at once, and the table can hold only one: "+
			"give each its own table, or a source_column or key that tells them apart, and rebuild", table.Overlapping)
	}
	if expiredDeadLetters > 0 && !c.table.Log {
		table.addFault("%d dead letter(s) say that a row lacks values, and their events are no longer in the topic: "+
			"take a snapshot, then discard them", expiredDeadLetters)
	}
}

func (c *collector) addNotes(table *Table) {
	if table.Incomplete > 0 {
		table.addNote("%d row(s) lack a value that Debezium sent only as unchanged, and that is not NULL at the source: "+
			"take a snapshot of them", table.Incomplete)
	}
	if c.keysHandedOver > 0 {
		table.addNote("%d key(s) come from several topics or source tables, one after the other: "+
			"unless the rows moved or a source table was renamed, give each its own table", c.keysHandedOver)
	}
	if c.droppedTombstones > 0 {
		table.addNote("%d committed tombstone(s) do not fit the table and have no dead letter, so their deletes are not expected", c.droppedTombstones)
	}
	table.Notes = append(table.Notes, c.partitions.notes()...)
	table.Notes = append(table.Notes, acceptedGapNotes(c.table)...)
	if c.hasUnreadTopic {
		table.addNote("not all of the table's topics %q could be read, so rows without events cannot be verified", c.table.Topics)
	}
}
