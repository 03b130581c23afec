package avro

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"tailrace/internal/decode/scan"
)

// MaxDepth bounds the nesting of a value, which only a recursive schema leaves open.
const MaxDepth = 1000

// Nulls and empty records take no bytes, so without these limits a few bytes could expand to any amount of JSON.
const (
	freeOutput    = 4 << 20
	outputPerByte = 64
	maxOutput     = 512 << 20
)

// ErrTooLarge marks a value that is nested too deeply, or expands to far more than its size.
var ErrTooLarge = errors.New("the Avro value is nested too deeply or expands too far")

var errMismatch = errors.New("the bytes do not fit their Avro schema")

// AppendJSON appends the one value that encoded holds.
func (s *Schema) AppendJSON(to, encoded []byte) ([]byte, error) {
	t := transcoder{in: encoded, out: to}
	if err := t.run(s.root); err != nil {
		return to, err
	}
	return t.out, nil
}

type transcoder struct {
	in, out []byte
	scalars []Scalar
	limit   int
	// planned is set for a Plan, which reads without goavro.
	planned bool
	// quoting is set inside a quoted value, where more quotes would double the escapes.
	quoting bool
}

func (t *transcoder) run(root *node) error {
	t.limit = len(t.out) + min(freeOutput+outputPerByte*len(t.in), maxOutput)
	err := t.value(root, 0)
	if err == nil && len(t.in) > 0 {
		return fmt.Errorf("%w: %d are left over", errMismatch, len(t.in))
	}
	return err
}

func (t *transcoder) isOverLimit(depth int) bool { return depth > MaxDepth || len(t.out) > t.limit }

func (t *transcoder) value(n *node, depth int) error {
	switch {
	case t.isOverLimit(depth):
		return ErrTooLarge
	case !t.planned && t.suitsGoavro(n):
		return t.withGoavro(n, depth)
	}
	return t.walk(n, depth)
}

// walk reads the outermost level of a value without goavro. Only a plan gives it a scalar.
func (t *transcoder) walk(n *node, depth int) error {
	switch n.kind {
	case null:
		t.out = append(t.out, "null"...)
		return nil
	case union:
		branch := t.branch(n)
		if branch == nil {
			return errMismatch
		}
		return t.value(branch, depth)
	case record, pair:
		return t.fields(n, func(i int) error { return t.value(n.children[i], depth+1) })
	case array, entries:
		return t.blocks(n, depth+1)
	case quoted:
		return t.quoted(n.children[0], depth)
	}
	s, ok := t.readScalar(n)
	if !ok {
		return errMismatch
	}
	return t.writeScalar(n, s)
}

// branch returns nil if the union has no such branch.
func (t *transcoder) branch(union *node) *node {
	i, ok := t.varint()
	if ok && i >= 0 && i < int64(len(union.children)) {
		return union.children[i]
	}
	return nil
}

func (t *transcoder) varint() (int64, bool) {
	n, size := binary.Varint(t.in)
	t.in = t.in[max(size, 0):]
	return n, size > 0
}

func (t *transcoder) writeScalar(n *node, s Scalar) error {
	switch n.kind {
	case boolean:
		t.out = strconv.AppendBool(t.out, s.Number == 1)
	case integer:
		t.out = strconv.AppendInt(t.out, s.Number, 10)
	case float:
		t.float(float64(math.Float32frombits(uint32(s.Number))), 32)
	case double:
		t.float(math.Float64frombits(uint64(s.Number)), 64)
	case text:
		t.out = scan.AppendQuoted(t.out, s.Bytes)
	case enum:
		if s.Number < 0 || s.Number >= int64(len(n.labels)) {
			return errMismatch
		}
		t.out = append(t.out, n.labels[s.Number]...)
	default:
		t.out = append(t.out, '"')
		t.out = base64.StdEncoding.AppendEncode(t.out, s.Bytes)
		t.out = append(t.out, '"')
	}
	return nil
}

func (t *transcoder) float(f float64, bits int) {
	switch {
	case math.IsNaN(f):
		t.out = append(t.out, `"NaN"`...)
	case math.IsInf(f, 1):
		t.out = append(t.out, `"Infinity"`...)
	case math.IsInf(f, -1):
		t.out = append(t.out, `"-Infinity"`...)
	default:
		start := len(t.out)
		t.out = strconv.AppendFloat(t.out, f, 'g', -1, bits)
		if !bytes.ContainsAny(t.out[start:], ".e") {
			t.out = append(t.out, ".0"...)
		}
	}
}

func (t *transcoder) fields(n *node, writeField func(i int) error) error {
	brackets := "{}"
	if n.kind == pair {
		brackets = "[]"
	}
	t.out = append(t.out, brackets[0])
	start := len(t.out)
	for i, child := range n.children {
		if child.kind == lifted {
			if err := t.lift(child.children[0], child.slot); err != nil {
				return err
			}
			continue
		}
		if len(t.out) > start {
			t.out = append(t.out, ',')
		}
		if n.kind == record {
			t.out = append(t.out, n.labels[i]...)
		}
		if err := writeField(i); err != nil {
			return err
		}
	}
	t.out = append(t.out, brackets[1])
	return nil
}

func (t *transcoder) blocks(n *node, depth int) error {
	brackets := "{}"
	if n.kind == array {
		brackets = "[]"
	}
	t.out = append(t.out, brackets[0])
	for start := len(t.out); ; {
		items, ok := t.varint()
		if ok && items < 0 { // followed by the block's size in bytes
			items = -items
			_, ok = t.varint()
		}
		switch {
		case !ok || items < 0:
			return errMismatch
		case items > int64(t.limit):
			return ErrTooLarge
		case items == 0:
			t.out = append(t.out, brackets[1])
			return nil
		}
		for range items {
			if len(t.out) > start {
				t.out = append(t.out, ',')
			}
			if err := t.item(n, depth); err != nil {
				return err
			}
		}
	}
}

func (t *transcoder) item(n *node, depth int) error {
	item := n.children[0]
	if n.kind == array {
		return t.value(item, depth)
	}
	start := len(t.out)
	if err := t.value(item.children[0], depth); err != nil {
		return err
	}
	if t.out[start] != '"' {
		return errors.New("a map has a null key")
	}
	t.out = append(t.out, ':')
	return t.value(item.children[1], depth)
}

func (t *transcoder) quoted(n *node, depth int) error {
	if t.quoting {
		return t.value(n, depth)
	}
	start := len(t.out)
	t.quoting = true
	err := t.value(n, depth)
	t.quoting = false
	if err == nil && string(t.out[start:]) != "null" {
		inner := bytes.Clone(t.out[start:])
		t.out = scan.AppendQuoted(t.out[:start], inner)
	}
	return err
}
