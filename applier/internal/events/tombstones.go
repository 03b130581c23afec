package events

import (
	"slices"

	"tailrace/cdc"
	"tailrace/internal/decode"
	"tailrace/typing"
)

// A tombstone normally comes right after its delete. The rest is room for topics that several
// producers write to.
const maxRecentDeletes = 8

// unknownKey stands for a hash that there is no key to make from.
const unknownKey = 0

// recentDeletes has hashes of the keys that a partition deleted last, so that their tombstones can be
// ignored. The table cannot decide that: a stale delete leaves a live row, and so must its tombstone.
// It is part of the Checkpoint. Both lists have an entry for each delete, the oldest first.
type recentDeletes struct {
	// Keys are hashes of the decoded keys.
	Keys []uint64 `json:"deleted,omitempty"`
	// RecordKeys are hashes of the records' key bytes, which pair a tombstone however its key would be read.
	// A commit may lack them.
	RecordKeys []uint64 `json:"deleted_bytes,omitempty"`
}

// cloneDeletes also makes the lists equally long.
func (d *recentDeletes) cloneDeletes() recentDeletes {
	recordKeys := make([]uint64, len(d.Keys))
	copy(recordKeys, d.RecordKeys)
	return recentDeletes{Keys: slices.Clone(d.Keys), RecordKeys: recordKeys}
}

// ForgetDeletes leaves no delete for a tombstone to be paired with.
func (d *recentDeletes) ForgetDeletes() { *d = recentDeletes{} }

// hasRecordKeyOf reports whether e is a tombstone without a position, with the key bytes of a delete that could be read.
func (d *recentDeletes) hasRecordKeyOf(e *Event) bool {
	if e.Op == cdc.Delete {
		return false
	}
	at := d.findRecordKey(e)
	return at >= 0 && d.Keys[at] != unknownKey
}

func (d *recentDeletes) findRecordKey(e *Event) int {
	if len(e.Record.Key) == 0 {
		return -1
	}
	return slices.Index(d.RecordKeys, hashBytes(e.Record.Key))
}

// isRepeatedBy reports whether the event is a tombstone that follows its delete.
func (d *recentDeletes) isRepeatedBy(e *Event) bool {
	if e.Removal != decode.NullValue || e.Op == cdc.Delete {
		return false
	}
	if e.IsBad() { // if its delete was bad too, one dead letter is enough
		return d.findRecordKey(e) >= 0
	}
	return d.hasRecordKeyOf(e) || slices.Contains(d.Keys, hashKey(e.Key.Values))
}

// observeKey takes the partition's next event, which may be bad.
func (d *recentDeletes) observeKey(e *Event, recordKeys *keyHasher) {
	isDelete := e.Removal == decode.DeleteEvent || e.Op == cdc.Delete
	mayEndDelete := e.Removal == decode.NoRemoval && !e.Truncate && len(d.Keys) > 0
	if !isDelete && !mayEndDelete {
		return
	}
	var key, recordKey uint64
	if e.Key.Values != nil {
		key = hashKey(e.Key.Values)
	}
	if len(e.Record.Key) > 0 {
		recordKey = recordKeys.hash(e.Record.Key)
	}
	d.forget(key, recordKey)
	if !isDelete {
		return
	}
	if len(d.Keys) >= maxRecentDeletes {
		d.remove(0)
	}
	d.Keys = append(d.Keys, key)
	d.RecordKeys = append(d.RecordKeys, recordKey)
}

func (d *recentDeletes) forget(key, recordKey uint64) {
	for i := len(d.Keys) - 1; i >= 0; i-- {
		sameKey := key != unknownKey && d.Keys[i] == key
		sameBytes := recordKey != unknownKey && d.RecordKeys[i] == recordKey
		if sameKey || sameBytes {
			d.remove(i)
		}
	}
}

func (d *recentDeletes) remove(i int) {
	d.Keys = slices.Delete(d.Keys, i, i+1)
	d.RecordKeys = slices.Delete(d.RecordKeys, i, i+1)
}

// hashKey gives 1 and "1" one hash, since a tombstone of plain text has no row to say which it is.
// The hashes are stored, so they must never change.
func hashKey(key []typing.Value) uint64 {
	b := make([]byte, 0, 64)
	for _, v := range key {
		switch v.Kind() {
		case typing.Int, typing.Bool, typing.String:
			b = append(v.AppendText(b), 0)
		default:
			b = v.AppendKey(b)
		}
	}
	return hashBytes(b)
}
