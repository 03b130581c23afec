package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tailrace/internal/decode/avro"
	"tailrace/internal/decode/registry"
	"tailrace/typing"
)

type avroSchema struct {
	*avro.Schema
	id     registry.ID
	layout *layout
	// plan is set for an envelope or a key.
	plan *avro.Plan
}

// liftedScalars is what a plan left out of a message's JSON, and what is needed to convert the
// message again in full. It is empty if no plan was used.
type liftedScalars struct {
	schema  *avroSchema
	encoded []byte
	// after has the after image's scalars, until the next message is opened.
	after []avro.Scalar
}

func (d *Decoder) openAvro(ctx context.Context, id registry.ID, encoded []byte, cache *schemaCache) (message, error) {
	schema, err := d.avroSchema(ctx, id, cache)
	if err != nil {
		return message{}, err
	}
	if schema.plan == nil {
		return d.avroToJSON(schema, encoded)
	}
	payload, scalars, err := schema.plan.Append(d.scratch[:0], d.scalars[:0], encoded)
	d.scalars = scalars
	if err != nil { // the full conversion words the error
		return d.avroToJSON(schema, encoded)
	}
	lifted := liftedScalars{schema: schema, encoded: encoded, after: scalars}
	return message{layout: schema.layout, payload: d.keepPayload(payload), lifted: lifted}, nil
}

// avroSchema fetches and compiles a schema, unless the cache has it.
func (d *Decoder) avroSchema(ctx context.Context, id registry.ID, cache *schemaCache) (_ *avroSchema, err error) {
	if cached := cache.avro[id]; cached != nil {
		return cached, nil
	}
	schema := &avroSchema{id: id}
	if schema.Schema, err = d.fetchSchema(ctx, id); err != nil {
		return nil, err
	}
	if schema.layout, err = cache.compile(schema.Connect); err != nil {
		return nil, err
	}
	if cache.planAvro != nil {
		schema.plan = cache.planAvro(schema.Schema, schema.layout)
	}
	if cache.avro == nil || len(cache.avro) >= maxSchemas {
		cache.avro = map[registry.ID]*avroSchema{}
	}
	cache.avro[id] = schema
	return schema, nil
}

// planKey converts a key whole. Every envelope comes with one, so goavro would add its allocations to each.
func planKey(schema *avro.Schema, _ *layout) *avro.Plan {
	return schema.Plan(func([]string, avro.Type) int { return avro.Write })
}

// planEnvelope makes a plan that hands the after image's scalars straight to their readers, and drops
// the scalars that nothing reads. The rest becomes JSON, and is read like any other envelope.
func planEnvelope(schema *avro.Schema, l *layout) *avro.Plan {
	isOtherMember := func(member typing.Field) bool { return !isEnvelopeMember(member.Name) }
	if l.image == nil || l.rootErr != nil || slices.ContainsFunc(l.root.Fields, isOtherMember) {
		return nil
	}
	return schema.Plan(func(path []string, t avro.Type) int {
		member := path[0]
		isConnectorTime := len(path) == 1 && (member == "ts_ms" || member == "ts_us" || member == "ts_ns")
		isUnusedSourceField := len(path) == 2 && member == "source" && new(source).member(path[1]) == nil
		switch {
		case isConnectorTime, isUnusedSourceField:
			return avro.Discard
		case len(path) == 2 && member == "after":
			if at, found := l.image.find(path[1]); found && l.image.readers[at].avroType == t {
				return at
			}
		}
		return avro.Write
	})
}

// fillIn sets the columns of an after image that its JSON left out.
func (a *liftedScalars) fillIn(after Tuple) (err error) {
	for i := range a.after {
		scalar := &a.after[i]
		read := after.Shape.readers[scalar.Slot].scalar
		if after.Values[scalar.Slot], err = read(scalar.Number, scalar.Bytes); err != nil {
			return err
		}
	}
	return nil
}

// withFullJSON converts a message again without its plan. Only a good envelope is read through a
// plan, so errors are worded the same with or without one.
func (d *Decoder) withFullJSON(m message) (message, error) {
	if m.lifted.schema == nil {
		return m, nil
	}
	return d.avroToJSON(m.lifted.schema, m.lifted.encoded)
}

func (d *Decoder) avroToJSON(schema *avroSchema, encoded []byte) (message, error) {
	payload, err := schema.AppendJSON(d.scratch[:0], encoded)
	switch {
	case errors.Is(err, avro.ErrTooLarge):
		return message{}, fmt.Errorf("%w: %w", ErrOverLimit, err)
	case err != nil:
		return message{}, fmt.Errorf("schema %s: %w; if all records fail so, check TAILRACE_SCHEMA_REGISTRY_URL and TAILRACE_SCHEMA_REGISTRY_IDS", schema.id, err)
	}
	return message{layout: schema.layout, payload: d.keepPayload(payload)}, nil
}

// keepPayload moves a payload out of the scratch space, and gives nil for null.
func (d *Decoder) keepPayload(payload []byte) []byte {
	const keptScratch = 1 << 20
	if isNull(payload) {
		return nil
	}
	if cap(payload) > keptScratch { // too large to keep as scratch space, so it needs no copy
		return payload
	}
	d.scratch = payload
	return append(d.avroJSON.Take(len(payload))[:0], payload...)
}
