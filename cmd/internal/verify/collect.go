package verify

import (
	"slices"

	"tailrace/applier"
	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// maxMissingColumns bounds the columns that a table's fault names.
const maxMissingColumns = 20

// collector gathers one table's rows and events on disk as entries, and the facts that concern all keys.
type collector struct {
	tableFacts
	options    config.Table
	keyColumns []int
	// beforeRows is the table as it was described before its rows were read.
	beforeRows schemaevo.Table
	// shardIndexes has the index of each topic's shard.
	shardIndexes map[string]uint32
	// columnOf has the index of each source column that the table has.
	columnOf map[string]int
	entries  *sorter
	labels   *labels
	// diskErr is the first error of a temporary file.
	diskErr error
	// entry and buffer are reused for each row and event.
	entry  entry
	buffer []byte

	// reached has the highest position so far of each partition, by its index.
	reached map[int]cdc.Position
	// pastTombstones has the indexes of the partitions that have had an event other than a tombstone.
	pastTombstones map[int]bool
	// missingColumns are source columns that committed events have values for, and that the table lacks.
	missingColumns map[string]bool
	rowCount       int64
	snapshots      snapshotFacts
	// upsertsWithoutTable counts the committed upserts of a table that does not exist.
	upsertsWithoutTable int64
	// droppedWithoutKey counts the dropped events that belong to no known key, truncates among them.
	// An event is dropped if it is committed, is bad and has no dead letter.
	droppedWithoutKey int64
	// droppedTombstones are counted apart, since a tombstone normally only repeats a delete.
	droppedTombstones int64
	// keysWithDroppedEvents and keysHandedOver count the keys whose results say so.
	keysWithDroppedEvents, keysHandedOver int64
}

func newCollector(table schemaevo.Table, options config.Table, rules schemaevo.Rules, digester *digester, sortBytes int) (*collector, error) {
	entryFile, err := newScratch()
	if err != nil {
		return nil, err
	}
	labelFile, err := newScratch()
	if err != nil {
		entryFile.close()
		return nil, err
	}
	c := &collector{
		tableFacts:     tableFacts{table: table, digester: digester, keyChanges: newKeyChanges()},
		beforeRows:     table,
		shardIndexes:   map[string]uint32{},
		options:        options,
		keyColumns:     table.KeyIndexes(),
		columnOf:       map[string]int{},
		entries:        &sorter{scratch: entryFile, width: entryWidth(len(table.Columns)), budget: sortBytes},
		labels:         newLabels(labelFile),
		reached:        map[int]cdc.Position{},
		pastTombstones: map[int]bool{},
		missingColumns: map[string]bool{},
	}
	for i, column := range table.Columns {
		source := column.Source
		c.columnOf[source] = i
		describesEvent := table.Log && (source == schemaevo.EventID || source == schemaevo.EventOp || source == schemaevo.EventUnchanged)
		isCompared := describesEvent || source == table.SourceColumn || options.Keeps(source)
		// A backfill that no longer fits its column is in no row.
		backfill, _ := rules.Backfill(table, i, cdc.Position{})
		c.columns = append(c.columns, columnFacts{compared: isCompared, backfill: c.digester.value(backfill), mirrorColumn: i})
	}
	return c, nil
}

func (c *collector) close() {
	c.entries.close()
	c.labels.close()
}

func (c *collector) addRow(row destinations.StoredRow) error {
	if c.isPruneRecord(row) {
		return nil
	}
	e := c.withCells(entry{kind: storedRow, stamp: row.Stamp, commitTime: row.CommitTime}, row.Values)
	e.shard = c.shardOfRow(row.Values)
	if row.Deleted {
		e.op = cdc.Delete
	}
	if row.WrittenAt.IsZero() {
		e.flags = flagUnwritten
	}
	key := make([]typing.Value, len(c.keyColumns))
	for i, column := range c.keyColumns {
		key[i] = row.Values[column]
	}
	c.rowCount++
	c.store(e, key)
	return c.diskErr
}

// addEvent leaves any error in diskErr.
func (c *collector) addEvent(partitionIndex int, event applier.Translation) {
	c.noteSnapshots(event)
	p := c.partitions[partitionIndex]
	shard := c.shardOfTopic(p.Topic)
	need := c.deadLetters.requirementOf(p, event.Stamp.Offset)
	kind := uncommittedEvent
	if event.Stamp.Offset < p.commit {
		kind = committedEvent
	}
	mustShow := kind == committedEvent && need != optional

	if c.repairs != nil && event.Key != nil {
		c.repairs.noteEvent(c.digester.key(event.Key), p, event.Stamp.Offset, c.deadLetters.isOpen(p, event.Stamp.Offset))
	}

	isTombstone := event.Op == cdc.Tombstone
	isDropped := event.Bad && mustShow && need == required
	if !event.Bad && event.Stamp.Position.Compare(c.reached[partitionIndex]) > 0 {
		c.reached[partitionIndex] = event.Stamp.Position
	}

	// A tombstone without a key is ignored only before its partition's first row. Later, it may be for any row.
	mayBeForAnyRow := event.Reason == dlq.NoKey && c.pastTombstones[partitionIndex]
	switch {
	case isDropped && isTombstone && !mayBeForAnyRow:
		c.droppedTombstones++
	case isDropped && event.Key == nil:
		c.droppedWithoutKey++
	case event.Truncate:
		c.shards[shard].truncates.add(cdc.Truncate{Stamp: event.Stamp, CommitTime: event.CommitTime}, mustShow && !event.Bad)
	case event.Bad && !mustShow:
		return
	case c.table.ID == "" && mustShow && event.Op == cdc.Upsert:
		c.upsertsWithoutTable++
	}
	if event.Key == nil {
		return
	}

	e := c.withCells(entry{kind: kind, partitionIndex: uint32(partitionIndex), stamp: event.Stamp, commitTime: event.CommitTime, op: event.Op}, event.Values)
	e.shard = shard
	e.reached = c.reached[partitionIndex]
	if e.stamp.Position.Compare(e.reached) > 0 {
		e.reached = e.stamp.Position
	}
	e.sourceTable = c.digester.text(event.SourceTable)
	if event.Created {
		e.flags |= flagCreates
	}
	if !isTombstone {
		c.pastTombstones[partitionIndex] = true
	}
	c.markPlaceholders(e, event)
	switch {
	case isDropped && !isTombstone:
		c.markDropped(e, event)
	case event.Bad || isTombstone && c.mayHaveIgnoredTombstone(partitionIndex):
		e.flags |= flagOptional
		c.markTimingDependentCells(e, event)
	default:
		c.markTimingDependentCells(e, event)
	}
	c.noteAbsentColumns(event)
	if mustShow {
		c.noteMissingColumns(event)
	}
	c.store(e, event.Key)
}

// mayHaveIgnoredTombstone reports whether the service may have ignored the partition's next tombstone.
// It ignores one that comes before its table exists, or that follows its delete.
func (c *collector) mayHaveIgnoredTombstone(partitionIndex int) bool {
	mayPrecedeTable := !c.pastTombstones[partitionIndex]
	mayFollowLostDelete := c.table.Log && c.partitions[partitionIndex].lostRecords()
	return mayPrecedeTable || mayFollowLostDelete
}

func (c *collector) markPlaceholders(e *entry, event applier.Translation) {
	for _, source := range event.Placeholders {
		if column, exists := c.columnOf[source]; exists {
			e.cells[column].placeholder = true
		}
	}
	if c.lacksColumnFor(event) {
		e.flags |= flagLacksColumn
	}
}

// lacksColumnFor reports whether the table lacks a column, still in the source, for which the event has a placeholder.
func (c *collector) lacksColumnFor(event applier.Translation) bool {
	return slices.ContainsFunc(event.Placeholders, func(source string) bool {
		_, exists := c.columnOf[source]
		return !exists && c.table.AbsentSince(source).IsZero()
	})
}

// markDropped marks an event that is bad and has no dead letter. It was either skipped or stored
// inexactly, so its row is wrong until later events have replaced each of its values.
func (c *collector) markDropped(e *entry, event applier.Translation) {
	e.flags |= flagDropped
	if event.Reason == dlq.PositionReset {
		// It came after the partition's earlier events, whatever its own position says.
		e.stamp.Position = e.reached
	}
	for i := range e.cells {
		e.cells[i].kind = dropped
		if e.cells[i].placeholder && !event.Created {
			e.cells[i].kind = unchanged
		}
	}
	for i, column := range c.keyColumns {
		e.cells[column] = cell{kind: exact, digest: c.digester.value(event.Key[i])}
	}
}

// markTimingDependentCells marks the values that depend on when the service wrote the event.
func (c *collector) markTimingDependentCells(e *entry, event applier.Translation) {
	for i := range e.cells {
		value := &e.cells[i]
		switch {
		case event.Bad:
			// The event may have fitted the table as it was then.
			value.kind = likely
		case c.table.Log:
			c.markAppendOnlyCell(i, value, event)
		case event.Carries && event.OldKey != nil && value.kind == unchanged:
			old := oldKeyDelete{key: c.digester.key(event.OldKey), position: event.Stamp.Position}
			index, hasRoom := c.keyChanges.add(old, event.Stamp.Offset, len(e.cells))
			value.kind = likely
			if hasRoom {
				value.kind = fromOldRow
				value.digest = index
			}
		}
	}
}

// noteAbsentColumns notes the table's columns that the event lacks, if that can have had them dropped.
func (c *collector) noteAbsentColumns(event applier.Translation) {
	dropsColumns := c.options.DropColumnsAfter > 0 && !c.table.Log && !c.hasShards()
	if !dropsColumns {
		return
	}
	for _, column := range event.Absent {
		facts := &c.columns[column]
		if event.Stamp.Position.Compare(facts.lastAbsent) > 0 {
			facts.lastAbsent = event.Stamp.Position
		}
	}
}

// noteMissingColumns notes the event's columns that the table lacks, unless they left the source since.
func (c *collector) noteMissingColumns(event applier.Translation) {
	for _, source := range event.Homeless {
		if len(c.missingColumns) < maxMissingColumns && c.table.AbsentSince(source).IsZero() {
			c.missingColumns[source] = true
		}
	}
}

// withCells gives e a cell for each value. Nil values are all NULL. The result is valid until the next call.
func (c *collector) withCells(e entry, values []typing.Value) *entry {
	e.cells = c.entry.cells[:0]
	for i := range c.table.Columns {
		switch {
		case values == nil:
			e.cells = append(e.cells, cell{kind: exact, digest: null})
		case values[i].IsUnchanged():
			e.cells = append(e.cells, cell{kind: unchanged})
		default:
			e.cells = append(e.cells, cell{kind: exact, digest: c.digester.value(values[i])})
		}
	}
	c.entry = e
	return &c.entry
}

// store writes the entry and its key's text to the temporary files.
func (c *collector) store(e *entry, key []typing.Value) {
	if c.diskErr != nil {
		return
	}
	e.key = c.digester.key(key)
	c.buffer = c.appendKeyText(c.buffer[:0], key)
	e.label, c.diskErr = c.labels.add(c.buffer)
	if c.diskErr != nil {
		return
	}
	c.buffer = e.encode(c.buffer[:0])
	c.diskErr = c.entries.add(c.buffer)
}

// appendKeyText spells a key for the report.
func (c *collector) appendKeyText(text []byte, key []typing.Value) []byte {
	for i, value := range key {
		if i > 0 {
			text = append(text, ' ')
		}
		index := c.keyColumns[i]
		column := c.table.Columns[index]
		text = append(text, column.Name...)
		text = append(text, '=')
		// A masked column is hidden too, since rows from before the mask hold its plain values.
		hidden := !c.columns[index].compared || c.options.Masks(column.Source)
		if hidden {
			text = append(text, "(hidden)"...)
		} else {
			text = value.AppendJSON(text)
		}
	}
	return text
}
