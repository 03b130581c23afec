package dlq

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"unique"

	"tailrace/internal/kafkaconn"
)

const (
	// Most errors repeat, and are kept once. After this many bytes of distinct ones, they are cut short.
	errorBytesKept  = 8 << 20
	shortErrorBytes = 120
	jobsKept        = 1000
	// pointerBytes stands for the size of an original that was too large to copy.
	pointerBytes = 8 << 20
)

// index is what the two topics say of each entry, without the payloads. It does no I/O, and ends
// the same in whatever order the topics are interleaved.
type index struct {
	// entries has those of each source partition, in order of offset.
	entries map[kafkaconn.TopicPartition][]*indexEntry
	// errorTexts has one copy of each distinct error, and errorBytes their total size.
	errorTexts map[string]string
	errorBytes int
	jobs       map[string]*jobProgress
	// jobOrder has the jobs' ids, the oldest first.
	jobOrder []string
}

// indexEntry is an Entry in little memory.
type indexEntry struct {
	// offset is the event's, in its source partition.
	offset int64
	// hasLetter is false while only the entry's state has been read.
	hasLetter bool
	// bytes is the size of the event's key and value.
	bytes          int32
	location       letterLocation
	table, tableID string
	epoch          uint32
	reason         Reason
	cause          string
	// stored is the latest state in the state topic, or nil. It may be that of an earlier dead letter.
	stored *entryState
}

type jobProgress struct {
	// matched is negative until the job's own record has been read.
	matched int
	// claims has the outcomes of each settled claim, by the id of its first entry.
	claims map[string]Outcomes
}

func newIndex() *index {
	return &index{
		entries:    map[kafkaconn.TopicPartition][]*indexEntry{},
		errorTexts: map[string]string{},
		jobs:       map[string]*jobProgress{},
	}
}

// hasState reports whether a state was stored for the entry's present dead letter.
func (e *indexEntry) hasState() bool { return e.stored != nil && e.stored.Letter == e.location }

func (e *indexEntry) failedAgain() bool { return e.hasState() && e.stored.Error != "" }

func (e *indexEntry) state() State {
	if e.hasState() {
		return e.stored.State
	}
	return Pending
}

func (e *indexEntry) latestFailure() (Reason, string) {
	if e.failedAgain() {
		return cmp.Or(e.stored.Reason, e.reason), e.stored.Error
	}
	return e.reason, e.cause
}

func (x *index) search(id eventID) (at int, found bool) {
	return slices.BinarySearchFunc(x.entries[id.TopicPartition], id.offset, func(e *indexEntry, offset int64) int {
		return cmp.Compare(e.offset, offset)
	})
}

// find returns nil for an event that has no entry.
func (x *index) find(id eventID) *indexEntry {
	at, found := x.search(id)
	if !found {
		return nil
	}
	return x.entries[id.TopicPartition][at]
}

func (x *index) findOrAdd(id eventID) *indexEntry {
	at, found := x.search(id)
	if !found {
		x.entries[id.TopicPartition] = slices.Insert(x.entries[id.TopicPartition], at, &indexEntry{offset: id.offset})
	}
	return x.entries[id.TopicPartition][at]
}

// internError returns the index's own copy of an error, or its start if there is no room for more.
func (x *index) internError(text string) string {
	if kept, found := x.errorTexts[text]; found {
		return kept
	}
	if x.errorBytes >= errorBytesKept {
		return shortened(text)
	}
	x.errorTexts[text] = text
	x.errorBytes += len(text)
	return text
}

func shortened(text string) string {
	if len(text) <= shortErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:shortErrorBytes], "") + "…"
}

// intern lets equal strings share their memory.
func intern[T ~string](text T) T { return unique.Make(text).Value() }

// addLetter makes l the entry's dead letter, unless it has a later one.
func (x *index) addLetter(l storedLetter) {
	e := x.findOrAdd(newEventID(l.original.Topic, l.original.Partition, l.original.Offset))
	if e.hasLetter && !l.location.replaces(e.location) {
		return
	}
	e.hasLetter = true
	e.location = l.location
	e.table = intern(l.table)
	e.tableID = intern(l.tableID)
	e.epoch = l.epoch
	e.reason = intern(l.reason)
	e.cause = x.internError(l.cause)
	e.bytes = int32(len(l.original.Key) + len(l.original.Value))
	if l.pointer {
		e.bytes = pointerBytes
	}
}

func (x *index) addStateRecord(r stateRecord) {
	switch {
	case r.Entry != nil:
		x.addEntryState(r.Entry)
	case r.Job != nil:
		x.findOrAddJob(r.Job.ID).matched = r.Job.Matched
	case r.Claim != nil:
		x.findOrAddJob(r.Claim.Job).claims[r.Claim.FirstEntry] = r.Claim.Outcomes
	}
}

func (x *index) addEntryState(s *entryState) {
	id, err := parseID(s.ID)
	if err != nil {
		return
	}
	x.findOrAdd(id).stored = &entryState{
		Letter: s.Letter, State: intern(s.State), Job: intern(s.Job), Reason: intern(s.Reason), Error: x.internError(s.Error),
	}
}

func (x *index) findOrAddJob(id string) *jobProgress {
	if job, found := x.jobs[id]; found {
		return job
	}
	job := &jobProgress{matched: -1, claims: map[string]Outcomes{}}
	x.jobs[id] = job
	x.jobOrder = append(x.jobOrder, id)
	if len(x.jobOrder) > jobsKept {
		delete(x.jobs, x.jobOrder[0])
		x.jobOrder = x.jobOrder[1:]
	}
	return job
}

// forgetBefore drops the entries whose dead letters lay before the start of a partition of the dead-letter topic.
func (x *index) forgetBefore(partition int32, start int64) {
	for source, entries := range x.entries {
		x.entries[source] = slices.DeleteFunc(entries, func(e *indexEntry) bool {
			return e.hasLetter && e.location.Partition == partition && e.location.Offset < start
		})
	}
}

// after yields the entries that follow the given one, in order of topic, partition and offset.
// The zero eventID precedes all.
func (x *index) after(last eventID) iter.Seq2[eventID, *indexEntry] {
	return func(yield func(eventID, *indexEntry) bool) {
		for _, source := range slices.SortedFunc(maps.Keys(x.entries), comparePartitions) {
			order := comparePartitions(source, last.TopicPartition)
			if order < 0 {
				continue
			}
			for _, e := range x.entries[source] {
				followsLast := order > 0 || e.offset > last.offset
				if !e.hasLetter || !followsLast {
					continue
				}
				if !yield(eventID{source, e.offset}, e) {
					return
				}
			}
		}
	}
}

func (x *index) all() iter.Seq2[eventID, *indexEntry] { return x.after(eventID{}) }
