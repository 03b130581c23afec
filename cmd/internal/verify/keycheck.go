package verify

import (
	"slices"

	"tailrace/cdc"
	"tailrace/internal/keystate"
	"tailrace/schemaevo"
)

// tableFacts is what the check of any key needs to know of its table.
type tableFacts struct {
	table       schemaevo.Table
	partitions  partitions
	deadLetters *deadLetters
	digester    *digester
	// keyChanges is shared by a mirror and its history.
	keyChanges *keyChanges
	shards     []*shard
	columns    []columnFacts
	// hasUnreadTopic says that a topic which is not read here feeds the table too.
	hasUnreadTopic bool
	// lacksEvents says that some of the table's events cannot be read: they are in such a topic, or are lost.
	lacksEvents bool
	// repairs is nil unless the table is to be repaired.
	repairs *repairPlan
}

type columnFacts struct {
	// compared is false for a column that the user's options leave out.
	compared bool
	// backfill is the digest of the value that existing rows got when the column was added.
	backfill uint64
	// lastAbsent is the last position at which the source lacked the column, if it may then have been dropped.
	lastAbsent cdc.Position
	// mirrorColumn is the column's index in the old rows of key changes, or noColumn.
	mirrorColumn int
}

// keyResult is the outcome of one key.
type keyResult struct {
	outcome outcome
	// label finds the key's text among the labels.
	label int64
	// columns are those that differ, or that lack their values.
	columns       []string
	needsSnapshot bool
	// dropped says that an event which is bad and has no dead letter can have left the row wrong.
	dropped bool
	// handedOver says that the key's events have several origins.
	handedOver bool
	// repair and obstacle are set only if the table is to be repaired. A wrong key then has one of them.
	repair   *repair
	obstacle obstacle
}

// keyChecker takes a table's entries in sorted order, and reports on each key. It does no I/O.
//
// For each key it gets the stored row, and then the events in the source's order.
type keyChecker struct {
	*tableFacts
	report func(keyResult)
	// shard is the current key's, and expectations has one for each of its possible truncates.
	shard        *shard
	expectations []expectation
	// row is the current key's stored row. It is valid only if current.rowCount is above 0.
	row     entry
	current keyProgress
}

// keyProgress is what is known so far of the key being checked.
type keyProgress struct {
	// started is false before the table's first entry.
	started bool
	key     keyHash
	// lastKind, lastPartition and lastLabel are those of the key's previous entry.
	lastKind      entryKind
	lastPartition uint32
	lastLabel     int64

	rowCount int
	best     match
	// rowMayBeFromUnreadEvent says that the row's event may be one that verify cannot read, and that
	// no committed event had to replace the row.
	rowMayBeFromUnreadEvent bool
	needsSnapshot           bool
	origins                 keyOrigins
	// rightVersions are those that a repair may write: the ones at the commit, or at the row's own event if that is later.
	rightVersions []version

	// rowRequired says that an append-only table must have a row for the key.
	rowRequired bool
	// settledPartitions have had a required event of an append-only table's key. Their later ones are repeats.
	settledPartitions []uint32
}

func newKeyChecker(facts *tableFacts, report func(keyResult)) *keyChecker {
	return &keyChecker{tableFacts: facts, report: report}
}

// enterShard keeps the memory of the previous shard's expectations.
func (k *keyChecker) enterShard(s *shard) {
	k.shard = s
	count := len(s.possibleTruncates)
	k.expectations = slices.Grow(k.expectations[:0], count)[:count]
	for i, truncate := range s.possibleTruncates {
		x := &k.expectations[i]
		x.truncate = truncate
		x.truncates = &s.truncates
		x.facts = k.tableFacts
	}
}

// add takes the next entry. After the last one, call finishKey.
func (k *keyChecker) add(e *entry) {
	if !k.current.started || e.key != k.current.key {
		k.finishKey()
		k.enterShard(k.shards[e.shard])
		k.startKey(e.key)
	}
	if e.kind == storedRow {
		k.addRow(e)
	} else {
		k.addEvent(e)
	}
	k.current.lastKind = e.kind
	k.current.lastPartition = e.partitionIndex
	k.current.lastLabel = e.label
}

func (k *keyChecker) startKey(key keyHash) {
	k.current = keyProgress{
		started: true, key: key,
		settledPartitions: k.current.settledPartitions[:0],
		origins:           keyOrigins{origins: k.current.origins.origins[:0]},
	}
	for i := range k.expectations {
		k.expectations[i].reset()
	}
}

func (k *keyChecker) addRow(row *entry) {
	// The caller reuses the entry's cells.
	cells := append(k.row.cells[:0], row.cells...)
	k.row = *row
	k.row.cells = cells
	k.current.rowCount++

	neverInKafka := row.has(flagUnwritten) || row.stamp.Partition == cdc.NoPartition
	eventMayBeUnread := neverInKafka || k.hasUnreadTopic || k.shard.partitions.mayHaveLost(row.stamp)
	survivedTruncate := row.op == cdc.Upsert && k.beforeCommittedTruncate(row)
	k.current.rowMayBeFromUnreadEvent = eventMayBeUnread && !survivedTruncate
}

func (k *keyChecker) beforeCommittedTruncate(e *entry) bool {
	return isBefore(k.shard.possibleTruncates[0], e)
}

func (k *keyChecker) addEvent(event *entry) {
	need := k.deadLetters.requirementOf(k.partitions[event.partitionIndex], event.stamp.Offset)
	if event.has(flagOptional) {
		need = optional
	}
	if k.current.rowCount > 0 && k.rowIsFrom(event.stamp) {
		k.current.rowMayBeFromUnreadEvent = false
	}
	if k.table.Log {
		k.addAppendOnlyEvent(event, need)
		return
	}

	k.current.origins.add(k.partitions[event.partitionIndex].Topic, event)
	if need == needsSnapshot {
		k.current.needsSnapshot = true
	}
	if event.kind == committedEvent {
		k.addCommittedEvent(event, need)
	} else {
		k.addUncommittedEvent(event, need)
	}
}

// addCommittedEvent compares nothing yet, because the row must hold all of the committed events.
func (k *keyChecker) addCommittedEvent(event *entry, need requirement) {
	if k.current.rowMayBeFromUnreadEvent {
		replacesRow := !k.beforeCommittedTruncate(event) && mustReplace(event, need, &k.row)
		k.current.rowMayBeFromUnreadEvent = !replacesRow
	}
	if k.current.lastKind == uncommittedEvent {
		// The key moved to this partition from one whose commit is behind. The row must hold this event too.
		k.current.best = match{}
		k.allowPassedVersions()
	}
	k.apply(event, need)
}

// addUncommittedEvent compares before and after the event, because the row may have been read at either point.
func (k *keyChecker) addUncommittedEvent(event *entry, need requirement) {
	switch {
	case k.current.lastKind != uncommittedEvent:
		k.compareVersions(atCommit)
		for i := range k.expectations {
			k.expectations[i].passed = k.expectations[i].passed[:0]
		}
	case event.partitionIndex != k.current.lastPartition:
		k.allowPassedVersions()
	}
	for i := range k.expectations {
		k.expectations[i].rememberVersions()
	}
	k.apply(event, need)
	k.compareVersions(afterCommit)
}

// allowPassedVersions is for a change of partition. Partitions advance separately, so the previous
// one may have been written only in part.
func (k *keyChecker) allowPassedVersions() {
	for i := range k.expectations {
		x := &k.expectations[i]
		x.versions = append(x.versions, x.passed...)
	}
}

func (k *keyChecker) apply(event *entry, need requirement) {
	for i := range k.expectations {
		x := &k.expectations[i]
		x.apply(event, need)
		k.keyChanges.noteOldRows(event, x.versions)
	}
}

// addAppendOnlyEvent is for a table whose key is the event's id. It keeps the first event that is
// written with an id, so the row may match any event that can have been first.
func (k *keyChecker) addAppendOnlyEvent(event *entry, need requirement) {
	if event.kind == committedEvent && need != optional {
		k.current.rowRequired = true
	}
	if slices.Contains(k.current.settledPartitions, event.partitionIndex) {
		return
	}
	if need == required {
		k.current.settledPartitions = append(k.current.settledPartitions, event.partitionIndex)
	}
	if k.current.rowCount == 0 {
		k.current.best.dropped = k.current.best.dropped || event.has(flagDropped)
		k.noteMissingEvent(event, need)
		return
	}
	when := atCommit
	if event.kind == uncommittedEvent {
		when = afterCommit
	}
	k.keepIfBest(version{state: keystate.State{Presence: keystate.Live, Stamp: event.stamp}, flags: event.flags, cells: event.cells}, when)
}

// finishKey reports on the current key, unless it rightly has no row.
func (k *keyChecker) finishKey() {
	current := &k.current
	if !current.started {
		return
	}
	if k.table.Log && current.rowCount == 0 && !current.rowRequired {
		return
	}
	// After an uncommitted event, the versions have been compared already.
	if !k.table.Log && current.lastKind != uncommittedEvent {
		k.compareVersions(atCommit)
	}
	rightlyAbsent := current.rowCount == 0 && current.best.quality == correct && current.best.when == atCommit
	if rightlyAbsent && current.origins.sharing != heldByTwo {
		return
	}

	result := keyResult{outcome: k.outcome(), label: current.lastLabel, needsSnapshot: current.needsSnapshot}
	result.handedOver = current.origins.sharing == handedOver
	switch result.outcome {
	case different:
		result.columns = current.best.columns
		result.dropped = current.best.dropped
	case missing, extra:
		result.dropped = current.best.dropped
	case incomplete:
		result.columns = current.best.columns
		result.needsSnapshot = true
	}
	if k.repairs != nil {
		result.repair, result.obstacle = k.planRepair(result.outcome)
	}
	if k.repairs != nil && current.rowCount > 0 {
		k.repairs.settings.noteRow(k.shard, &k.row, result.outcome)
	}
	k.report(result)
}

func (k *keyChecker) outcome() outcome {
	current := &k.current
	switch {
	case current.rowCount > 1:
		return duplicate
	case current.origins.sharing == heldByTwo:
		return overlapping
	case current.best.quality == lacksValues:
		return incomplete
	case current.best.quality == correct && current.best.when == afterCommit:
		return movedOn
	case current.best.quality == correct:
		return matching
	case current.best.quality == unverifiable:
		return unverifiableValues
	case current.rowMayBeFromUnreadEvent && k.row.has(flagUnwritten):
		return unwritten
	case current.rowMayBeFromUnreadEvent:
		return unverifiableRows
	case current.rowCount == 0:
		return missing
	case !current.best.expectsRow:
		return extra
	}
	return different
}
