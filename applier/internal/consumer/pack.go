package consumer

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/decode"
)

const (
	// Memory is allocated for many records at a time, but for few enough that a quiet topic wastes little.
	blockBytes   = 32 << 10
	blockRecords = 32
	// What is larger gets memory of its own, so that later records do not keep it from being freed.
	largestInBlock = blockBytes / 8

	// The buffer does not count schemas, so where they keep changing, records keep their own.
	maxSchemas       = 8
	recordsPerSchema = 1000
)

// packer copies one partition's records out of their fetches, without the JSON schema that each
// repeats and that is most of its size. A decoder reads packed records as they are. Anything else that
// needs the value must call decode.Unpack. The zero packer is ready for use.
type packer struct {
	// schemas has the latest first.
	schemas []*decode.SchemaPrefix
	// newSchemas and packed count since the last release.
	newSchemas, packed int
	// spareBytes and spareRecords are what is left of the current blocks.
	spareBytes   []byte
	spareRecords []kgo.Record
}

// pack returns a copy that shares no memory with the record.
func (p *packer) pack(record *kgo.Record) *kgo.Record {
	value := record.Value
	schema := p.schemaOf(value)
	if schema != nil {
		value = value[len(schema.Bytes):]
	}
	p.packed++
	packed := p.newRecord(len(value))
	*packed = *record
	packed.Context = nil
	if schema != nil {
		packed.Context = schema
	}
	packed.Key = p.copyOf(record.Key)
	packed.Value = p.copyOf(value)
	packed.Headers = slices.Clone(record.Headers)
	for i := range packed.Headers {
		header := &packed.Headers[i]
		name := p.copyOf([]byte(header.Key))
		header.Key = unsafe.String(unsafe.SliceData(name), len(name)) // nothing changes the copy
		header.Value = p.copyOf(header.Value)
	}
	return packed
}

// release lets go of the current blocks, so that the records packed so far can be freed.
func (p *packer) release() { *p = packer{schemas: p.schemas} }

// schemaOf returns the prefix to cut off the value, or nil.
func (p *packer) schemaOf(value []byte) *decode.SchemaPrefix {
	for _, known := range p.schemas {
		if len(value) > len(known.Bytes) && bytes.HasPrefix(value, known.Bytes) {
			return known
		}
	}
	if p.newSchemas >= maxSchemas+p.packed/recordsPerSchema {
		return nil
	}
	schema := decode.FindSchemaPrefix(value)
	if schema == nil {
		return nil
	}
	kept := p.schemas[:min(len(p.schemas), maxSchemas-1)]
	p.schemas = slices.Insert(kept, 0, schema)
	p.newSchemas++
	return schema
}

func (p *packer) newRecord(valueSize int) *kgo.Record {
	if valueSize > largestInBlock {
		return new(kgo.Record)
	}
	if len(p.spareRecords) == 0 {
		p.spareRecords = make([]kgo.Record, min(p.packed, blockRecords))
	}
	record := &p.spareRecords[0]
	p.spareRecords = p.spareRecords[1:]
	return record
}

// copyOf tells nil from empty, as Kafka does.
func (p *packer) copyOf(b []byte) []byte {
	switch {
	case b == nil:
		return nil
	case len(b) == 0:
		return []byte{}
	case len(b) > largestInBlock:
		return bytes.Clone(b)
	case len(b) > len(p.spareBytes):
		p.spareBytes = make([]byte, min(len(b)*p.packed, blockBytes))
	}
	copied := p.spareBytes[:len(b):len(b)]
	copy(copied, b)
	p.spareBytes = p.spareBytes[len(b):]
	return copied
}
