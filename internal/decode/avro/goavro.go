package avro

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/linkedin/goavro/v2"
)

// plainTypes keep goavro from converting: it would cut an int to 32 bits, and refuse some of an enum's symbols.
var plainTypes = map[kind]string{
	null: "null", boolean: "boolean", integer: "long", enum: "long", float: "float", double: "double", blob: "bytes", text: "bytes",
}

// plainSchema describes the same bytes as n, without the names and defaults that goavro refuses or
// the logical types that it converts. named counts the types that were given a name.
func plainSchema(n *node, named *int) any {
	if name, ok := plainTypes[n.kind]; ok {
		return name
	}
	children := make([]any, len(n.children))
	for i, child := range n.children {
		children[i] = plainSchema(child, named)
	}
	if n.kind == union {
		return children
	}
	*named++
	if n.kind == fixed { // goavro takes a size of zero only as a string
		return object{"type": "fixed", "name": plainName(*named), "size": fmt.Sprint(n.size)}
	}
	for i, child := range children {
		children[i] = object{"name": plainName(i), "type": child}
	}
	return object{"type": "record", "name": plainName(*named), "fields": children}
}

func plainName(i int) string { return "n" + strconv.Itoa(i) }

// maxCodecTypes bounds the schema of one codec, since goavro takes seconds to compile one of maxTypes.
const maxCodecTypes = 1000

// suitsGoavro reports whether goavro is to read a value whole, rather than part by part.
func (t *transcoder) suitsGoavro(n *node) bool {
	if t.quoting { // maxTypes does not count the types in here, so only scalars get a codec
		return n.kind < union
	}
	return !n.needsWalk && n.types <= maxCodecTypes
}

// compile returns the node's codec. Two goroutines may both make it, which is harmless.
func (n *node) compile() (*goavro.Codec, error) {
	if codec := n.codec.Load(); codec != nil {
		return codec, nil
	}
	schema, err := json.Marshal(plainSchema(n, new(int)))
	if err != nil {
		return nil, err
	}
	codec, err := goavro.NewCodec(string(schema))
	if err != nil {
		return nil, fmt.Errorf("goavro refuses the schema: %w", err)
	}
	n.codec.Store(codec)
	return codec, nil
}

func (t *transcoder) withGoavro(n *node, depth int) error {
	codec, err := n.compile()
	if err != nil {
		return err
	}
	datum, rest, err := codec.NativeFromBinary(t.in)
	if err != nil { // its message can quote the value
		return errMismatch
	}
	// goavro drops the bits of a number beyond 64 without an error. Text can look like such a number,
	// so a value with parts is then read again, part by part, to see where its numbers are.
	encoded := t.in[:len(t.in)-len(rest)]
	hasParts := n.kind >= union
	if hasParts && mayHaveOverflow(encoded) {
		return t.walk(n, depth)
	}
	if beginsWithOverflow(n, encoded) {
		return errMismatch
	}
	t.in = rest
	return t.writeNative(n, datum, depth)
}

// beginsWithOverflow reports whether a scalar's number or length has more than 64 bits.
func beginsWithOverflow(n *node, encoded []byte) bool {
	switch n.kind {
	case integer, enum, blob, text:
		_, size := binary.Varint(encoded)
		return size <= 0
	}
	return false
}

// mayHaveOverflow reports whether any of the bytes could be a varint of more than 64 bits.
func mayHaveOverflow(encoded []byte) bool {
	continued := 0 // bytes in a row that say that another follows
	for _, b := range encoded {
		switch {
		case continued == binary.MaxVarintLen64-1 && b > 1:
			return true
		case b >= 0x80:
			continued++
		default:
			continued = 0
		}
	}
	return false
}

// writeNative writes what goavro read. goavro's own JSON is Avro's, which differs from JsonConverter's.
func (t *transcoder) writeNative(n *node, datum any, depth int) error {
	if t.isOverLimit(depth) {
		return ErrTooLarge
	}
	var s Scalar
	switch datum := datum.(type) {
	case nil:
		t.out = append(t.out, "null"...)
		return nil
	case object:
		if n.kind != union {
			return t.fields(n, func(i int) error { return t.writeNative(n.children[i], datum[plainName(i)], depth+1) })
		}
		for _, only := range datum {
			return t.writeNative(n.children[slices.IndexFunc(n.children, isNotNull)], only, depth)
		}
	case bool:
		if datum {
			s.Number = 1
		}
	case int64:
		s.Number = datum
	case float32:
		s.Number = int64(math.Float32bits(datum))
	case float64:
		s.Number = int64(math.Float64bits(datum))
	case []byte:
		s.Bytes = datum
	}
	return t.writeScalar(n, s)
}
