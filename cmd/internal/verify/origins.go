package verify

import (
	"slices"

	"tailrace/cdc"
)

// maxOrigins bounds the origins that are followed for one key.
const maxOrigins = 16

// sharing says whether a key's events come from several origins, which are topics or source tables.
// Higher is worse.
type sharing uint8

const (
	_ sharing = iota // the key has one origin
	// handedOver is a key that had several origins, though not provably at once. The row may have moved
	// between source tables, or its source table may have been renamed.
	handedOver
	// heldByTwo is a key that had a row in two origins at once. The mirror has room for only one.
	heldByTwo
)

// origin is what one topic or source table has done with a key.
type origin struct {
	topic       string
	sourceTable uint64
	highest     cdc.Position
	hasRow      bool
}

// keyOrigins follows the origins of one key's events.
type keyOrigins struct {
	origins []origin
	sharing sharing
}

func (k *keyOrigins) add(topic string, event *entry) {
	if event.op == cdc.Tombstone {
		return // it names no source table
	}
	own := k.find(topic, event.sourceTable)
	if own == nil {
		return
	}
	position := event.stamp.Position
	isRepeat := !position.None() && position.Compare(own.highest) <= 0
	if isRepeat {
		return
	}
	own.highest = position
	own.hasRow = event.op == cdc.Upsert

	for i := range k.origins {
		other := &k.origins[i]
		if other == own {
			continue
		}
		k.sharing = max(k.sharing, handedOver)
		mayBeRenamed := other.topic == topic && !event.has(flagCreates)
		if mayBeRenamed {
			other.hasRow = false
		}
		if own.hasRow && other.hasRow {
			k.sharing = heldByTwo
		}
	}
}

// find adds the origin if it is new. It returns nil if there is no room.
func (k *keyOrigins) find(topic string, sourceTable uint64) *origin {
	index := slices.IndexFunc(k.origins, func(o origin) bool { return o.topic == topic && o.sourceTable == sourceTable })
	if index >= 0 {
		return &k.origins[index]
	}
	if len(k.origins) == maxOrigins {
		return nil
	}
	k.origins = append(k.origins, origin{topic: topic, sourceTable: sourceTable})
	return &k.origins[len(k.origins)-1]
}
