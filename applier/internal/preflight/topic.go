package preflight

import (
	"maps"
	"slices"
	"time"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/events"
	"tailrace/internal/rowoffsets"
	"tailrace/schemaevo"
)

// topic is what Kafka and the table say of one topic. Its methods do no I/O.
type topic struct {
	name string
	// id is empty if the brokers have no topic ids.
	id         string
	partitions []partition
	// table has no ID if it is new.
	table schemaevo.Table
	// rows is nil unless the table's highest offsets were needed.
	rows rowoffsets.ByPartition
	// lacksTable says that the main table or its history table is still to be created.
	lacksTable bool
	compacted  bool
	// serial is that of the latest request for the table, and rebuild the number of its latest rebuild.
	serial, rebuild int64
}

// partition is what Kafka says of one partition.
type partition struct {
	number     int32
	start, end int64
	commit     Commit
	checkpoint events.Checkpoint
	// lostTail says that the broker no longer has the records just before the commit, and will give or
	// has given their offsets to others.
	lostTail bool
	// predatesRebuild says that the partition has yet to go back to its start for a rebuild.
	predatesRebuild bool
}

// Commit is the group's offset in a partition, which is negative if it has none, with its metadata.
type Commit struct {
	Offset   int64
	Metadata string
}

// commitKind says how far a commit can be trusted.
type commitKind uint8

const (
	noCommit commitKind = iota
	// ownCommit is Tailrace's, so the events before it were applied.
	ownCommit
	// foreignCommit was set by another program.
	foreignCommit
	// voidCommit counts in offsets that have since been reused, in a gap that was accepted, or is from before a rebuild.
	voidCommit
)

// noteRebuild forgets the checkpoints from before the table's latest rebuild. Another program's commit has no
// number, so it counts again once the rebuild has finished.
func (t *topic) noteRebuild(requests control.Requests) {
	t.serial = requests.Serial
	t.rebuild = requests.Rebuild.Number
	for i := range t.partitions {
		p := &t.partitions[i]
		isOwn := p.checkpoint.Format != 0
		if p.checkpoint.Rebuild < t.rebuild && (isOwn || requests.IsRebuilding()) {
			p.predatesRebuild = true
			p.checkpoint = events.Checkpoint{}
		}
	}
}

func (t *topic) stored() schemaevo.TopicStart { return t.table.TopicStarts[t.name] }

// feedsTable reports whether the table has taken events of a topic of this name.
func (t *topic) feedsTable() bool { return t.table.ID != "" && slices.Contains(t.table.Topics, t.name) }

func (t *topic) commitKind(p partition) commitKind {
	reusedIn := t.stored().Reused[p.number]
	isOwn := p.checkpoint.Format != 0
	switch {
	case p.predatesRebuild:
		return voidCommit
	case p.commit.Offset < 0:
		return noCommit
	case isOwn && p.checkpoint.Generation < reusedIn:
		return voidCommit
	case isOwn:
		return ownCommit
	case p.lostTail && reusedIn > 0:
		return voidCommit
	}
	return foreignCommit
}

// rowsCanTell reports whether the offsets in the table's rows are all this topic's. A row does not name its topic.
func (t *topic) rowsCanTell() bool {
	return t.feedsTable() && len(t.table.Topics) == 1 && t.stored().Generation == 0
}

func (t *topic) canCompareIDs() bool { return t.id != "" && t.stored().TopicID != "" }

// needsRows reports whether the verdict depends on the table's highest offsets, which cost a query.
func (t *topic) needsRows() bool {
	if !t.rowsCanTell() {
		return false
	}
	return slices.ContainsFunc(t.partitions, func(p partition) bool {
		trimmed := p.start > t.stored().Offsets[p.number]
		mayHaveHoles := t.compacted && p.end > p.start
		return t.commitKind(p) != ownCommit && (trimmed || mayHaveHoles || !t.canCompareIDs())
	})
}

// coveredTo returns the first offset whose event the table is not known to have.
func (t *topic) coveredTo(p partition) int64 {
	storedStart := t.stored().Offsets[p.number]
	kind := t.commitKind(p)
	switch {
	case kind == ownCommit:
		return max(p.commit.Offset, storedStart)
	case !t.feedsTable() && kind == foreignCommit:
		return p.commit.Offset
	case !t.feedsTable():
		return p.start
	}
	highest, found := t.rows[p.number]
	if !found {
		return storedStart
	}
	next := highest.Offset + 1
	if highest.IsDelete {
		next++ // its tombstone leaves no trace in the table
	}
	return max(next, storedStart)
}

// presumesTombstone reports whether the partition has no gap only if a deleted record was a tombstone.
func (t *topic) presumesTombstone(p partition) bool {
	highest := t.rows[p.number]
	dependsOnRows := t.commitKind(p) != ownCommit && p.start > t.stored().Offsets[p.number]
	return dependsOnRows && highest.IsDelete && p.start == highest.Offset+2
}

// gapsInOffsets returns the gaps that offsets and ids show. Those of compaction take a scan.
func (t *topic) gapsInOffsets() []gap {
	if t.canCompareIDs() && t.id != t.stored().TopicID {
		return []gap{{kind: recreated}}
	}
	if number, found := t.rowsBeyondEnd(); found {
		return []gap{{kind: rowsBeyondEnd, partition: number, from: t.rows[number].Offset}}
	}
	var gaps []gap
	for _, p := range t.partitions {
		covered := t.coveredTo(p)
		kind := t.commitKind(p)
		switch {
		case p.lostTail && kind != voidCommit:
			gaps = append(gaps, gap{kind: commitBeyondEnd, partition: p.number, from: p.commit.Offset})
		case p.start <= covered:
		case kind == ownCommit || !t.feedsTable():
			gaps = append(gaps, gap{kind: trimmedPastCommit, partition: p.number, from: covered, to: p.start})
		default:
			gaps = append(gaps, gap{kind: trimmedPastRows, partition: p.number, from: covered, to: p.start})
		}
	}
	return gaps
}

// rowsBeyondEnd finds a partition without a commit of Tailrace's that lacks an offset which a row has.
func (t *topic) rowsBeyondEnd() (number int32, found bool) {
	for _, number := range slices.Sorted(maps.Keys(t.rows)) {
		i := slices.IndexFunc(t.partitions, func(p partition) bool { return p.number == number })
		if i < 0 {
			return number, true
		}
		p := t.partitions[i]
		if t.commitKind(p) != ownCommit && t.rows[number].Offset >= p.end {
			return number, true
		}
	}
	return 0, false
}

// startAfter returns what the table metadata is to say of the topic once the gaps, if any, are accepted.
func (t *topic) startAfter(accepted []gap, now time.Time) schemaevo.TopicStart {
	start, isStored := t.table.TopicStarts[t.name]
	start.TopicID = t.id
	if isStored && len(accepted) == 0 {
		start.Offsets = t.raisedToRows(start.Offsets)
		return start
	}
	start.Offsets = nil
	for _, p := range t.partitions {
		if p.start > 0 {
			start.Offsets = withEntry(start.Offsets, p.number, p.start)
		}
	}
	if !t.feedsTable() {
		start.Since = now.UnixMilli()
		return start
	}
	if len(accepted) > 0 {
		start.Since = now.UnixMilli()
		start.GapAccepted = true
	} else {
		start.Offsets = t.raisedToRows(start.Offsets)
	}
	start.Reused = maps.Clone(start.Reused)
	for _, p := range t.partitions {
		if reusesOffsets(accepted, p) {
			start.Generation = t.stored().Generation + 1
			start.Reused = withEntry(start.Reused, p.number, start.Generation)
		}
	}
	return start
}

// raisedToRows returns the offsets, moved up to what the rows show as applied. A group that reads those
// records again commits lower offsets for a while, and Kafka may remove the records meanwhile without a gap.
func (t *topic) raisedToRows(offsets map[int32]int64) map[int32]int64 {
	// The start goes to the table that is created too, which does need the records.
	if t.lacksTable {
		return offsets
	}
	raised := maps.Clone(offsets)
	for _, p := range t.partitions {
		highest, found := t.rows[p.number]
		if !found || t.commitKind(p) == ownCommit {
			continue
		}
		applied := highest.Offset + 1
		if highest.IsDelete && t.compacted {
			applied = min(applied+1, p.end) // its tombstone will leave a hole
		}
		raised = withEntry(raised, p.number, max(applied, raised[p.number]))
	}
	return raised
}

func withEntry[V any](entries map[int32]V, partition int32, value V) map[int32]V {
	if entries == nil {
		entries = map[int32]V{}
	}
	entries[partition] = value
	return entries
}

// Resumption is where a partition goes on if that does not follow from a commit of Tailrace's.
type Resumption struct {
	Offset     int64
	Checkpoint events.Checkpoint
	// ReplacesCommit says that the group has an offset which must not be used.
	ReplacesCommit bool
	// LacksCommit says that the group has no offset.
	LacksCommit bool
}

// resumption returns nil for a partition that goes on from Tailrace's own commit.
func (t *topic) resumption(p partition, accepted []gap, generation int) *Resumption {
	kind := t.commitKind(p)
	checkpoint := p.checkpoint
	checkpoint.Generation = generation
	checkpoint.Rebuild = max(checkpoint.Rebuild, t.rebuild)
	unusable := kind == voidCommit || reusesOffsets(accepted, p) || p.commit.Offset < p.start
	switch {
	case kind == noCommit:
		return &Resumption{Offset: p.start, Checkpoint: checkpoint, LacksCommit: true}
	case unusable:
		checkpoint.ForgetDeletes()
		checkpoint.RecordTime = 0
		return &Resumption{Offset: p.start, Checkpoint: checkpoint, ReplacesCommit: true}
	case kind == foreignCommit:
		return &Resumption{Offset: p.commit.Offset, Checkpoint: checkpoint}
	}
	return nil
}
