package decode

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// Shape is a list of columns. Tuples with the same columns share one, so that work on a shape can
// be done once and found again by its address. Without a schema, the types are Unknown.
type Shape struct {
	Fields  []typing.Field
	readers []reader
	// schemas are those that the readers were compiled from.
	schemas  []connectSchema
	defaults []typing.Value
	// unmarked has the indexes of the columns for which Debezium has no unchanged-value placeholder.
	unmarked []int
	index    map[string]int
	// mayHaveCells is set if a column's schema looks like a cell.
	mayHaveCells bool
	// mutex guards the shapes that are made from this one when they are needed, since a Copy makes them too.
	mutex sync.Mutex
	// unwrapped is the shape without cells, and derived has the others.
	unwrapped *Shape
	derived   map[string]*Shape
	// renaming is set once Decoder.Renamed has seen the shape.
	renaming *renaming
}

func newShape(fields []typing.Field, readers []reader) (*Shape, error) {
	if len(fields) > maxColumns {
		return nil, errTooWide
	}
	s := &Shape{Fields: fields, readers: readers, index: make(map[string]int, len(fields))}
	for i, field := range fields {
		if _, repeated := s.index[field.Name]; repeated {
			return nil, fmt.Errorf("column %.100q appears twice", field.Name)
		}
		s.index[field.Name] = i
	}
	return s, nil
}

// readInto fills values by the schema. A column that the object leaves out stays NULL, and the
// schema's defaults play no part.
func (s *Shape) readInto(dec *scan.Scanner, values []typing.Value) error {
	next := 0
	return readFields(dec, func(dec *scan.Scanner, name []byte) (err error) {
		at := next
		inSchemaOrder := at < len(s.Fields) && s.Fields[at].Name == string(name)
		if !inSchemaOrder {
			var found bool
			at, found = s.index[string(name)]
			if !found {
				return errors.New("the column is not in the event's schema")
			}
		}
		next = at + 1
		values[at], err = s.readers[at].orNull(dec)
		return err
	})
}

// maxShapes bounds the memory that a topic of ever-changing objects can take.
const maxShapes = 1024

// shapeCache finds the shapes of objects that come without a schema.
type shapeCache struct {
	known map[string]*Shape
	last  *Shape
	// compiled counts the shapes that were ever made.
	compiled int
	// hint gave the known shapes their types.
	hint *Shape
	// names and values are those of the object being read.
	names  []string
	values []typing.Value
}

// readTuple reads an object, or null. Shape is its schema, or nil if it has none. In that case the
// columns that hint has are read with hint's types, and the others without any.
func (d *Decoder) readTuple(dec *scan.Scanner, shape *Shape, cache *shapeCache, hint *Shape) (Tuple, error) {
	if dec.Next() == scan.Null {
		return Tuple{Shape: shape}, dec.Null()
	}
	if shape != nil {
		values := d.allocate(len(shape.Fields))
		return Tuple{shape, values}, shape.readInto(dec, values)
	}
	cache.names = cache.names[:0]
	cache.values = cache.values[:0]
	defer func() { // they point into the record, and must not keep it in memory
		clear(cache.names)
		clear(cache.values)
	}()
	err := readFields(dec, func(dec *scan.Scanner, name []byte) error {
		if len(cache.names) == maxColumns {
			return errTooWide
		}
		v, err := d.readerOf(view(name), hint).orNull(dec)
		cache.names = append(cache.names, view(name))
		cache.values = append(cache.values, v)
		return err
	})
	if err != nil {
		return Tuple{}, err
	}
	if shape, err = cache.shape(hint); err != nil {
		return Tuple{}, err
	}
	values := d.allocate(len(cache.values))
	copy(values, cache.values)
	return Tuple{shape, values}, nil
}

func (d *Decoder) readerOf(column string, hint *Shape) *reader {
	if at, known := hint.find(column); known {
		return &hint.readers[at]
	}
	return &d.values.untyped
}

func (s *Shape) find(name string) (at int, found bool) {
	if s == nil {
		return 0, false
	}
	at, found = s.index[name]
	return at, found
}

func (s *Shape) hasNames(names []string) bool {
	if s == nil || len(s.Fields) != len(names) {
		return false
	}
	for i, name := range names {
		if s.Fields[i].Name != name {
			return false
		}
	}
	return true
}

// shape returns the shape with the names that were just read.
func (c *shapeCache) shape(hint *Shape) (*Shape, error) {
	if c.known == nil || c.hint != hint || len(c.known) >= maxShapes {
		c.known = map[string]*Shape{}
		c.last = nil
		c.hint = hint
	}
	if c.last.hasNames(c.names) {
		return c.last, nil
	}
	var id []byte
	for _, name := range c.names {
		id = strconv.AppendQuote(id, name)
	}
	if c.known[string(id)] == nil {
		fields := make([]typing.Field, len(c.names))
		for i, name := range c.names {
			fields[i].Name = strings.Clone(name)
			if at, known := hint.find(name); known {
				fields[i].Type = hint.Fields[at].Type
			}
		}
		shape, err := newShape(fields, nil)
		if err != nil {
			return nil, err
		}
		c.known[string(id)] = shape
		c.compiled++
	}
	c.last = c.known[string(id)]
	return c.last, nil
}
