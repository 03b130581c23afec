package tablewriter

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tailrace/applier/internal/events"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/naming"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Describe reads the tables, unless they are known, and returns an error unless they can go on from
// the batches' checkpoints and topics. The batches may be empty. It changes no table.
func (w *Writer) Describe(ctx context.Context, batches []*events.Batch) error {
	_, withinSchema := w.env.Config.Routing.Split(w.options.Name)
	if err := destinations.CheckTableName(withinSchema); err != nil {
		return err
	}
	if naming.IsProgressTable(w.options.Name) {
		return fmt.Errorf("table name %q is kept for Tailrace's progress table: give this topic's table another name, or leave the topic out", w.options.Name)
	}
	if err := w.env.Config.CheckSchema(w.options); err != nil {
		return err
	}
	for _, t := range w.targets {
		if err := w.describe(ctx, t); err != nil {
			return err
		}
		if _, err := w.admit(t, batches, nil); err != nil {
			return err
		}
	}
	if err := w.options.Check(nil); err != nil {
		return err
	}
	return w.checkLayout(ctx)
}

// describe reads the table unless its description is known.
func (w *Writer) describe(ctx context.Context, t *target) error {
	if t.freshness != undescribed {
		return nil
	}
	earlier := t.table
	err := w.call(ctx, "describe", t, func() (err error) {
		t.table, err = w.env.Destination.Describe(ctx, t.name)
		return err
	})
	if err != nil {
		return err
	}
	t.freshness = fresh
	t.isReconciled = false
	if w.reader != nil { // a merger reads no records
		w.reader.ExpectWidth(w.mostColumns())
	}
	w.versions.isFresh = false
	if t.table.Streaming != schemaevo.NeverStreamed {
		w.env.everStreamed.Store(t.name, true)
	}
	if t == w.main {
		w.notePruned(earlier)
		w.env.descriptions.Store(w.options.Name, Description{Table: t.table, Options: w.options})
	}
	return nil
}

// mostColumns is the width of the widest target. A history table keeps the columns that its mirror has dropped.
func (w *Writer) mostColumns() (most int) {
	for _, t := range w.targets {
		most = max(most, len(t.table.Columns))
	}
	return most
}

// refreshDescriptions reads the cached tables again. It returns ErrTableChanged if someone has changed one.
func (w *Writer) refreshDescriptions(ctx context.Context) error {
	for _, t := range w.targets {
		if t.freshness != cached {
			continue
		}
		before := t.table
		t.freshness = undescribed
		if err := w.describe(ctx, t); err != nil {
			return err
		}
		if !t.table.Equal(before) {
			return fmt.Errorf("table %q: %w", t.name, destinations.ErrTableChanged)
		}
	}
	return nil
}

func (w *Writer) forgetDescriptions() {
	for _, t := range w.targets {
		t.freshness = undescribed
	}
}

// admit returns an error unless the described table may take the batches. It returns the part of the
// Arrival that comes from the topics and the options. The batches' events may be nil.
func (w *Writer) admit(t *target, batches []*events.Batch, decoded []events.Event) (schemaevo.Arrival, error) {
	for _, b := range batches {
		checkpoint := b.Before
		if t == w.history {
			checkpoint.Table = t.name
			checkpoint.TableID = checkpoint.HistoryID
		}
		if err := checkpoint.CheckContinuesIn(t.table, w.env.Destination.String()); err != nil {
			return schemaevo.Arrival{}, err
		}
	}
	arrival := schemaevo.Arrival{
		Log:        t.appendOnly,
		SoftDelete: w.options.SoftDelete,
		Stream:     w.streams(),
		Shared:     w.isShared(),
		Topics:     feedingTopics(batches, decoded),
		KeyMask:    keyMask(w.options, t.table.Key),
	}
	arrival.SourceColumn = w.SourceColumn()
	if err := w.checkSourceColumn(t); err != nil {
		return schemaevo.Arrival{}, err
	}
	if err := t.table.Admits(arrival); err != nil {
		return schemaevo.Arrival{}, err
	}
	if err := w.checkRenames(t.table); err != nil {
		return schemaevo.Arrival{}, err
	}
	return arrival, w.checkSameOptions(arrival.Topics)
}

// isShared reports whether the user allows several topics to feed the table.
func (w *Writer) isShared() bool {
	return slices.ContainsFunc(w.env.Config.SharedTables, func(name string) bool {
		// An entry without a schema stands for the table of that name in each schema.
		return naming.RefOf(w.env.Config.Renamed(w.options, name).Name) == naming.RefOf(w.options.Name)
	})
}

// feedingTopics returns the batches' topics that feed the table. A topic that may be Debezium's own counts
// only once it has a change. Otherwise the heartbeats and the schema changes of prefix "shop" would
// meet in a table of that name.
func feedingTopics(batches []*events.Batch, decoded []events.Event) (topics []string) {
	for _, b := range batches {
		if b.Topic == "" || slices.Contains(topics, b.Topic) {
			continue
		}
		isChangeOfTopic := func(e *events.Event) bool { return e.IsPending() && e.Record.Topic == b.Topic }
		if !mayBeDebeziumsOwn(b.Topic) || events.Any(decoded, isChangeOfTopic) {
			topics = append(topics, b.Topic)
		}
	}
	return topics
}

// mayBeDebeziumsOwn reports whether a topic is named like one for schema changes, transactions or heartbeats.
func mayBeDebeziumsOwn(topic string) bool {
	_, afterPrefix, _ := strings.Cut(topic, ".")
	return afterPrefix == "" || afterPrefix == "transaction" || strings.HasPrefix(topic, "__debezium-heartbeat.")
}

// checkSameOptions returns an error if one of the topics has other options than the table was given.
func (w *Writer) checkSameOptions(topics []string) error {
	for _, topic := range topics {
		if slices.Contains(w.checkedTopics, topic) {
			continue
		}
		// The flags of `tailrace apply` can set the name and the key.
		options := w.env.OptionsFor(topic, w.options.Name)
		options.Name = w.options.Name
		options.Schema = w.options.Schema
		options.Key = w.options.Key
		if !reflect.DeepEqual(options, w.options) {
			return fmt.Errorf("topic %q shares table %q with another, but has different options: set them by the table's name", topic, w.options.Name)
		}
		w.checkedTopics = append(w.checkedTopics, topic)
	}
	return nil
}

// keyMask is a fingerprint of the secret and of the key's columns that it masks. It is stored.
func keyMask(options config.Table, key []string) string {
	masked := slices.DeleteFunc(slices.Sorted(slices.Values(key)), func(column string) bool { return !options.Masks(column) })
	if len(masked) == 0 {
		return ""
	}
	columns := typing.NewString("\x00" + strings.Join(masked, "\x00"))
	return typing.Mask(columns, []byte(options.MaskKey.Reveal())).Text()[:16]
}
