// Package decode turns a Kafka record's key and value into an event with typed values.
package decode

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/internal/decode/avro"
	"tailrace/internal/decode/registry"
	"tailrace/internal/decode/scan"
	"tailrace/internal/snapshots"
	"tailrace/internal/watermark"
	"tailrace/typing"
)

// Errors that say more than "undecodable".
var (
	ErrNoKey       = errors.New("the change has no key")
	ErrUnsupported = errors.New("the operation is not supported")
	ErrOverLimit   = errors.New("the record is over a limit")
)

// Errors that are not the record's fault.
var (
	// ErrRegistryUnreachable is transient: the registry is unreachable, so decode the record again later.
	ErrRegistryUnreachable = registry.ErrUnreachable
	// ErrSetup is permanent until a setting changes.
	ErrSetup = registry.ErrSetup
)

// Event is a decoded record. Its strings share the record's memory.
type Event struct {
	// Ignored marks a record that changes no row. The other fields are then meaningless.
	Ignored bool
	// Truncate marks the emptying of the table. The event has no key and no row.
	Truncate bool
	Op       cdc.Op
	// DebeziumOp is Debezium's op: 'c', 'u', 'r', 'd' or 't'. It is 0 if the record does not say.
	DebeziumOp byte
	// Created marks an insert or a snapshot read, for which the mirror has no earlier values.
	Created bool
	// Partial marks a row whose absent columns are unchanged rather than NULL.
	Partial bool
	// UnchangedMayBeNull marks a row in which every untouched column is unchanged, even one that is NULL at
	// the source. A placeholder, in contrast, always stands for a value.
	UnchangedMayBeNull bool
	// Document marks a row from MongoDB, where each row has columns of its own.
	Document bool
	// TextTyping is what the source has said of strings whose column has no type in the tuple's shape.
	TextTyping TextTyping
	// MayHavePlaceholders reports whether the connector can send placeholders for unchanged (TOAST) values.
	MayHavePlaceholders bool
	// NoneUnchanged saves a search of Row for unchanged values: Decode found none. False proves nothing.
	NoneUnchanged bool
	// NullMayBeUnchanged marks a row in which a NULL in an ColumnsWithoutPlaceholder column may be an unchanged value.
	NullMayBeUnchanged bool
	// MayHaveBareDecimals marks an event whose JSON values are to be tried with BareDecimal.
	MayHaveBareDecimals bool
	// Loose marks an event from an initial snapshot, or one without a position.
	Loose bool
	// Snapshot is the event's part in an initial or blocking snapshot.
	Snapshot snapshots.Marker
	// PositionsIncrease marks a streamed event of a connector whose positions rise along a partition.
	PositionsIncrease bool
	// MayPredateSnapshot marks a streamed event whose position can lie before a snapshot that does not
	// hold its change, because its transaction was open at the time.
	MayPredateSnapshot bool
	// HasPreviousCommit marks a PostgreSQL event that says where the transaction before its own committed.
	HasPreviousCommit bool
	// Removal says whether the record is a delete event or a null value. It is set even if the key cannot be read.
	Removal Removal
	// MergesShards is set if Options.Key leaves out the column that topic routing adds to the key, so
	// that rows of different shards can have the same key.
	MergesShards bool
	// TopicFacts is what is remembered of the topic, as of this event. Store it before the event's row,
	// and give it to Decoder.RestoreTopicFacts after a restart.
	TopicFacts TopicFacts
	// KeyFormat is the key's format, to be stored for Decoder.DecodeTombstone. It is empty for a tombstone.
	KeyFormat string
	Position  cdc.Position
	// StreamLSN is how far the PostgreSQL connector had streamed when a snapshot read the row. In the
	// middle of a transaction, that is past Position.
	StreamLSN uint64
	// Serial tells apart the changes of one key at one position, and is the same when the
	// connector sends a change again. It does not order them.
	Serial Serial
	// CommitTime is in Unix microseconds, or 0.
	CommitTime int64
	// Log and Origin say what CommitTime proves of other events.
	Log    watermark.Log
	Origin watermark.Origin
	// ID is the event's own id, if it has one.
	ID string
	// SourceTable is the qualified name that an envelope gives, or empty.
	SourceTable string
	// Connector is the topic prefix that an envelope gives as its source's name, or empty.
	Connector string
	Key       Tuple
	// OldKey has values only for the create half of a key change.
	OldKey Tuple
	// Row has values only for an upsert. Otherwise it has at most a shape.
	Row Tuple
}

// Removal is the way in which a record says that its key has no row.
type Removal uint8

// The kinds of Removal.
const (
	NoRemoval Removal = iota
	DeleteEvent
	// NullValue is a tombstone. Its Op is Delete if its headers give it a position.
	NullValue
)

// Serial is a 128-bit number, the high half first.
type Serial [2]uint64

// Tuple is a list of values with their columns.
type Tuple struct {
	Shape  *Shape
	Values []typing.Value
}

// Factory holds what the decoders of all tables share. It is safe for concurrent use.
type Factory struct {
	cfg      config.Decoding
	registry *registry.Registry
}

// NewFactory does no I/O.
func NewFactory(cfg config.Decoding) *Factory {
	return &Factory{cfg: cfg, registry: registry.New(cfg.Registry)}
}

// Ping tries the schema registry, if one is set.
func (f *Factory) Ping(ctx context.Context) error { return f.registry.Ping(ctx) }

// Options adjust the Decoder of one table.
type Options struct {
	// Key, if not empty, are the columns to use as the key in place of the message's.
	Key []string
	// Append makes a row of every record except tombstones, truncates and Debezium's own messages.
	// The event's Op is always Upsert, and it has no Key: the message's key goes into the row.
	Append bool
	// KeepAbsent makes a column that an insert or an update lacks unchanged, rather than NULL.
	KeepAbsent bool
	// Hidden, if set, reports whether a column will be masked or excluded. With Append, a message key
	// that repeats such a column is named after it, so that it can be hidden too. See KeyCopyOf.
	Hidden func(column string) bool
	// ColumnFor, if set, gives all names of a renamed column the same name. A column of Key is then found
	// under any of them. Events keep the record's names until they are given to Renamed.
	ColumnFor func(source string) string
}

// Decoder decodes the records of one table, and remembers their schemas. It is not safe for
// concurrent use.
type Decoder struct {
	factory     *Factory
	options     Options
	values      valueReader
	fetchSchema func(context.Context, registry.ID) (*avro.Schema, error)

	// This is the Decoder's state: all that decides, besides the record, what Decode returns. hasStateOf compares it.
	topic topicMemory
	// key is Options.Key, under the names that the record at hand has.
	key []string
	// tableColumns is nil until the table exists. columnChanges counts how often it has changed.
	tableColumns  []typing.Field
	columnChanges int

	// These caches only save work. The data schemas are those inside CloudEvents.
	keySchemas, valueSchemas, dataSchemas      schemaCache
	schemalessKeys, scalarKeys, schemalessRows shapeCache
	sourceTables                               sourceTables
	lastKeyFormat                              cachedKeyFormat
	keyFormats                                 map[string]compiledKeyFormat

	// spare is the unused end of the block that allocate cuts from.
	spare []typing.Value
	// Avro is converted to JSON in scratch, and then copied to avroJSON, where events can point to it.
	scratch  []byte
	avroJSON scan.Arena
	scalars  []avro.Scalar
}

// NewDecoder returns a Decoder for one table.
func (f *Factory) NewDecoder(options Options) *Decoder {
	d := &Decoder{factory: f, options: options, key: options.Key, values: newValueReader(f.cfg.Placeholder)}
	d.fetchSchema = f.registry.Schema
	d.keySchemas.compile = d.values.compileLayout
	d.valueSchemas.compile = d.values.compileLayout
	d.dataSchemas.compile = d.values.compileLayout
	d.keySchemas.planAvro = planKey
	d.valueSchemas.planAvro = planEnvelope
	return d
}

// ExpectKey tells the Decoder the key of a table that exists, under the source's names. Without it,
// a tombstone that comes before any value cannot be read if its key does not name its columns.
func (d *Decoder) ExpectKey(key []typing.Field) { d.topic.expectKey(key) }

// RestoreTopicFacts gives the Decoder the TopicFacts of the events that earlier Decoders of its table returned.
func (d *Decoder) RestoreTopicFacts(facts TopicFacts) { d.topic.restoreFacts(facts) }

// Decode decodes one record, whose bytes must not change while the event is in use. Errors quote
// none of the record's values. Any error but ErrRegistryUnreachable and ErrSetup is the record's fault.
func (d *Decoder) Decode(ctx context.Context, record *kgo.Record) (Event, error) {
	if size := len(record.Key) + len(record.Value); size > maxRecordBytes {
		return Event{}, fmt.Errorf("%w: it has %d bytes, and the most is %d; leave large columns out with the connector's column.exclude.list",
			ErrOverLimit, size, maxRecordBytes)
	}
	if err := checkHeaders(record); err != nil {
		return Event{}, err
	}
	c := change{record: record}
	err := d.readValue(ctx, &c)
	if err == nil {
		err = d.readPartialRow(ctx, &c)
	}
	if err == nil && !c.Ignored && !c.Truncate {
		c.Removal = c.removal()
		err = d.readKey(ctx, &c)
	}
	if err == nil && d.options.KeepAbsent {
		err = d.keepAbsentColumns(&c)
	}
	if err != nil {
		return Event{Removal: c.Removal}, err
	}
	if !c.MayHavePlaceholders { // the connector is not known for them, so only the event can show it
		c.MayHavePlaceholders = hasUnchanged(c.Row.Values) || d.deleteHasPlaceholder(&c)
	}
	c.Document = c.isDocument()
	c.MayHaveBareDecimals = d.mayHaveBareDecimals(&c)
	if err := d.finishDocument(&c); err != nil {
		return Event{Removal: c.Removal}, err
	}
	c.NoneUnchanged = !hasUnchanged(c.Row.Values)
	c.NullMayBeUnchanged = d.nullMayBeUnchanged(&c)
	c.TopicFacts |= d.topic.factsToStore()
	return c.Event, nil
}

// hasUnchanged runs for each event, so it does without the calls that slices.ContainsFunc would make.
func hasUnchanged(values []typing.Value) bool {
	for i := range values {
		if values[i].IsUnchanged() {
			return true
		}
	}
	return false
}

// readKey reads the record's key. A key without a schema takes the types of its row, so it stays
// untyped if the row has no schema either.
func (d *Decoder) readKey(ctx context.Context, c *change) (err error) {
	earlierSchema := d.topic.rowSchema()
	if c.format != formatTombstone && c.layout == nil {
		d.topic.typeKeysBy(nil)
	}
	if d.options.Append {
		err = d.appendRow(ctx, c)
	} else {
		err = d.findKey(ctx, c)
	}
	if err != nil { // a bad record must not change how later keys are read
		d.topic.typeKeysBy(earlierSchema)
	}
	return err
}

// change is an event while it is being decoded.
type change struct {
	Event
	record *kgo.Record
	format recordFormat
	layout *layout
	// value is the message that has the row.
	value  message
	sender partialSender
	// before is the old row, unparsed. In a delete, its non-key columns can hold made-up values.
	before []byte
	// postgres is set if the source is or may be PostgreSQL.
	postgres bool
	idOrigin idOrigin
}

func (c *change) removal() Removal {
	switch {
	case c.format == formatTombstone:
		return NullValue
	case c.Op == cdc.Delete:
		return DeleteEvent
	}
	return NoRemoval
}

// recordFormat is the way in which a record's value describes a change.
type recordFormat uint8

const (
	formatTombstone recordFormat = iota
	formatEnvelope
	// formatMongo is MongoDB's envelope, whose images are strings of JSON.
	formatMongo
	formatPhoenix
	// formatFlattened is a row with the op or __deleted that ExtractNewRecordState adds.
	formatFlattened
	// formatPlain is an object with no sign of where it comes from, or in append mode any value.
	formatPlain
)

// allocate returns n NULLs, cut from a block that serves many tuples.
func (d *Decoder) allocate(n int) []typing.Value {
	const block = 255 // just under 8 KiB, which is still in the cache when it is filled
	if len(d.spare) < n {
		d.spare = make([]typing.Value, max(n, block))
	}
	values := d.spare[:n:n]
	d.spare = d.spare[n:]
	return values
}

// ReleaseMemory releases the current block of values. Call it when the topic is idle: the values already
// handed out point into their records, so the block would keep those records in memory.
func (d *Decoder) ReleaseMemory() { d.spare = nil }

// view shares b's memory, which saves an allocation for every text value.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
