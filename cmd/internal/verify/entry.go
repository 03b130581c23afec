package verify

import (
	"encoding/binary"

	"tailrace/cdc"
)

// phase orders a key's entries.
type phase uint8

const (
	stored phase = iota
	// committed events are in the table for certain, and those that are ahead may be.
	committed
	ahead
)

type cellKind uint8

const (
	exact cellKind = iota
	// unchanged is an event's placeholder.
	unchanged
	// inherited is a value from before the key's first event: NULL, unless the table was adopted or the log is cut.
	inherited
	// blank is a value that a delete has cut off: NULL, or the column's backfill.
	blank
	// doubtful is the likely value, though another would be no fault.
	doubtful
	// carried is a value from a key change's old row. Its digest is an index into the table's moves.
	carried
)

// cell is what is known of one value.
type cell struct {
	kind   cellKind
	digest uint64
}

type flags uint8

const (
	loose flags = 1 << iota
	// unstamped marks a stored row that no event wrote.
	unstamped
	// optional marks an event that may never have been applied.
	optional
)

// entry is a stored row or an event, without its values. A soft-deleted row has the op cdc.Delete.
type entry struct {
	key   keyHash
	phase phase
	// stream is an event's index among the streams.
	stream     uint32
	stamp      cdc.Stamp
	commitTime int64
	op         cdc.Op
	flags      flags
	label      int64
	cells      []cell
}

func entryWidth(columns int) int {
	return len((&entry{cells: make([]cell, columns)}).encode(nil))
}

// encode gives bytes that sort by key, phase, stream and offset.
func (e *entry) encode(b []byte) []byte {
	be, s := binary.BigEndian, e.stamp
	marks := e.flags
	if s.Loose {
		marks |= loose
	}
	b = append(be.AppendUint64(be.AppendUint64(b, e.key[0]), e.key[1]), byte(e.phase))
	b = be.AppendUint32(be.AppendUint64(be.AppendUint32(b, e.stream), uint64(s.Offset)), uint32(s.Partition))
	b = be.AppendUint32(be.AppendUint32(b, s.Position.Epoch), s.Position.AHigh)
	b = be.AppendUint64(be.AppendUint64(b, s.Position.A), s.Position.B)
	b = append(be.AppendUint64(be.AppendUint64(b, uint64(e.commitTime)), uint64(e.label)), byte(e.op), byte(marks))
	for _, c := range e.cells {
		b = be.AppendUint64(append(b, byte(c.kind)), c.digest)
	}
	return b
}

// decode reuses e.cells.
func (e *entry) decode(b []byte) {
	u8 := func() (n uint8) { n, b = b[0], b[1:]; return n }
	u32 := func() (n uint32) { n, b = binary.BigEndian.Uint32(b), b[4:]; return n }
	u64 := func() (n uint64) { n, b = binary.BigEndian.Uint64(b), b[8:]; return n }
	e.key, e.phase, e.stream = keyHash{u64(), u64()}, phase(u8()), u32()
	e.stamp = cdc.Stamp{Offset: int64(u64()), Partition: int32(u32()), Position: cdc.Position{Epoch: u32(), AHigh: u32(), A: u64(), B: u64()}}
	e.commitTime, e.label, e.op, e.flags = int64(u64()), int64(u64()), cdc.Op(u8()), flags(u8())
	e.stamp.Loose, e.cells = e.flags&loose != 0, e.cells[:0]
	for len(b) > 0 {
		e.cells = append(e.cells, cell{cellKind(u8()), u64()})
	}
}

func samePlace(a, b cdc.Stamp) bool { return a.Partition == b.Partition && a.Offset == b.Offset }
