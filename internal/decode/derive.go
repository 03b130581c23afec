package decode

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tailrace/typing"
)

// derive returns a shape with the given fields, which keep what s knows of them. The result is cached
// under cacheKey, so that tuples with the same columns go on sharing one shape.
func (s *Shape) derive(cacheKey string, fields func() []typing.Field) (*Shape, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if cached := s.derived[cacheKey]; cached != nil {
		return cached, nil
	}
	if s.derived == nil || len(s.derived) >= maxShapes {
		s.derived = map[string]*Shape{}
	}
	shape, err := newShape(fields(), nil)
	if err != nil {
		return nil, err
	}
	if s.defaults != nil {
		shape.defaults = make([]typing.Value, len(shape.Fields))
		for i, field := range shape.Fields {
			if at, found := s.find(field.Name); found {
				shape.defaults[i] = s.defaults[at]
			}
		}
	}
	for _, from := range s.unmarked {
		if at, found := shape.find(s.Fields[from].Name); found {
			shape.unmarked = append(shape.unmarked, at)
		}
	}
	s.derived[strings.Clone(cacheKey)] = shape
	return shape, nil
}

// without drops columns. Calls with the same cacheKey must drop the same ones.
func (d *Decoder) without(t Tuple, cacheKey string, drop func(column string) bool) Tuple {
	shape, _ := t.Shape.derive(cacheKey, func() []typing.Field { // fewer columns cannot clash
		return slices.DeleteFunc(slices.Clone(t.Shape.Fields), func(f typing.Field) bool { return drop(f.Name) })
	})
	if len(shape.Fields) == len(t.Shape.Fields) {
		return t
	}
	values := d.allocate(len(shape.Fields))[:0]
	for i, field := range t.Shape.Fields {
		next := len(values)
		isKept := next < len(shape.Fields) && field.Name == shape.Fields[next].Name
		if isKept {
			values = append(values, t.Values[i])
		}
	}
	return Tuple{shape, values}
}

// with adds a column.
func (d *Decoder) with(t Tuple, field typing.Field, v typing.Value) (Tuple, error) {
	shape, err := t.Shape.derive("+"+field.Type.String()+" "+field.Name, func() []typing.Field {
		field.Name = strings.Clone(field.Name)
		return append(slices.Clone(t.Shape.Fields), field)
	})
	values := d.allocate(len(t.Values) + 1)
	copy(values, t.Values)
	values[len(t.Values)] = v
	return Tuple{shape, values}, err
}

// pick takes the named columns, which must be distinct, in the order given.
func (d *Decoder) pick(t Tuple, names []string) (Tuple, error) {
	values := d.allocate(len(names))
	for i, name := range names {
		at, found := t.Shape.find(name)
		if !found {
			return Tuple{}, fmt.Errorf("%w: the row has no column %q", ErrNoKey, name)
		}
		values[i] = t.Values[at]
	}
	shape, err := t.Shape.derive("="+strings.Join(names, "\x00"), func() []typing.Field {
		fields := make([]typing.Field, len(names))
		for i, name := range names {
			fields[i] = t.Shape.Fields[t.Shape.index[name]]
		}
		return fields
	})
	return Tuple{shape, values}, err
}

// renamed gives a column a name that no other column of t has.
func renamed(t Tuple, at int, name string) Tuple {
	t.Shape, _ = t.Shape.derive(">"+strconv.Itoa(at)+" "+name, func() []typing.Field {
		fields := slices.Clone(t.Shape.Fields)
		fields[at].Name = strings.Clone(name)
		return fields
	})
	return t
}

// schemalessTuple makes a tuple of columns that have no schema.
func (d *Decoder) schemalessTuple(cache *shapeCache, hint *Shape, names []string, values []typing.Value) (Tuple, error) {
	cache.names = append(cache.names[:0], names...)
	defer clear(cache.names)
	shape, err := cache.shape(hint)
	return Tuple{shape, values}, err
}

func (t Tuple) get(column string) (v typing.Value, found bool) {
	at, found := t.Shape.find(column)
	if !found || t.Values == nil {
		return typing.Value{}, false
	}
	return t.Values[at], true
}

// hasOtherValue reports whether t has the column, with another value.
func (t Tuple) hasOtherValue(column string, v typing.Value) bool {
	_, found := t.get(column)
	return found && !t.hasValue(column, v)
}

// hasValue reports whether a column has the value v, which may have come with another schema or none.
func (t Tuple) hasValue(column string, v typing.Value) bool {
	own, found := t.get(column)
	if !found {
		return false
	}
	if own == v {
		return true
	}
	if own.Kind() == v.Kind() {
		return string(own.AppendKey(nil)) == string(v.AppendKey(nil))
	}
	return own.IsSet() && v.IsSet() && own.Text() == v.Text()
}
