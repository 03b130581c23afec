package avro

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
	union
	record
	array
	dictionary
	pair    // a record that is one entry of a map
	entries // an array of pairs whose keys are strings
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

	name    string
	connect object
	// types is the number of types in connect, nested ones included.
	types int
}
