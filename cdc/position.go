// Package cdc holds a change, its position in the source's log, and the rule that folds changes
// by key. It does no I/O.
package cdc

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
)

// Position is a place in a source's log: (epoch, A, B), compared in that order.
type Position struct {
	// Epoch is raised by the operator when the source's positions start again from a lower value.
	Epoch uint32
	// AHigh holds the top 32 of A's 96 bits, for sources whose positions need more than 64.
	AHigh uint32
	// A and B are numbers from the event's source block. docs/ordering.md says which, for each connector.
	A, B uint64
}

// None reports whether the event had no position.
func (p Position) None() bool { return p.AHigh == 0 && p.A == 0 && p.B == 0 }

// Compare returns -1, 0 or 1 as p lies before, at or after q.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Epoch, q.Epoch), cmp.Compare(p.AHigh, q.AHigh),
		cmp.Compare(p.A, q.A), cmp.Compare(p.B, q.B))
}

// String returns the stored form: fixed-width hexadecimal, which text comparison orders.
func (p Position) String() string {
	var raw [24]byte
	binary.BigEndian.PutUint32(raw[0:], p.Epoch)
	binary.BigEndian.PutUint32(raw[4:], p.AHigh)
	binary.BigEndian.PutUint64(raw[8:], p.A)
	binary.BigEndian.PutUint64(raw[16:], p.B)
	text := make([]byte, 0, 2*len(raw)+2)
	text = append(hex.AppendEncode(text, raw[:4]), '-')
	text = append(hex.AppendEncode(text, raw[4:16]), '-')
	return string(hex.AppendEncode(text, raw[16:]))
}

// ParsePosition reads the stored form.
func ParsePosition(text string) (p Position, err error) {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err == nil && len(raw) == 24 {
		order := binary.BigEndian
		p = Position{Epoch: order.Uint32(raw), AHigh: order.Uint32(raw[4:]), A: order.Uint64(raw[8:]), B: order.Uint64(raw[16:])}
	}
	if p.String() != text {
		return Position{}, errors.New("it is not a position in its stored form")
	}
	return p, nil
}
