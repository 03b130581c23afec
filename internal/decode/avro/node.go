package avro

import (
	"sync/atomic"

	"github.com/linkedin/goavro/v2"
)

type kind uint8

const (
	null kind = iota
	boolean
	integer
	float
	double
	blob
	text
	fixed
	enum
	union // this kind and those below have children
	record
	array
	pair    // a record that is one entry of a map
	entries // a map, or an array of pairs whose keys are strings, which has the same bytes
	quoted  // a value as a string that holds its JSON
	lifted  // a field that a Plan takes out of the JSON
)

type node struct {
	kind     kind
	children []*node
	// labels are a record's member names or an enum's symbols, ready to be written.
	labels []string
	// names are a record's member names as they are.
	names []string
	size  int64
	slot  int
	// needsWalk is set if goavro is given only the parts of a value: if the type is or holds an array,
	// a map or a quoted type, whose size and depth goavro would take on trust, or a union that Avro forbids.
	needsWalk bool
	codec     atomic.Pointer[goavro.Codec]

	name    string
	connect object
	// types is the number of types in connect, nested ones included.
	types int
}

func isNotNull(n *node) bool { return n.kind != null }
