package avro

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// Type is the type of a scalar that a Plan can lift out of the JSON.
type Type uint8

// A 32-bit float is never lifted: it must be read from its shortest decimal text, as in JSON.
const (
	Boolean = Type(boolean)
	Integer = Type(integer)
	Double  = Type(double)
	Bytes   = Type(blob)
	String  = Type(text)
)

// Scalar is a value that has no parts, and is not null.
type Scalar struct {
	Slot int
	// Number is an integer, a boolean as 0 or 1, or the bits of a float or a double.
	Number int64
	// Bytes are those of bytes or of a string, in the memory of the encoded value.
	Bytes []byte
}

// Where a scalar can go other than to a slot.
const (
	// Write leaves it in the JSON.
	Write = -1
	// Discard checks it and leaves it out.
	Discard = -2
)

// Plan converts values to JSON without some of their scalars, which it hands over as they are. That
// saves writing them as JSON and reading them back. It does not use goavro, which allocates for every
// value. It is safe for concurrent use.
type Plan struct{ root *node }

// planDepth covers an envelope's members and theirs.
const planDepth = 2

// Plan asks for the slot of each scalar, nullable or not, that is a field of the record or of a
// record in one of its fields. The path holds the names of those fields.
func (s *Schema) Plan(slotOf func(path []string, t Type) int) *Plan {
	return &Plan{planned(s.root, nil, slotOf)}
}

// planned copies what it changes, since named types are shared.
func planned(n *node, path []string, slotOf func([]string, Type) int) *node {
	if len(path) == planDepth || n.kind != union && n.kind != record {
		return n
	}
	changed := &node{kind: n.kind, labels: n.labels, children: slices.Clone(n.children)}
	for i, child := range n.children {
		if n.kind == union {
			changed.children[i] = planned(child, path, slotOf)
			continue
		}
		path := append(slices.Clip(path), n.names[i])
		slot := Write
		if t, liftable := child.scalarType(); liftable {
			slot = slotOf(path, t)
		}
		if slot == Write {
			changed.children[i] = planned(child, path, slotOf)
		} else {
			changed.children[i] = &node{kind: lifted, children: []*node{child}, slot: slot}
		}
	}
	return changed
}

// scalarType looks through a union with null. A union of several types never gets here as one: its
// node is of the kind quoted.
func (n *node) scalarType() (_ Type, liftable bool) {
	if n.kind == union {
		at := slices.IndexFunc(n.children, isNotNull)
		if at < 0 {
			return 0, false
		}
		n = n.children[at]
	}
	switch t := Type(n.kind); t {
	case Boolean, Integer, Double, Bytes, String:
		return t, true
	}
	return 0, false
}

// Append converts the one value that encoded holds, and appends its JSON and its lifted scalars.
func (p *Plan) Append(to []byte, scalars []Scalar, encoded []byte) ([]byte, []Scalar, error) {
	t := transcoder{in: encoded, out: to, scalars: scalars, planned: true}
	err := t.run(p.root)
	return t.out, t.scalars, err
}

func (t *transcoder) lift(n *node, slot int) error {
	if n.kind == union {
		n = t.branch(n)
		if n == nil {
			return errMismatch
		}
		if n.kind == null {
			return nil
		}
	}
	s, ok := t.readScalar(n)
	if !ok || n.kind == text && !utf8.Valid(s.Bytes) { // in JSON, its reader would have checked
		return errMismatch
	}
	if slot != Discard {
		s.Slot = slot
		t.scalars = append(t.scalars, s)
	}
	return nil
}

// take fails for a negative size too.
func (t *transcoder) take(size int64) (taken []byte, ok bool) {
	if uint64(size) > uint64(len(t.in)) {
		return nil, false
	}
	taken = t.in[:size]
	t.in = t.in[size:]
	return taken, true
}

// sizes are those of the scalars that are numbers of a fixed width.
var sizes = [...]int64{boolean: 1, float: 4, double: 8}

// readScalar serves only plans. Elsewhere goavro reads the scalars.
func (t *transcoder) readScalar(n *node) (s Scalar, ok bool) {
	switch n.kind {
	case integer, enum:
		s.Number, ok = t.varint()
	case fixed:
		s.Bytes, ok = t.take(n.size)
	case blob, text:
		if size, hasSize := t.varint(); hasSize {
			s.Bytes, ok = t.take(size)
		}
	default:
		raw, taken := t.take(sizes[n.kind])
		var padded [8]byte
		copy(padded[:], raw)
		s.Number = int64(binary.LittleEndian.Uint64(padded[:]))
		ok = taken && (n.kind != boolean || s.Number <= 1)
	}
	return s, ok
}
