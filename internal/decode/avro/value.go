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

func (t *transcoder) value(n *node, depth int) error {
	if depth > MaxDepth || len(t.out) > t.limit {
		return ErrTooLarge
	}
	switch n.kind {
	case null:
		t.out = append(t.out, "null"...)
	case integer:
		i, ok := t.varint()
		if !ok {
			return errMismatch
		}
		t.out = strconv.AppendInt(t.out, i, 10)
	case fixed:
		raw, ok := t.take(n.size)
		if !ok {
			return errMismatch
		}
		t.base64(raw)
	case enum:
		i, ok := t.varint()
		if !ok || i < 0 || i >= int64(len(n.labels)) {
			return errMismatch
		}
		t.out = append(t.out, n.labels[i]...)
	case union:
		branch := t.branch(n)
		if branch == nil {
			return errMismatch
		}
		return t.value(branch, depth)
	case record, pair:
		return t.fields(n, depth+1)
	case array, dictionary, entries:
		return t.blocks(n, depth+1)
	case quoted:
		return t.quoted(n.children[0], depth)
	default:
		return t.scalar(n.kind)
	}
	return nil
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

// take fails for a negative size too.
func (t *transcoder) take(size int64) (taken []byte, ok bool) {
	if uint64(size) > uint64(len(t.in)) {
		return nil, false
	}
	taken = t.in[:size]
	t.in = t.in[size:]
	return taken, true
}

// sizes are those of the scalars whose bytes do not begin with their length.
var sizes = [text + 1]int64{boolean: 1, float: 4, double: 8}

func (t *transcoder) scalarBytes(k kind) ([]byte, bool) {
	size := sizes[k]
	ok := true
	if size == 0 {
		size, ok = t.varint()
	}
	raw, taken := t.take(size)
	return raw, ok && taken && (k != boolean || raw[0] <= 1)
}

func (t *transcoder) scalar(k kind) error {
	raw, ok := t.scalarBytes(k)
	switch {
	case !ok:
		return errMismatch
	case k == text:
		t.out = scan.AppendQuoted(t.out, raw)
	case k == blob:
		t.base64(raw)
	case k == boolean:
		t.out = strconv.AppendBool(t.out, raw[0] == 1)
	case k == float:
		t.float(float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))), 32)
	default:
		t.float(math.Float64frombits(binary.LittleEndian.Uint64(raw)), 64)
	}
	return nil
}

func (t *transcoder) base64(raw []byte) {
	t.out = append(t.out, '"')
	t.out = base64.StdEncoding.AppendEncode(t.out, raw)
	t.out = append(t.out, '"')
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

func (t *transcoder) fields(n *node, depth int) error {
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
		if err := t.value(child, depth); err != nil {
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

func (t *transcoder) item(n *node, depth int) (err error) {
	item := n.children[0]
	start := len(t.out)
	switch n.kind {
	case array:
		return t.value(item, depth)
	case dictionary:
		err = t.scalar(text)
	default: // the item is a pair of a key and a value
		err = t.value(item.children[0], depth)
		item = item.children[1]
	}
	if err != nil {
		return err
	}
	if t.out[start] != '"' {
		return errors.New("a map has a null key")
	}
	t.out = append(t.out, ':')
	return t.value(item, depth)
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
