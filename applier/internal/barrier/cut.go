package barrier

import (
	"cmp"
	"slices"
)

// cut is a barrier as a time. Cuts have one order, so instances never wait for each other in a circle,
// even if they have chosen different ones.
type cut struct {
	milli int64
	// newPartition divides the records of that very millisecond. Those of lower partitions come before
	// the cut, since a key that moves to a new partition comes from one of them.
	newPartition int32
}

func (c cut) compare(other cut) int {
	return cmp.Or(cmp.Compare(c.milli, other.milli), cmp.Compare(c.newPartition, other.newPartition))
}

// firstMilliAfter is the earliest timestamp of the partition that comes after the cut.
func (c cut) firstMilliAfter(partition int32) int64 {
	if partition < c.newPartition {
		return c.milli + 1
	}
	return c.milli
}

// keyedRecord is a record's key, with where and when it was produced.
type keyedRecord struct {
	keyHash   uint64
	partition int32
	milli     int64
}

// hasMovedKey reports whether some key is in two partitions.
func hasMovedKey(keyedRecords []keyedRecord) bool {
	partitions := map[uint64]int32{}
	for _, s := range keyedRecords {
		partition, seen := partitions[s.keyHash]
		if seen && partition != s.partition {
			return true
		}
		partitions[s.keyHash] = s.partition
	}
	return false
}

// cutsBetweenMoves returns the fewest cuts that divide each key's records in one partition from its
// later ones in another. Records of one millisecond have no known order, and are not divided.
func cutsBetweenMoves(keyedRecords []keyedRecord) (cuts []cut) {
	slices.SortFunc(keyedRecords, func(a, b keyedRecord) int { return cmp.Compare(a.milli, b.milli) })
	const several = -1
	partitionSinceCut := map[uint64]int32{}
	isElsewhere := func(s keyedRecord) bool {
		partition, seen := partitionSinceCut[s.keyHash]
		return seen && partition != s.partition
	}
	for len(keyedRecords) > 0 {
		milli := keyedRecords[0].milli
		count := 1
		for count < len(keyedRecords) && keyedRecords[count].milli == milli {
			count++
		}
		simultaneous := keyedRecords[:count]
		keyedRecords = keyedRecords[count:]

		if slices.ContainsFunc(simultaneous, isElsewhere) {
			cuts = append(cuts, cut{milli: milli})
			clear(partitionSinceCut)
		}
		for _, s := range simultaneous {
			if isElsewhere(s) {
				partitionSinceCut[s.keyHash] = several
			} else {
				partitionSinceCut[s.keyHash] = s.partition
			}
		}
	}
	return cuts
}
