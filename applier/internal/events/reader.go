package events

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/decode"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
	"tailrace/internal/watermark"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Reader turns one table's records into events. It is not safe for concurrent use, except where a method says so.
type Reader struct {
	cfg        *config.Config
	options    config.Table
	log        *zap.Logger
	decoder    *decode.Decoder
	projector  *projector
	keyFormats keyFormats
	source     sourceColumn
	recordKeys keyHasher
	widths     widths
	// decoderCopy is the decoder as the latest large write left it, or nil.
	decoderCopy atomic.Pointer[decode.Copy]

	// These keep each warning to one line in the log.
	doubtfulColumns map[string]bool
	warnedOfShards  bool
}

// NewReader returns a Reader for the topics that have the given options. source names the table's source column, or is empty.
func NewReader(cfg *config.Config, factory *decode.Factory, options config.Table, source string, log *zap.Logger) *Reader {
	decoding := decode.Options{
		Key: options.Key, Append: options.Append, KeepAbsent: options.KeepAbsentColumns,
		Hidden: hiddenColumns(options), ColumnFor: renamer(options),
	}
	return &Reader{
		cfg:             cfg,
		options:         options,
		log:             log,
		decoder:         factory.NewDecoder(decoding),
		projector:       newProjector(options, log),
		source:          sourceColumn{name: source},
		doubtfulColumns: map[string]bool{},
	}
}

// ReadBatches returns an event for each record of the batches, in order, and sets each batch's After
// checkpoint. table is the one that the events are for, as it was last described.
// It stops with ErrTooWide as soon as the rows are seen to have more than a batch's MaxColumns.
func (r *Reader) ReadBatches(ctx context.Context, batches []*Batch, table schemaevo.Table) ([]Event, error) {
	defer r.decoder.ReleaseMemory()
	r.decoder.ExpectColumns(sourceFields(table))
	isNewTable := table.ID == ""
	if !isNewTable {
		r.recall(table)
	}
	r.keyFormats.restore(table.Provenance)
	width := newWidthMeter(batches, table, int(r.widths.described.Load()))
	defer r.widths.noteWrite(width)
	total := 0
	for _, b := range batches {
		total += len(b.Records)
	}
	events := make([]Event, 0, total)
	for _, b := range batches {
		from := len(events)
		events = events[:from+len(b.Records)]
		if err := r.readBatch(ctx, b, events[from:], width); err != nil {
			return nil, err
		}
	}
	if isNewTable {
		return events, checkSetup(events)
	}
	if total >= SpanRecords { // a quiet table needs no copy
		r.decoderCopy.Store(r.decoder.Copy())
	}
	return events, nil
}

// readBatch fills in an event for each record.
func (r *Reader) readBatch(ctx context.Context, b *Batch, events []Event, width *widthMeter) error {
	defer func() { b.spans = nil }() // after an error, those that are left would be out of step
	b.After = b.Before
	b.After.recentDeletes = b.Before.cloneDeletes()
	var ahead *decode.Ahead
	for i, record := range b.Records {
		if i%SpanRecords == 0 {
			ahead = b.takeSpan()
		}
		e := &events[i]
		e.Record = record
		if err := r.read(ctx, e, r.decoder.Take(ahead, i%SpanRecords, record)); err != nil {
			return err
		}
		width.add(e)
		if width.isOverLimit() {
			return ErrTooWide
		}
		b.refuseUnresolvedReset(e)
		if err := r.advance(ctx, &b.After, e); err != nil {
			return err
		}
		r.observeSource(&b.After.Source, e)
	}
	shareSeveralServers(events)
	return nil
}

// sourceFields returns the table's columns under the source's names, or none for a table that Tailrace has not written yet.
func sourceFields(table schemaevo.Table) []typing.Field {
	if table.ID == "" {
		return nil
	}
	fields := make([]typing.Field, len(table.Columns))
	for i, c := range table.Columns {
		fields[i] = typing.Field{Name: c.Source, Type: c.Type}
	}
	return fields
}

// recall gives the decoder what earlier events have shown, so that a restart changes no reading.
func (r *Reader) recall(table schemaevo.Table) {
	if !table.Log {
		var key []typing.Field
		for _, c := range table.KeyColumns() {
			if c.Source != table.SourceColumn {
				key = append(key, typing.Field{Name: c.Source, Type: c.Type})
			}
		}
		r.decoder.ExpectKey(key)
	}
	r.decoder.RestoreTopicFacts(decode.TopicFacts(table.Provenance.Habits))
}

// advance moves the checkpoint past the event, which it may find to be ignored or bad.
func (r *Reader) advance(ctx context.Context, checkpoint *Checkpoint, e *Event) error {
	if e.Ignored || r.options.Append {
		return nil
	}
	if e.Removal == decode.NullValue && !checkpoint.hasRecordKeyOf(e) {
		if err := r.readTombstone(ctx, e, checkpoint.KeyFormat); err != nil {
			return err
		}
	}
	if checkpoint.isRepeatedBy(e) {
		*e = Event{Record: e.Record}
		e.Ignored = true
		return nil
	}
	checkpoint.observeKey(e, &r.recordKeys)
	if e.IsPending() && !r.cfg.IgnoreResets {
		if reset, isReset := checkpoint.Highest.observe(e); isReset {
			r.markReset(e, reset)
		}
	}
	if e.IsPending() && e.KeyFormat != "" {
		checkpoint.KeyFormat = r.keyFormats.note(e.KeyFormat)
	}
	return nil
}

func (r *Reader) observeSource(source *watermark.Source, e *Event) {
	if !e.IsPending() {
		return
	}
	seen := watermark.Event{Log: e.Log, Origin: e.Origin, CommitTime: e.CommitTime, Topic: e.Record.Topic, RecordTime: e.Record.Timestamp}
	source.Observe(seen, r.cfg.WatermarkMargin)
}

// checkSetup returns an error if nothing could be read and a setting is missing. Beside readable
// records, one that needs the setting is only a bad event.
func checkSetup(events []Event) error {
	if Any(events, (*Event).IsPending) {
		return nil
	}
	for i := range events {
		e := &events[i]
		if errors.Is(e.Cause, decode.ErrSetup) {
			return fmt.Errorf("%s: %w", kafkaconn.DescribeRecord(e.Record), e.Cause)
		}
	}
	return nil
}

// Read fills in e from e.Record, and marks it if it is bad. An error is not the record's fault.
func (r *Reader) Read(ctx context.Context, e *Event) error { return r.read(ctx, e, nil) }

// read decodes the record, unless it was decoded ahead.
func (r *Reader) read(ctx context.Context, e *Event, decodedAhead *decode.Event) (err error) {
	switch {
	case e.Record.Attrs.IsControl():
		e.Ignored = true
		return nil
	case decodedAhead != nil:
		e.Event = *decodedAhead
	default:
		e.Event, err = r.decoder.Decode(ctx, e.Record)
	}
	return r.complete(ctx, e, err)
}

// complete applies the settings to an event that the decoder has just returned, with the given error.
func (r *Reader) complete(ctx context.Context, e *Event, err error) error {
	if err != nil {
		return r.markUndecodable(ctx, e, err)
	}
	if e.Truncate && r.options.Truncate == config.TruncateIgnore {
		e.Ignored = true
	}
	e.Position.Epoch = r.epochOf(e)
	if len(r.options.Rename) > 0 && !e.Ignored {
		r.rename(e)
	}
	e.SourceShape = e.Row.Shape
	if e.MergesShards && !r.warnedOfShards {
		r.warnedOfShards = true
		r.log.Warn("the key option leaves out the field that topic routing adds, so rows of different source tables with equal keys become one; " +
			"unless keys are unique across them, add __dbz__physicalTableIdentifier to the option and rebuild the table")
	}
	if e.NullMayBeUnchanged {
		r.warnOfDoubtfulNulls(e)
	}
	if r.projector != nil && !e.Ignored {
		r.projector.apply(e)
	}
	if r.source.name != "" && !e.Ignored {
		return r.source.addTo(e)
	}
	return nil
}

// markUndecodable marks the event as bad if the decoder's error is the record's fault, and otherwise returns an error.
func (r *Reader) markUndecodable(ctx context.Context, e *Event, err error) error {
	hasRegistry := len(r.cfg.Decoding.Registry.URLs) > 0
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, decode.ErrRegistryUnreachable):
		return fmt.Errorf("%w: %w", retry.ErrTransient, err)
	case errors.Is(err, decode.ErrSetup) && hasRegistry:
		return fmt.Errorf("%s: %w", kafkaconn.DescribeRecord(e.Record), err)
	case errors.Is(err, decode.ErrSetup): // a stray record, or else checkSetup stops at it
		e.MarkBad(dlq.Undecodable, err)
	case errors.Is(err, decode.ErrNoKey):
		e.MarkBad(dlq.NoKey, err)
	case errors.Is(err, decode.ErrUnsupported):
		e.MarkBad(dlq.Unsupported, err)
	case errors.Is(err, decode.ErrOverLimit):
		e.MarkBad(dlq.OverLimit, err)
	default:
		e.MarkBad(dlq.Undecodable, err)
	}
	return nil
}
