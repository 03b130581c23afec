// Package keystate is the rule of docs/ordering.md in Go: how an event changes a key's state. Writes run
// that rule in SQL. Key changes, replays and verify use this package to work out what a write does.
package keystate

import "tailrace/cdc"

// Presence says whether a key has a row.
type Presence uint8

const (
	// Unseen is a key that has had no event.
	Unseen Presence = iota
	// Live is a key whose latest event was an upsert.
	Live
	// Deleted is a key whose latest event was a delete or a tombstone.
	Deleted
)

// State is what a table knows of one key, apart from its values. The zero State is an unseen key.
type State struct {
	Presence Presence
	Stamp    cdc.Stamp
	// BeforeTruncate says that the key's latest event is from before the table's latest truncate.
	BeforeTruncate bool
}

// Event is what the rule needs to know of a change.
type Event struct {
	Op    cdc.Op
	Stamp cdc.Stamp
	// BeforeTruncate says that the event is from before the table's latest truncate.
	BeforeTruncate bool
}

// Effect says whether an event applies and, if so, what becomes of the values that it calls unchanged.
type Effect uint8

const (
	// Stale is an event that changes nothing.
	Stale Effect = iota
	// First is a key's first event, so there are no earlier values.
	First
	// KeepsValues is an event whose unchanged values are the key's earlier ones. That includes a delete.
	KeepsValues
	// ClearsValues is an upsert that starts a new row after a delete or a truncate. The earlier values are gone.
	ClearsValues
)

// After returns the key's state after the event.
func (s State) After(e Event) (State, Effect) {
	next := State{Presence: Deleted, Stamp: e.Stamp, BeforeTruncate: e.BeforeTruncate}
	if e.Op == cdc.Upsert {
		next.Presence = Live
	}
	if s.Presence == Unseen {
		return next, First
	}

	repeatsDelete := e.Op == cdc.Tombstone && s.Presence == Deleted
	if repeatsDelete || !e.Stamp.Beats(s.Stamp) {
		return s, Stale
	}

	// A key's position never falls, or an older event could win again.
	wonByOffset := e.Stamp.Position.Compare(s.Stamp.Position) < 0
	if wonByOffset {
		next.Stamp.Position = s.Stamp.Position
		next.Stamp.Loose = true
	}

	crossesTruncate := s.BeforeTruncate && !e.BeforeTruncate
	if e.Op == cdc.Upsert && (s.Presence == Deleted || crossesTruncate) {
		return next, ClearsValues
	}
	return next, KeepsValues
}
