package verify

import (
	"encoding/binary"

	"tailrace/cdc"
)

// entry is a stored row or an event, with hashes in place of its key and values.
type entry struct {
	key  keyHash
	kind entryKind
	// reached is the highest position of an event's partition, up to and including the event. Sorting by it
	// merges the partitions in the source's order, and keeps the order of offsets within each.
	reached cdc.Position
	// sourceTable is the digest of the name that an event gives.
	sourceTable uint64
	// partitionIndex is an event's index among the table's partitions.
	partitionIndex uint32
	// shard is the index of the key's shard among the table's.
	shard      uint32
	stamp      cdc.Stamp
	commitTime int64
	// op is cdc.Delete for a soft-deleted row.
	op    cdc.Op
	flags entryFlags
	// label finds the key's text among the labels.
	label int64
	// cells has one cell for each of the table's columns.
	cells []cell
}

type entryKind uint8

const (
	storedRow entryKind = iota
	// committedEvent was written, or dead-lettered, before the rows were read.
	committedEvent
	// uncommittedEvent lies beyond the group's offset. It may or may not have been written.
	uncommittedEvent
)

type entryFlags uint8

const (
	// flagLoose holds the stamp's Loose on disk.
	flagLoose entryFlags = 1 << iota
	// flagUnwritten marks a stored row that no event wrote.
	flagUnwritten
	// flagOptional marks an event that may never have been applied.
	flagOptional
	// flagCreates marks an insert or a snapshot's read.
	flagCreates
	// flagDropped marks a committed event that is bad and has no dead letter.
	flagDropped
	// flagLacksColumn marks an event with a placeholder for a column that the table lacks.
	flagLacksColumn
)

func (e *entry) has(flag entryFlags) bool { return e.flags&flag != 0 }

// cell is what is known of one value.
type cell struct {
	kind cellKind
	// placeholder says that an event had Debezium's placeholder for the value, so the source's is as a rule not NULL.
	placeholder bool
	digest      uint64
}

// placeholderBit holds a cell's placeholder on disk, in the byte of its kind.
const placeholderBit = 0x80

type cellKind uint8

const (
	// exact is a value whose digest is known.
	exact cellKind = iota
	// unchanged is a value that an event leaves as it is.
	unchanged
	// beforeFirstEvent is a value from before the key's first event. It is NULL, unless the table was
	// adopted or Kafka has lost events.
	beforeFirstEvent
	// cleared is a value that went with a delete or a truncate. It is NULL, or the column's backfill.
	cleared
	// likely is the most likely value, though another would not be wrong.
	likely
	// fromOldRow is a value that is filled in from a key change's old row. Its digest is an index
	// into keyChanges.oldRows.
	fromOldRow
	// unfilledList is a history row's list of unchanged values, for a key change that may have been filled in.
	unfilledList
	// dropped is a value of an event that is bad and has no dead letter. No stored value is right for it.
	dropped
)

func sameOffset(a, b cdc.Stamp) bool { return a.Partition == b.Partition && a.Offset == b.Offset }

// entryWidth is the size of every encoded entry of a table.
func entryWidth(columns int) int {
	return len((&entry{cells: make([]cell, columns)}).encode(nil))
}

// encode appends bytes that sort by key. A key's rows come first, and then its events in the source's order.
func (e *entry) encode(b []byte) []byte {
	flags := e.flags
	if e.stamp.Loose {
		flags |= flagLoose
	}
	order := binary.BigEndian
	b = order.AppendUint64(b, e.key[0])
	b = order.AppendUint64(b, e.key[1])
	b = appendPosition(b, e.reached) // a row's is zero
	b = append(b, byte(e.kind))
	b = order.AppendUint32(b, e.partitionIndex)
	b = order.AppendUint64(b, uint64(e.stamp.Offset))
	b = order.AppendUint32(b, uint32(e.stamp.Partition))
	b = appendPosition(b, e.stamp.Position)
	b = order.AppendUint32(b, e.shard)
	b = order.AppendUint64(b, e.sourceTable)
	b = order.AppendUint64(b, uint64(e.commitTime))
	b = order.AppendUint64(b, uint64(e.label))
	b = append(b, byte(e.op), byte(flags))
	for _, c := range e.cells {
		kind := byte(c.kind)
		if c.placeholder {
			kind |= placeholderBit
		}
		b = append(b, kind)
		b = order.AppendUint64(b, c.digest)
	}
	return b
}

func appendPosition(b []byte, p cdc.Position) []byte {
	b = binary.BigEndian.AppendUint32(b, p.Epoch)
	b = binary.BigEndian.AppendUint32(b, p.AHigh)
	b = binary.BigEndian.AppendUint64(b, p.A)
	return binary.BigEndian.AppendUint64(b, p.B)
}

// decode is the reverse of encode. It reuses e.cells.
func (e *entry) decode(b []byte) {
	in := byteReader(b)
	e.key[0] = in.uint64()
	e.key[1] = in.uint64()
	e.reached = in.position()
	e.kind = entryKind(in.uint8())
	e.partitionIndex = in.uint32()
	e.stamp.Offset = int64(in.uint64())
	e.stamp.Partition = int32(in.uint32())
	e.stamp.Position = in.position()
	e.shard = in.uint32()
	e.sourceTable = in.uint64()
	e.commitTime = int64(in.uint64())
	e.label = int64(in.uint64())
	e.op = cdc.Op(in.uint8())
	e.flags = entryFlags(in.uint8())
	e.stamp.Loose = e.has(flagLoose)
	e.cells = e.cells[:0]
	for len(in) > 0 {
		kind := in.uint8()
		e.cells = append(e.cells, cell{kind: cellKind(kind &^ placeholderBit), placeholder: kind&placeholderBit != 0, digest: in.uint64()})
	}
}

// byteReader takes numbers off the front of a slice.
type byteReader []byte

func (r *byteReader) next(size int) []byte {
	front := (*r)[:size]
	*r = (*r)[size:]
	return front
}

func (r *byteReader) uint8() uint8   { return r.next(1)[0] }
func (r *byteReader) uint32() uint32 { return binary.BigEndian.Uint32(r.next(4)) }
func (r *byteReader) uint64() uint64 { return binary.BigEndian.Uint64(r.next(8)) }

func (r *byteReader) position() cdc.Position {
	return cdc.Position{Epoch: r.uint32(), AHigh: r.uint32(), A: r.uint64(), B: r.uint64()}
}
