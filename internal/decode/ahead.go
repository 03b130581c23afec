package decode

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/decode/avro"
	"tailrace/internal/decode/registry"
)

// What a record decodes to depends only on the record and on the Decoder's state, which most records leave
// as it is. So a copy of the Decoder can decode records before their turn, on another core. The Decoder
// takes such an event only if its own state is still the copy's.

// Copy is a Decoder as it was at one moment. It never changes, and is safe for concurrent use.
type Copy struct {
	original *Decoder
	decoder  *Decoder
}

// Copy returns the Decoder as it is now.
func (d *Decoder) Copy() *Copy { return &Copy{original: d, decoder: d.clone()} }

// Ahead has the events of records that were decoded before their turn.
type Ahead struct {
	by      *Copy
	records []*kgo.Record
	// events may end before records does.
	events []Event
}

var errNotAhead = errors.New("only the Decoder itself asks the registry")

// DecodeAhead does no I/O. It stops at the first record that is bad, or from which the Decoder has something to learn.
func (c *Copy) DecodeAhead(records []*kgo.Record) *Ahead {
	d := c.decoder.clone()
	askedRegistry := false
	d.fetchSchema = func(context.Context, registry.ID) (*avro.Schema, error) {
		askedRegistry = true
		return nil, errNotAhead
	}
	ahead := &Ahead{by: c, records: records, events: make([]Event, 0, len(records))}
	for _, record := range records {
		event, err := d.Decode(context.Background(), record)
		learned := askedRegistry || d.compiledCount() != c.decoder.compiledCount() || !d.hasStateOf(c.decoder)
		if err != nil || learned {
			break
		}
		ahead.events = append(ahead.events, event)
	}
	return ahead
}

// Take returns what Decode would now return for the record, which is at the given index in ahead. It returns
// nil if that is not known. Take each event only once, since its values are the caller's to change.
func (d *Decoder) Take(ahead *Ahead, index int, record *kgo.Record) *Event {
	isDecoded := ahead != nil && index < len(ahead.events) && ahead.records[index] == record
	if !isDecoded || ahead.by.original != d || !d.hasStateOf(ahead.by.decoder) {
		return nil
	}
	return &ahead.events[index]
}

func (d *Decoder) hasStateOf(other *Decoder) bool {
	return d.topic.equal(&other.topic) && d.columnChanges == other.columnChanges && slices.Equal(d.key, other.key)
}

// compiledCount grows with each new schema or shape. Clones that each compiled their own would
// multiply the work that is done once for a shape.
func (d *Decoder) compiledCount() int {
	return d.keySchemas.compiled + d.valueSchemas.compiled + d.dataSchemas.compiled +
		d.schemalessKeys.compiled + d.scalarKeys.compiled + d.schemalessRows.compiled
}

// clone shares the compiled schemas and shapes, and nothing that decoding changes.
func (d *Decoder) clone() *Decoder {
	return &Decoder{
		factory:        d.factory,
		options:        d.options,
		values:         d.values,
		topic:          d.topic.clone(),
		key:            d.key,
		tableColumns:   d.tableColumns,
		columnChanges:  d.columnChanges,
		keySchemas:     d.keySchemas.clone(),
		valueSchemas:   d.valueSchemas.clone(),
		dataSchemas:    d.dataSchemas.clone(),
		schemalessKeys: d.schemalessKeys.clone(),
		scalarKeys:     d.scalarKeys.clone(),
		schemalessRows: d.schemalessRows.clone(),
		lastKeyFormat:  d.lastKeyFormat,
	}
}

func (c schemaCache) clone() schemaCache {
	c.recent = slices.Clone(c.recent)
	c.avro = maps.Clone(c.avro)
	return c
}

func (c shapeCache) clone() shapeCache {
	return shapeCache{known: maps.Clone(c.known), last: c.last, hint: c.hint, compiled: c.compiled}
}
