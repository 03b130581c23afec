package dlq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// listPosition is an entry's place in a list that has the newest first.
type listPosition struct {
	// millis is when the event was dead-lettered.
	millis int64
	id     eventID
}

func (p listPosition) String() string { return fmt.Sprintf("%d:%s", p.millis, p.id) }

func parseListPosition(text string) (listPosition, error) {
	millisText, idText, _ := strings.Cut(text, ":")
	millis, millisErr := strconv.ParseInt(millisText, 10, 64)
	id, idErr := parseID(idText)
	if millisErr != nil || idErr != nil {
		return listPosition{}, fmt.Errorf("%w: %.100q is not the next of a page that has the newest first", ErrBadRequest, text)
	}
	return listPosition{millis: millis, id: id}, nil
}

func compareNewestFirst(a, b listPosition) int {
	if a.millis != b.millis {
		return cmp.Compare(b.millis, a.millis)
	}
	return cmp.Or(comparePartitions(a.id.TopicPartition, b.id.TopicPartition), cmp.Compare(b.id.offset, a.id.offset))
}

// ListNewest is like List, but returns the entries that were dead-lettered last first.
func (s *Store) ListNewest(ctx context.Context, filter Filter, after string, limit int) (entries []Entry, next string, err error) {
	m, err := filter.compile(listScope)
	if err != nil {
		return nil, "", err
	}
	var last *listPosition
	if after != "" {
		position, err := parseListPosition(after)
		if err != nil {
			return nil, "", err
		}
		last = &position
	}
	if err := s.Sync(ctx); err != nil {
		return nil, "", err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	positions := s.index.newest(m, last, limit+1)
	if len(positions) > limit {
		positions = positions[:limit]
		next = positions[limit-1].String()
	}
	entries = make([]Entry, len(positions))
	for i, p := range positions {
		entries[i] = s.index.find(p.id).export(p.id)
	}
	return entries, next, nil
}

// newest returns the first positions that follow last, which may be nil. However many entries match,
// it holds no more than twice the limit.
func (x *index) newest(m matcher, last *listPosition, limit int) (positions []listPosition) {
	keepFirst := func() {
		slices.SortFunc(positions, compareNewestFirst)
		positions = positions[:min(len(positions), limit)]
	}
	for id, e := range x.all() {
		position := listPosition{millis: e.location.Time, id: id}
		followsLast := last == nil || compareNewestFirst(*last, position) < 0
		if followsLast && m.matches(id, e) {
			positions = append(positions, position)
		}
		if len(positions) == 2*limit {
			keepFirst()
		}
	}
	keepFirst()
	return positions
}
