package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/internal/decode"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// event is a record on its way through the pipeline.
type event struct {
	decode.Event
	record *kgo.Record
	// source is the row's shape, which a delete with a schema has too, before the user's options changed it.
	source *decode.Shape
	// replaced counts the values that were clamped or nulled.
	replaced int32
	// reason and cause are set once the event is found to be bad.
	reason dlq.Reason
	cause  error
}

// pending reports whether the event is still to be written.
func (e *event) pending() bool { return !e.Ignored && e.cause == nil }

func (e *event) stamp() cdc.Stamp {
	return cdc.Stamp{Position: e.Position, Partition: e.record.Partition, Offset: e.record.Offset, Loose: e.Loose}
}

// reader turns one table's records into events. It is not safe for concurrent use.
type reader struct {
	cfg            *config.Config
	options        config.Table
	decoder        *decode.Decoder
	projector      *projector
	doubts         doubtfulNulls
	log            *zap.Logger
	warnedOfShards bool
}

func (a *Applier) newReader(options config.Table, log *zap.Logger) *reader {
	return &reader{
		cfg: &a.cfg, options: options, projector: newProjector(options, log), doubts: doubtfulNulls{log: log}, log: log,
		decoder: a.forms.NewDecoder(decode.Options{Key: options.Key, Append: options.Append, Hidden: hiddenColumns(options)}),
	}
}

// recall gives the decoder what earlier events have shown, so that a restart changes no reading.
func (r *reader) recall(table schemaevo.Table) {
	if !table.Log {
		var key []typing.Field
		for _, c := range table.KeyColumns() {
			key = append(key, typing.Field{Name: c.Source, Type: c.Type})
		}
		r.decoder.ExpectKey(key)
	}
	r.decoder.Recall(decode.Habits(table.Provenance.Habits))
	r.decoder.RecallKey(table.Provenance.KeyForm, table.Provenance.OtherKeyForm != "")
}

// read fills in e from its record, marking it if it is bad. An error is not the record's fault.
func (r *reader) read(ctx context.Context, e *event) error {
	if e.record.Attrs.IsControl() {
		e.Ignored = true
		return nil
	}
	var err error
	switch e.Event, err = r.decoder.Decode(ctx, e.record); {
	case err == nil:
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, decode.ErrRegistryAway):
		return fmt.Errorf("%w: %w", destinations.ErrTransient, err)
	case errors.Is(err, decode.ErrSetup) && len(r.cfg.Decoding.Registry.URLs) == 0:
		e.reason, e.cause = dlq.Undecodable, err // a stray record, or else readAll stops at it
		return nil
	case errors.Is(err, decode.ErrSetup):
		return fmt.Errorf("%s: %w", describeRecord(e.record), err)
	default:
		e.reason, e.cause = decodeReason(err), err
		return nil
	}
	e.Ignored = e.Ignored || e.Truncate && r.options.Truncate == config.TruncateIgnore
	e.Position.Epoch = r.cfg.Tables.Epoch(e.record.Topic, e.record.Partition, e.record.Offset)
	e.source = e.Row.Shape
	if e.MergesShards && !r.warnedOfShards {
		r.warnedOfShards = true
		r.log.Warn("the key option leaves out the field that topic routing adds, so rows of different source tables with equal keys become one; " +
			"unless keys are unique across them, add __dbz__physicalTableIdentifier to the option and rebuild the table")
	}
	if e.NullsInDoubt {
		r.doubts.watch(e, r.options.Keeps)
	}
	if r.projector != nil && !e.Ignored {
		r.projector.apply(e)
	}
	return nil
}

// readAll returns an event for each record of the batches, in order, and starts their checkpoints.
// proven says that the settings have read earlier records.
func (r *reader) readAll(ctx context.Context, batches []*batch, proven bool) ([]event, error) {
	defer r.decoder.Rest()
	total := 0
	for _, b := range batches {
		total += len(b.records)
	}
	events := make([]event, 0, total)
	for _, b := range batches {
		b.after = b.before
		b.after.Deleted = slices.Clone(b.before.Deleted)
		for _, record := range b.records {
			events = append(events, event{record: record})
			e := &events[len(events)-1]
			if err := r.read(ctx, e); err != nil {
				return nil, err
			}
			if e.pending() && !r.options.Append {
				e.Ignored = !e.Truncate && b.after.pairTombstone(&e.Event)
				r.findReset(&b.after, e)
			}
		}
	}
	if !proven && !slices.ContainsFunc(events, func(e event) bool { return e.pending() }) {
		if at := slices.IndexFunc(events, func(e event) bool { return errors.Is(e.cause, decode.ErrSetup) }); at >= 0 {
			return nil, fmt.Errorf("%s: %w", describeRecord(events[at].record), events[at].cause)
		}
	}
	return events, nil
}

func decodeReason(err error) dlq.Reason {
	switch {
	case errors.Is(err, decode.ErrNoKey):
		return dlq.NoKey
	case errors.Is(err, decode.ErrUnsupported):
		return dlq.Unsupported
	case errors.Is(err, decode.ErrOverLimit):
		return dlq.OverLimit
	}
	return dlq.Undecodable
}

func appendKey(b []byte, key []typing.Value) []byte {
	for _, v := range key {
		b = v.AppendKey(b)
	}
	return b
}
