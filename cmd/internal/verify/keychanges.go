package verify

import (
	"slices"

	"tailrace/cdc"
)

const (
	// keyChangeBytes bounds the memory for key changes. The values of further ones are unverifiable.
	keyChangeBytes = 16 << 20
	// maxHops bounds the search for a value through a key that changed again and again.
	maxHops = 256
	// maxOldRows bounds the old rows of one key change, which has several only if events lack positions.
	maxOldRows = 4
)

// keyChanges links the two halves of key changes. Debezium sends a delete of the old key and a create
// of the new one. If the create calls a value unchanged, that value is the old row's.
//
// Keys are checked in the order of their hashes, so a first pass over the entries finds the old rows.
type keyChanges struct {
	indexOf map[oldKeyDelete]int
	// oldRows has, for each key change, the rows that its old key may have had.
	oldRows [][][]cell
	// oldKeys has the old key of each key change.
	oldKeys []keyHash
	// inBatch has the indexes of the key changes among the records at hand, by the offset of the create half.
	inBatch map[int64]uint64
}

func newKeyChanges() *keyChanges {
	return &keyChanges{indexOf: map[oldKeyDelete]int{}, inBatch: map[int64]uint64{}}
}

// oldKeyDelete identifies the delete half of a key change.
type oldKeyDelete struct {
	key      keyHash
	position cdc.Position
}

func (k *keyChanges) any() bool { return len(k.oldRows) > 0 }

// add notes a create half, and returns the index of its key change. It reports false if there is no room.
func (k *keyChanges) add(old oldKeyDelete, offset int64, columns int) (uint64, bool) {
	index, known := k.indexOf[old]
	if !known {
		index = len(k.oldRows)
		bytesEach := 16*columns + 150
		if index*bytesEach > keyChangeBytes {
			return 0, false
		}
		k.indexOf[old] = index
		k.oldRows = append(k.oldRows, nil)
		k.oldKeys = append(k.oldKeys, old.key)
	}
	k.inBatch[offset] = uint64(index)
	return uint64(index), true
}

// noteOldRows takes a key's versions after an event, and keeps their values if that is the delete of a key change.
func (k *keyChanges) noteOldRows(event *entry, versions []version) {
	index, wanted := k.indexOf[oldKeyDelete{event.key, event.stamp.Position}]
	if !wanted || event.op == cdc.Upsert {
		return
	}
	for _, v := range versions {
		rows := k.oldRows[index]
		known := slices.ContainsFunc(rows, func(cells []cell) bool { return slices.Equal(cells, v.cells) })
		// One row more than the limit is kept, to show that there were too many.
		if v.deleted() && !known && len(rows) <= maxOldRows {
			k.oldRows[index] = append(rows, v.cells)
		}
	}
}
