package events

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/decode"
	"tailrace/internal/kafkaconn"
	"tailrace/typing"
)

// sourceColumn ends each key with the name of the record's topic. Every later step goes by the key,
// and so keeps the shards apart.
type sourceColumn struct {
	name string
	// extended maps each shape that has been checked to the one that ends in the column.
	extended map[*decode.Shape]*decode.Shape
}

// addTo returns an error if the table cannot take the event, whatever its values.
func (s *sourceColumn) addTo(e *Event) error {
	if e.Record.Topic == "" {
		return fmt.Errorf("the source column %q holds each record's topic, and a record has none: give records that name their topic, as kcat -J prints them", s.name)
	}
	for _, shape := range []*decode.Shape{e.SourceShape, e.Row.Shape, e.Key.Shape, e.OldKey.Shape} {
		if err := s.check(shape); err != nil {
			return fmt.Errorf("%s: %w", kafkaconn.DescribeRecord(e.Record), err)
		}
	}
	e.hasSourceColumn = true
	e.Key = s.extend(e.Key, e.Record.Topic)
	e.OldKey = s.extend(e.OldKey, e.Record.Topic)
	return nil
}

func (s *sourceColumn) check(shape *decode.Shape) error {
	if shape == nil || s.extended[shape] != nil {
		return nil
	}
	for _, field := range shape.Fields {
		if strings.EqualFold(field.Name, s.name) {
			return fmt.Errorf("the source has a column %q, and source_column asks for one of that name to hold the topic: "+
				"give source_column another name and, if the table exists, run `tailrace table rebuild`", field.Name)
		}
	}
	if s.extended == nil || len(s.extended) >= maxProjections {
		s.extended = map[*decode.Shape]*decode.Shape{}
	}
	own := typing.Field{Name: s.name, Type: typing.Type{Kind: typing.String}}
	s.extended[shape] = &decode.Shape{Fields: append(slices.Clone(shape.Fields), own)}
	return nil
}

func (s *sourceColumn) extend(key decode.Tuple, topic string) decode.Tuple {
	if key.Shape == nil {
		return key
	}
	_ = s.check(key.Shape) // it has passed, but the map may have been cleared since
	extended := decode.Tuple{Shape: s.extended[key.Shape]}
	if key.Values != nil {
		extended.Values = append(slices.Clip(key.Values), typing.NewString(topic))
	}
	return extended
}

// KeyAtSource returns the key's values without that of the table's source column.
func (e *Event) KeyAtSource() []typing.Value {
	if !e.hasSourceColumn || len(e.Key.Values) == 0 {
		return e.Key.Values
	}
	return e.Key.Values[:len(e.Key.Values)-1]
}
