// Package avro converts Avro to the JSON that Kafka Connect's JsonConverter would have written, so
// that one table of types serves both. It does no I/O.
//
// goavro reads the values, except that this package steps through arrays, maps and recursive types to
// keep them within the limits. A Plan is the fast path for envelopes, and reads without goavro.
package avro

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"tailrace/internal/decode/scan"
)

// maxTypes bounds a schema with its named types spelled out, which can double at every level.
const maxTypes = 200_000

// Schema reads the values that were written with one Avro schema. It is safe for concurrent use.
type Schema struct {
	// Connect is the equivalent Kafka Connect schema, in JSON.
	Connect []byte
	root    *node
}

// Parse takes the schemas that text refers to, each after those that it refers to itself.
func Parse(text string, references []string) (*Schema, error) {
	p := parser{named: map[string]*node{}}
	var root *node
	for _, text := range append(references[:len(references):len(references)], text) {
		if err := scan.CheckCharacters([]byte(text)); err != nil {
			return nil, err
		}
		dec := json.NewDecoder(strings.NewReader(text))
		dec.UseNumber()
		var definition any
		err := dec.Decode(&definition)
		if err == nil {
			root, err = p.parse(definition, "")
		}
		if err != nil {
			return nil, err
		}
	}
	connect, err := json.Marshal(root.connect)
	return &Schema{connect, root}, err
}

type object = map[string]any

type parser struct{ named map[string]*node }

func (p parser) parse(definition any, namespace string) (n *node, err error) {
	switch definition := definition.(type) {
	case string:
		return p.byName(definition, namespace)
	case []any:
		n, err = p.union(definition, namespace)
	case object:
		n, err = p.complex(definition, namespace)
	default:
		err = errors.New("a type is neither a name, a list nor an object")
	}
	if err == nil && n.types > maxTypes {
		err = fmt.Errorf("it has more than %d types", maxTypes)
	}
	return n, err
}

var primitives = map[string]struct {
	kind    kind
	connect string
}{
	"null": {null, "string"}, "boolean": {boolean, "boolean"}, "int": {integer, "int32"}, "long": {integer, "int64"},
	"float": {float, "float"}, "double": {double, "double"}, "bytes": {blob, "bytes"}, "string": {text, "string"},
}

func (p parser) byName(name, namespace string) (*node, error) {
	if primitive, ok := primitives[name]; ok {
		return &node{kind: primitive.kind, connect: object{"type": primitive.connect}, types: 1}, nil
	}
	for _, full := range []string{namespace + "." + name, name} {
		n := p.named[full]
		if n == nil {
			continue
		}
		if n.connect == nil { // it is still being parsed, so it contains itself
			return asJSON(n), nil
		}
		return n, nil
	}
	return nil, fmt.Errorf("type %.100q is not defined", name)
}

// asJSON turns a type that Connect lacks into a string of JSON.
func asJSON(n *node) *node {
	return &node{kind: quoted, needsWalk: true, children: []*node{n}, connect: object{"type": "string", "name": "io.debezium.data.Json"}, types: 1}
}

func (p parser) union(branches []any, namespace string) (*node, error) {
	n := &node{kind: union, connect: object{"type": "string"}, types: 1}
	values := 0
	for _, branch := range branches {
		child, err := p.parse(branch, namespace)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
		n.needsWalk = n.needsWalk || child.needsWalk || child.kind == union
		if isNotNull(child) {
			n.connect = maps.Clone(child.connect)
			n.types = child.types
			values++
		}
	}
	n.connect["optional"] = values < len(branches)
	if values > 1 {
		return asJSON(n), nil
	}
	isForbidden := len(branches) == 0 || len(branches)-values > 1
	n.needsWalk = n.needsWalk || isForbidden
	return n, nil
}

func (p parser) complex(definition object, namespace string) (n *node, err error) {
	switch name, _ := definition["type"].(string); name {
	case "record", "error":
		return p.record(definition, namespace)
	case "array":
		n, err = p.collection(array, definition["items"], namespace)
	case "map":
		n, err = p.collection(entries, definition["values"], namespace)
	case "enum":
		n = &node{kind: enum, connect: object{"type": "string"}, types: 1}
		symbols, _ := definition["symbols"].([]any)
		for _, symbol := range symbols {
			n.labels = append(n.labels, quote(fmt.Sprint(symbol)))
		}
		p.define(n, definition, namespace)
	case "fixed":
		number, _ := definition["size"].(json.Number)
		size, err := number.Int64()
		if err != nil || size < 0 {
			return nil, errors.New("a fixed type has no size")
		}
		n = &node{kind: fixed, size: size, connect: object{"type": "bytes"}, types: 1}
		p.define(n, definition, namespace)
	default:
		if _, primitive := primitives[name]; !primitive {
			return p.parse(definition["type"], namespace)
		}
		n, err = p.byName(name, namespace)
	}
	if err == nil {
		annotate(n.connect, definition)
	}
	return n, err
}

// define registers a named type, and returns the namespace for the types inside n.
func (p parser) define(n *node, definition object, namespace string) string {
	name, _ := definition["name"].(string)
	if own, ok := definition["namespace"].(string); ok {
		namespace = own
	}
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace, name = name[:dot], name[dot+1:]
	}
	n.name = strings.TrimPrefix(namespace+"."+name, ".")
	p.named[n.name] = n
	return namespace
}

func (p parser) record(definition object, namespace string) (*node, error) {
	n := &node{kind: record, types: 1}
	namespace = p.define(n, definition, namespace)
	fields, ok := definition["fields"].([]any)
	if !ok {
		return nil, fmt.Errorf("record %.100q has no fields", n.name)
	}
	columns := make([]object, len(fields))
	for i, field := range fields {
		field, _ := field.(object)
		name, _ := field["name"].(string)
		child, err := p.parse(field["type"], namespace)
		if err != nil {
			return nil, fmt.Errorf("field %.100q: %w", name, err)
		}
		columns[i] = maps.Clone(child.connect)
		columns[i]["field"] = name
		setDefault(columns[i], field["default"])
		n.names = append(n.names, name)
		n.children = append(n.children, child)
		n.labels = append(n.labels, quote(name)+":")
		n.types += child.types
		n.needsWalk = n.needsWalk || child.needsWalk
	}
	n.connect = object{"type": "struct", "name": n.name, "fields": columns}
	annotate(n.connect, definition)
	isMapEntry := definition["connect.internal.type"] == "MapEntry" || n.name == "io.confluent.connect.avro.MapEntry"
	if isMapEntry && len(fields) == 2 {
		n.kind = pair
	}
	return n, nil
}

func (p parser) collection(kind kind, definition any, namespace string) (*node, error) {
	child, err := p.parse(definition, namespace)
	if err != nil {
		return nil, err
	}
	n := &node{kind: kind, needsWalk: true, children: []*node{child}, types: 1 + child.types}
	switch {
	case kind == entries:
		n.children[0] = &node{kind: pair, children: []*node{{kind: text}, child}}
		n.connect = object{"type": "map", "keys": object{"type": "string"}, "values": child.connect}
	case child.kind == pair: // a map whose keys are not plain strings
		keys := child.children[0].connect
		n.connect = object{"type": "map", "keys": keys, "values": child.children[1].connect}
		if keys["type"] == "string" {
			n.kind = entries
		}
	default:
		n.connect = object{"type": "array", "items": child.connect}
	}
	return n, nil
}

// logicalNames serve schemas that no Connect converter wrote.
var logicalNames = map[string]string{
	"decimal":                "org.apache.kafka.connect.data.Decimal",
	"date":                   "org.apache.kafka.connect.data.Date",
	"time-millis":            "org.apache.kafka.connect.data.Time",
	"time-micros":            "io.debezium.time.MicroTime",
	"timestamp-millis":       "org.apache.kafka.connect.data.Timestamp",
	"timestamp-micros":       "io.debezium.time.MicroTimestamp",
	"timestamp-nanos":        "io.debezium.time.NanoTimestamp",
	"local-timestamp-millis": "io.debezium.time.Timestamp",
	"local-timestamp-micros": "io.debezium.time.MicroTimestamp",
	"local-timestamp-nanos":  "io.debezium.time.NanoTimestamp",
}

func annotate(connect, definition object) {
	logical, _ := definition["logicalType"].(string)
	if name := logicalNames[logical]; name != "" {
		connect["name"] = name
	}
	// A converter gives every decimal a precision, even if the source has none. Its connect.parameters
	// have the true one, and replace these below.
	if logical == "decimal" {
		connect["parameters"] = object{"scale": "0", "connect.decimal.precision": fmt.Sprint(definition["precision"])}
		if scale := definition["scale"]; scale != nil {
			connect["parameters"].(object)["scale"] = fmt.Sprint(scale)
		}
	}
	if name, ok := definition["connect.name"].(string); ok {
		connect["name"] = name
	}
	if parameters, ok := definition["connect.parameters"].(object); ok {
		connect["parameters"] = parameters
	}
	if narrow := definition["connect.type"]; connect["type"] == "int32" && (narrow == "int8" || narrow == "int16") {
		connect["type"] = narrow
	}
	setDefault(connect, definition["connect.default"])
}

// setDefault keeps the defaults of scalars. Avro spells bytes with one character each.
func setDefault(connect object, value any) {
	switch value := value.(type) {
	case bool, json.Number:
		connect["default"] = value
	case string:
		connect["default"] = value
		if connect["type"] == "bytes" {
			raw := make([]byte, 0, len(value))
			for _, c := range value {
				raw = append(raw, byte(c))
			}
			connect["default"] = base64.StdEncoding.EncodeToString(raw)
		}
	}
}

func quote(s string) string { return string(scan.AppendQuoted(nil, []byte(s))) }
