package events

import (
	"hash/fnv"
	"slices"

	"tailrace/cdc"
	"tailrace/typing"
)

// A tombstone normally comes right after its delete. The rest is room for topics that several
// producers write to.
const maxRecentDeletes = 8

// recentDeletes has hashes of the keys that a partition deleted last, so that their tombstones can be
// ignored. The table cannot decide that: a stale delete leaves a live row, and so must its tombstone.
type recentDeletes []uint64

// observe takes the partition's next event, and reports whether it is a tombstone that follows its delete.
func (d *recentDeletes) observe(e *Event) (repeatsDelete bool) {
	if e.Op != cdc.Delete && len(*d) == 0 {
		return false
	}
	key := hashKey(e.Key.Values)
	switch e.Op {
	case cdc.Tombstone:
		return slices.Contains(*d, key)
	case cdc.Delete:
		d.remember(key)
	default:
		d.forget(key)
	}
	return false
}

func (d *recentDeletes) forget(key uint64) {
	*d = slices.DeleteFunc(*d, func(k uint64) bool { return k == key })
}

func (d *recentDeletes) remember(key uint64) {
	d.forget(key)
	if len(*d) >= maxRecentDeletes {
		*d = slices.Delete(*d, 0, 1)
	}
	*d = append(*d, key)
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
	hash := fnv.New64a()
	_, _ = hash.Write(b)
	return hash.Sum64()
}
