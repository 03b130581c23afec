package verify

import (
	"cmp"
	"maps"
	"slices"

	"tailrace/cdc"
	"tailrace/internal/keystate"
)

const (
	// A table's plan holds this many keys at most, and this many values. The other keys wait for the next plan.
	defaultRepairsAtOnce = 100_000
	maxPlannedValues     = 2_000_000
)

// obstacle is why a repair leaves a key as it is, in the words of the report.
type obstacle string

const (
	noObstacle         obstacle = ""
	valueUnknown       obstacle = "the topic does not tell every value of the row; take a snapshot of it"
	eventsGone         obstacle = "the topic may have lost the row's events; take a snapshot, then prune the table"
	topicUnread        obstacle = "another topic feeds the table too; verify with all of its topics"
	rowOfTheUser       obstacle = "no event wrote the row, so it may be your own"
	openDeadLetter     obstacle = "the key has an open dead letter; replay or discard it, and repair again"
	dependsOnBadEvent  obstacle = "the row may depend on a bad event that has no dead letter"
	severalRows        obstacle = "the key has several rows; delete them, and repair again"
	severalOrigins     obstacle = "the key has a row in two topics or source tables"
	appendOnlyRow      obstacle = "a row of an append-only table is never changed; delete it, and repair again"
	mayHaveAnotherID   obstacle = "the table has extra rows, which may be these events as they were written under other options or epochs; delete those first"
	versionUndecided   obstacle = "the row depends on which events were applied; repair again once the group has committed them, or take a snapshot"
	groupCannotResume  obstacle = "run would stop on this table; put that right first"
	unknownEpoch       obstacle = "some rows have an epoch that TAILRACE_EPOCHS lacks; repair with the settings of run, or rebuild the table"
	revealsHiddenValue obstacle = "run has masked or excluded a column that these settings leave in clear; repair with the settings of run, or rebuild the table"
	conditionNeverHeld obstacle = "the row changed during each attempt, or a later delete of its key is remembered; repair again, or take a snapshot"
)

// repair is the right row of one key, with digests in place of values.
type repair struct {
	key   keyHash
	shard *shard
	// row has no Values yet.
	row cdc.Row
	// values has an entry for each column.
	values []wantedValue
}

// wantedValue says where to find a value: in an event of this key, or in its stored row.
type wantedValue struct {
	key    keyHash
	digest uint64
	stored bool
}

// repairPlan gathers what is to be done to one table. It does no I/O.
type repairPlan struct {
	adopted bool
	maxKeys int
	// wholeTable, if set, keeps every key from being repaired.
	wholeTable obstacle
	settings   settingsCheck
	// hasExtraEvents says that an append-only table has rows whose ids no event has now.
	hasExtraEvents bool
	// withOpenLetters are the keys that have an open dead letter.
	withOpenLetters map[keyHash]bool

	repairs []*repair
	// postponed counts the repairs for which there was no room.
	postponed int64
	left      map[obstacle]int64

	// justRepaired are the keys of the previous plan. awaited has, for each partition, the offset after their
	// last uncommitted event. The group may have met such an event with the wrong row, and skipped it as stale.
	justRepaired map[keyHash]bool
	awaited      map[*partition]int64
}

func newRepairPlan(options Options, settings settingsCheck, justRepaired map[keyHash]bool, resumeErr error) *repairPlan {
	p := &repairPlan{
		adopted:         options.Adopted,
		maxKeys:         cmp.Or(options.repairsAtOnce, defaultRepairsAtOnce),
		settings:        settings,
		withOpenLetters: map[keyHash]bool{},
		left:            map[obstacle]int64{},
		justRepaired:    justRepaired,
		awaited:         map[*partition]int64{},
	}
	if resumeErr != nil {
		p.wholeTable = groupCannotResume
	}
	return p
}

func (p *repairPlan) noteEvent(key keyHash, from *partition, offset int64, isOpenLetter bool) {
	if isOpenLetter {
		p.withOpenLetters[key] = true
	}
	if p.justRepaired[key] && offset >= from.commit {
		p.awaited[from] = offset + 1
	}
}

func (p *repairPlan) add(key keyResult) {
	switch {
	case key.obstacle != noObstacle:
		p.hasExtraEvents = p.hasExtraEvents || key.obstacle == appendOnlyRow && key.outcome == extra
		p.left[key.obstacle]++
	case key.repair == nil:
	case len(p.repairs) >= p.maxKeys || len(p.repairs)*len(key.repair.values) > maxPlannedValues:
		p.postponed++
	default:
		p.repairs = append(p.repairs, key.repair)
	}
}

// finish comes after the last key. It takes out the repairs that the settings of run may not ask for.
func (p *repairPlan) finish() {
	var allowed []*repair
	for _, r := range p.repairs {
		obstacle := p.settings.obstacleTo(r)
		if p.hasExtraEvents {
			obstacle = mayHaveAnotherID
		}
		if obstacle != noObstacle {
			p.left[obstacle]++
			continue
		}
		allowed = append(allowed, r)
	}
	p.repairs = allowed
}

// report is for a plan that will not be carried out.
func (p *repairPlan) report(written int64) *Repair {
	left := maps.Clone(p.left)
	if undone := int64(len(p.repairs)) + p.postponed; undone > 0 {
		left[conditionNeverHeld] = undone
	}
	report := &Repair{Written: written, Left: []Left{}}
	for _, reason := range slices.Sorted(maps.Keys(left)) {
		report.Left = append(report.Left, Left{Keys: left[reason], Reason: string(reason)})
	}
	return report
}

// noteRightVersions keeps the key's present versions if a repair would write one of them. A repair never
// runs ahead of the group, which may still need the row's values for a key change, and never goes behind the row.
func (k *keyChecker) noteRightVersions(when moment) {
	if k.repairs == nil {
		return
	}
	versions := k.expectations[0].versions
	wroteRow := func(v version) bool {
		return k.current.rowCount > 0 && v.state.Presence != keystate.Unseen && k.rowIsFrom(v.state.Stamp)
	}
	if when == afterCommit && !slices.ContainsFunc(versions, wroteRow) {
		return
	}
	k.current.rightVersions = slices.DeleteFunc(slices.Clone(versions), func(v version) bool { return v.awaitsReplay })
}

// noteMissingEvent keeps the first event that an append-only table must have for a key without a row.
func (k *keyChecker) noteMissingEvent(event *entry, need requirement) {
	isFirstRequired := event.kind == committedEvent && need != optional && len(k.current.rightVersions) == 0
	if k.repairs == nil || !isFirstRequired {
		return
	}
	state := keystate.State{Presence: keystate.Live, Stamp: event.stamp}
	k.current.rightVersions = []version{{state: state, commitTime: event.commitTime, flags: event.flags, cells: slices.Clone(event.cells)}}
}

// planRepair returns the current key's right row, or why it is not known. It returns neither for a key that needs no repair.
func (k *keyChecker) planRepair(o outcome) (*repair, obstacle) {
	switch o {
	case missing, extra, different:
	case duplicate:
		return nil, severalRows
	case overlapping:
		return nil, severalOrigins
	case incomplete:
		return nil, valueUnknown
	case unwritten:
		if k.repairs.adopted {
			return nil, noObstacle
		}
		return nil, rowOfTheUser
	default:
		return nil, noObstacle
	}

	switch {
	case k.repairs.wholeTable != noObstacle:
		return nil, k.repairs.wholeTable
	case k.hasUnreadTopic:
		return nil, topicUnread
	case k.table.Log && o != missing:
		return nil, appendOnlyRow
	case k.repairs.withOpenLetters[k.current.key]:
		return nil, openDeadLetter
	case len(k.expectations) > 1 || len(k.current.rightVersions) == 0:
		return nil, versionUndecided
	}

	// If the key may be in several versions, they must all ask for the same.
	var agreed *repair
	for _, v := range k.current.rightVersions {
		r, obstacle := k.repairTo(v)
		if obstacle != noObstacle {
			return nil, obstacle
		}
		if agreed != nil && !agreed.leavesSameRowAs(r) {
			return nil, versionUndecided
		}
		if agreed == nil {
			agreed = r
		}
	}
	if k.current.rowCount > 0 {
		agreed.row.Replaces = &cdc.Found{Stamp: k.row.stamp, Unwritten: k.row.has(flagUnwritten)}
	}
	return agreed, noObstacle
}

func (r *repair) leavesSameRowAs(other *repair) bool {
	if r.row.Op != other.row.Op {
		return false
	}
	return r.row.Op == cdc.Tombstone || r.row.Stamp == other.row.Stamp && slices.Equal(r.values, other.values)
}

// repairTo returns the repair that puts the current key into a version. Its Op is cdc.Tombstone if it removes the row.
func (k *keyChecker) repairTo(v version) (*repair, obstacle) {
	if v.state.Presence == keystate.Unseen {
		return k.repairWithoutEvents()
	}
	r := k.newRepair(cdc.Change{Op: cdc.Upsert, Stamp: v.state.Stamp, CommitTime: v.commitTime})
	keyColumns := k.table.KeyIndexes()
	switch {
	case v.flags&flagDropped != 0:
		return nil, dependsOnBadEvent
	case v.live():
	case k.table.SoftDelete:
		r.row.Op = cdc.Delete
	default:
		r.row.Op = cdc.Tombstone
	}
	for column, c := range v.cells {
		if r.row.Op == cdc.Tombstone && !slices.Contains(keyColumns, column) {
			continue
		}
		wanted, obstacle := k.locate(column, c, v)
		if obstacle != noObstacle {
			return nil, obstacle
		}
		r.values[column] = wanted
	}
	return r, noObstacle
}

func (k *keyChecker) newRepair(change cdc.Change) *repair {
	return &repair{key: k.current.key, shard: k.shard, row: cdc.Row{Change: change}, values: make([]wantedValue, len(k.columns))}
}

// repairWithoutEvents is for a row whose key has no committed event in the topic.
func (k *keyChecker) repairWithoutEvents() (*repair, obstacle) {
	if k.current.rowCount == 0 {
		return nil, versionUndecided
	}
	mayHaveExisted := k.row.has(flagUnwritten) || k.row.stamp.Partition == cdc.NoPartition || k.mayLackEvents()
	truncated := k.row.op == cdc.Upsert && k.beforeCommittedTruncate(&k.row)
	if mayHaveExisted && !truncated {
		return nil, eventsGone
	}

	// Every event beats this stamp, so the remembered delete stands in no event's way.
	change := cdc.Change{Op: cdc.Tombstone, Stamp: cdc.Stamp{Partition: cdc.NoPartition, Loose: true}}
	onlyMarked := mayHaveExisted && k.table.SoftDelete
	if onlyMarked && k.row.has(flagUnwritten) {
		return nil, rowOfTheUser
	}
	if onlyMarked {
		change = cdc.Change{Op: cdc.Delete, Stamp: k.row.stamp, CommitTime: k.row.commitTime}
	}
	r := k.newRepair(change)
	keyColumns := k.table.KeyIndexes()
	for column, c := range k.row.cells {
		if onlyMarked || slices.Contains(keyColumns, column) {
			r.values[column] = wantedValue{key: k.current.key, digest: c.digest, stored: true}
		}
	}
	return r, noObstacle
}

// mayLackEvents is lacksEvents, but also true after an accepted gap, which a recreated topic does not show.
func (k *keyChecker) mayLackEvents() bool {
	return k.lacksEvents || slices.ContainsFunc(k.table.Topics, func(topic string) bool { return k.table.TopicStarts[topic].GapAccepted })
}

// locate says which value a version has in a column, if the topic tells.
func (k *keyChecker) locate(column int, c cell, v version) (wantedValue, obstacle) {
	key := k.current.key
	isPlaceholder := c.placeholder
	for hops := 0; c.kind == fromOldRow && !k.table.Log && hops < maxHops; hops++ {
		oldRows := k.keyChanges.oldRows[c.digest]
		if len(oldRows) != 1 {
			return wantedValue{}, valueUnknown
		}
		key = k.keyChanges.oldKeys[c.digest]
		c = oldRows[0][column]
	}

	mayBeDroppedSince := v.state.Stamp.Position.Compare(k.columns[column].lastAbsent) < 0
	// Where no event ever sent a value, there is none. A placeholder, though, says that the source has one.
	neverHadValue := !isPlaceholder && k.columns[column].backfill == null
	seesWholeLife := !k.mayLackEvents() && !k.repairs.adopted && !k.rowHasValue(column)
	switch {
	case c.kind == dropped:
		return wantedValue{}, dependsOnBadEvent
	case c.kind == exact && c.digest == null:
		return wantedValue{}, noObstacle
	case c.kind == exact && !mayBeDroppedSince:
		return wantedValue{key: key, digest: c.digest}, noObstacle
	case c.kind == cleared && (neverHadValue || !v.live()):
		return wantedValue{}, noObstacle
	case c.kind == beforeFirstEvent && seesWholeLife && (neverHadValue || !v.live()):
		return wantedValue{}, noObstacle
	case c.kind == unchanged && k.table.Log:
		return wantedValue{}, noObstacle // the row's list of unchanged values names it
	}
	return wantedValue{}, valueUnknown
}

// rowHasValue reports whether the key's stored row has a value in the column, which may be from before its first event.
func (k *keyChecker) rowHasValue(column int) bool {
	return k.current.rowCount > 0 && k.row.cells[column].digest != null
}
