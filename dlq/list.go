package dlq

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (e *indexEntry) export(id eventID) Entry {
	reason, cause := e.latestFailure()
	return Entry{
		ID: id.String(), Topic: id.Topic, Partition: id.Partition, Offset: id.offset, Table: e.table,
		Reason: reason, Error: cause, State: e.state(), Time: time.UnixMilli(e.location.Time).UTC(),
		TableID: e.tableID, Epoch: e.epoch, location: e.location, failedAgain: e.failedAgain(),
	}
}

// List returns up to limit entries in order of topic, partition and offset, by default the open
// ones. after is empty or an earlier page's next, which is empty on the last page.
func (s *Store) List(ctx context.Context, filter Filter, after string, limit int) (entries []Entry, next string, err error) {
	m, err := filter.compile(listScope)
	if err != nil {
		return nil, "", err
	}
	var last eventID
	if after != "" {
		last, err = parseID(after)
		if err != nil {
			return nil, "", err
		}
	}
	if err := s.Sync(ctx); err != nil {
		return nil, "", err
	}
	entries, next = s.page(m, last, limit)
	return entries, next, nil
}

func (s *Store) page(m matcher, last eventID, limit int) (entries []Entry, next string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries = []Entry{}
	for id, e := range s.index.after(last) {
		if !m.matches(id, e) {
			continue
		}
		if len(entries) == limit {
			return entries, entries[limit-1].ID
		}
		entries = append(entries, e.export(id))
	}
	return entries, ""
}

// Count returns how many entries a list with this filter has, without asking Kafka.
func (s *Store) Count(filter Filter) (total int, err error) {
	m, err := filter.compile(listScope)
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, e := range s.index.all() {
		if m.matches(id, e) {
			total++
		}
	}
	return total, nil
}

// Get returns an entry in any state, and its event, which is nil if Kafka no longer holds it.
func (s *Store) Get(ctx context.Context, id string) (Entry, *kgo.Record, error) {
	entries, _, err := s.List(ctx, Filter{IDs: []string{id}}, "", 1)
	if err != nil {
		return Entry{}, nil, err
	}
	if len(entries) == 0 {
		return Entry{}, nil, fmt.Errorf("%w: no dead letter has the id %.300q", ErrNotFound, id)
	}
	letters, err := s.readLetters(ctx, entries)
	if err != nil {
		return Entry{}, nil, err
	}
	entry := entries[0]
	letter := letters[0]
	// The index may have kept only the start of the error.
	if entry.Error == shortened(letter.cause) {
		entry.Error = letter.cause
	}
	original, err := s.original(ctx, letter)
	return entry, original, err
}

// Open counts a table's entries that wait for somebody.
type Open struct{ Pending, NeedSnapshot int }

// Open counts by table, without asking Kafka. known is false unless the latest Sync succeeded.
func (s *Store) Open() (tables map[string]Open, known bool) {
	return s.countOpen(func(_ eventID, e *indexEntry) string { return e.table })
}

// OpenByTopic is like Open. It is for a table that may have been moved, whose entries keep its earlier name.
func (s *Store) OpenByTopic() (topics map[string]Open, known bool) {
	return s.countOpen(func(id eventID, _ *indexEntry) string { return id.Topic })
}

func (s *Store) countOpen(groupOf func(eventID, *indexEntry) string) (counts map[string]Open, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts = map[string]Open{}
	for id, e := range s.index.all() {
		group := groupOf(id, e)
		open := counts[group]
		switch e.state() {
		case Pending, Replaying:
			open.Pending++
		case NeedsSnapshot:
			open.NeedSnapshot++
		}
		counts[group] = open
	}
	return counts, s.synced
}

// Unapplied reports whether the given record was dead-lettered and has not been replayed since.
func (s *Store) Unapplied(record *kgo.Record) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.index.find(newEventID(record.Topic, record.Partition, record.Offset))
	return e != nil && e.hasLetter && e.state() != Replayed
}
