package dlq

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailrace/internal/kafkaconn"
)

// State is how far an entry has been dealt with.
type State string

// The states. The first three are open: they wait for somebody.
const (
	Pending State = "pending"
	// Replaying entries wait for their partition's owner.
	Replaying State = "replaying"
	// NeedsSnapshot entries were stale, yet held a value that the mirror's row lacks.
	NeedsSnapshot State = "needs-snapshot"
	// Replayed entries were applied, or were stale.
	Replayed  State = "replayed"
	Discarded State = "discarded"
)

var (
	openStates = []State{Pending, Replaying, NeedsSnapshot}
	allStates  = append(slices.Clone(openStates), Replayed, Discarded)
)

// Entry is a dead-lettered event, however often it was written to the topic.
type Entry struct {
	// ID is "topic:partition:offset".
	ID        string `json:"id"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Table     string `json:"table"`
	// Reason and Error are those of the latest attempt.
	Reason Reason `json:"reason"`
	Error  string `json:"error"`
	State  State  `json:"state"`
	// Time is when the event was dead-lettered.
	Time time.Time `json:"time"`

	// TableID and Epoch are the dead letter's.
	TableID string `json:"-"`
	Epoch   uint32 `json:"-"`

	location letterLocation
	// failedAgain says that Reason and Error are a replay's, and not the dead letter's.
	failedAgain bool
}

// eventID is where an event lies in its source topic. Its text is an entry's ID.
type eventID struct {
	kafkaconn.TopicPartition
	offset int64
}

func newEventID(topic string, partition int32, offset int64) eventID {
	return eventID{kafkaconn.TopicPartition{Topic: topic, Partition: partition}, offset}
}

func (id eventID) String() string { return fmt.Sprintf("%s:%d:%d", id.Topic, id.Partition, id.offset) }

func comparePartitions(a, b kafkaconn.TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// Errors that are the caller's fault.
var (
	ErrBadRequest = errors.New("bad request")
	ErrNotFound   = errors.New("not found")
)

func parseID(id string) (eventID, error) {
	parts := strings.Split(id, ":")
	if len(parts) == 3 {
		partition, partitionErr := strconv.ParseUint(parts[1], 10, 31)
		offset, offsetErr := strconv.ParseUint(parts[2], 10, 63)
		if partitionErr == nil && offsetErr == nil {
			return newEventID(parts[0], int32(partition), int64(offset)), nil
		}
	}
	return eventID{}, fmt.Errorf("%w: %.100q is not an entry's id, which is topic:partition:offset", ErrBadRequest, id)
}

// Filter chooses the entries that meet all of its fields that are set.
type Filter struct {
	// IDs, unless nil, lists the entries to choose from.
	IDs    []string `json:"ids,omitzero"`
	Topic  string   `json:"topic,omitempty"`
	Table  string   `json:"table,omitempty"`
	Reason Reason   `json:"reason,omitempty"`
	// State is a state or "all". Each operation has its own default.
	State State `json:"state,omitempty"`
	// Since and Until bound Entry.Time; Until is exclusive.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Empty reports whether no field is set.
func (f Filter) Empty() bool { return reflect.ValueOf(f).IsZero() }

// matcher is a Filter that has been checked.
type matcher struct {
	Filter
	ids    map[eventID]bool
	states []State
}

// scope has the states of the entries that an operation takes.
type scope struct {
	// byDefault applies to a filter without a state, and byID to one that has IDs instead.
	byDefault, byID []State
	// allowed are those that a filter may ask for.
	allowed []State
}

var (
	listScope    = scope{byDefault: openStates, byID: allStates, allowed: allStates}
	replayScope  = scope{byDefault: []State{Pending}, byID: []State{Pending, NeedsSnapshot}, allowed: []State{Pending, NeedsSnapshot, Discarded}}
	discardScope = scope{byDefault: []State{Pending}, byID: openStates, allowed: openStates}
)

func (f Filter) compile(in scope) (matcher, error) {
	m := matcher{Filter: f, states: in.byDefault}
	switch {
	case f.State == "all":
		m.states = in.allowed
	case slices.Contains(in.allowed, f.State):
		m.states = []State{f.State}
	case f.State != "":
		return m, fmt.Errorf("%w: the state is %.40q; use one of %q, or all", ErrBadRequest, f.State, in.allowed)
	case f.IDs != nil:
		m.states = in.byID
	}
	if f.Reason != "" && !slices.Contains(Reasons(), f.Reason) {
		return m, fmt.Errorf("%w: the reason is %.40q; use one of %q", ErrBadRequest, f.Reason, Reasons())
	}
	if f.IDs != nil {
		m.ids = map[eventID]bool{}
	}
	for _, text := range f.IDs {
		id, err := parseID(text)
		if err != nil {
			return m, err
		}
		m.ids[id] = true
	}
	return m, nil
}

func (m *matcher) matches(id eventID, e *indexEntry) bool {
	deadLettered := time.UnixMilli(e.location.Time)
	inPeriod := !deadLettered.Before(m.Since) && (m.Until.IsZero() || deadLettered.Before(m.Until))
	reason, _ := e.latestFailure()
	return e.hasLetter && inPeriod && slices.Contains(m.states, e.state()) &&
		(m.ids == nil || m.ids[id]) &&
		(m.Topic == "" || m.Topic == id.Topic) &&
		(m.Table == "" || strings.EqualFold(m.Table, e.table)) &&
		(m.Reason == "" || m.Reason == reason)
}
