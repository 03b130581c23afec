package tablewriter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/decode"
	"tailrace/internal/lineage"
	"tailrace/internal/remedy"
	"tailrace/typing"
)

// columnWatch is what a Writer keeps in memory while it follows the source's columns.
type columnWatch struct {
	// required has the result of requiredColumns for each topic.
	required map[string][]string
	// swaps were found for the latest plan, and are reported once it has been carried out.
	swaps []lineage.Swap
	// translated is the lineage of the events that Translate has seen.
	translated lineage.Lineage
}

func (w *Writer) hidesColumns() bool { return len(w.options.Mask)+len(w.options.Exclude) > 0 }

func (w *Writer) hides(column string) bool {
	return lineage.Rules{Options: w.options}.Hides(column)
}

// followColumns returns the table's lineage after the events, or an error if they may hold a hidden value
// in clear. The main table is planned first, so that error comes before any write.
func (w *Writer) followColumns(f *flush, t *target, arriving []string) (string, error) {
	if t != w.main {
		return "", nil
	}
	w.columns.swaps = nil
	sightings := w.sightings(f.events, arriving)
	if len(sightings) == 0 {
		return "", nil
	}
	rules := w.lineageRules(f.events)
	known, err := lineage.Of(t.table, rules)
	if err != nil {
		return "", err
	}
	found := known.Observe(sightings, rules)
	if len(found.Leaks) > 0 && t.freshness == cached {
		// Another instance may have seen the events that explain these columns.
		return "", fmt.Errorf("table %q: %w", t.name, destinations.ErrTableChanged)
	}
	var problems []error
	for _, leak := range found.Leaks {
		problems = append(problems, fmt.Errorf("table %q takes no more events: %s", w.options.Name, leak.Explain(w.options)))
	}
	if len(problems) > 0 {
		return "", errors.Join(problems...)
	}
	if !t.appendOnly {
		w.columns.swaps = found.Swaps
	}
	return known.Encode()
}

// checkStoredInClear returns an error if a table has a column at which followColumns would have stopped.
// It follows the events from the first that it is given, since the table may be older than its lineage.
func (w *Writer) checkStoredInClear(decoded []events.Event) error {
	if !w.hidesColumns() {
		return nil
	}
	if w.columns.translated == nil {
		w.columns.translated = lineage.Lineage{}
	}
	rules := w.lineageRules(decoded)
	leaks := w.columns.translated.Observe(w.sightings(decoded, nil), rules).Leaks
	if len(leaks) == 0 {
		return nil
	}
	stored, err := lineage.Of(w.main.table, rules)
	if err != nil {
		return err
	}
	for _, leak := range leaks {
		for _, t := range w.targets {
			if t.table.Index(leak.Column) >= 0 && !stored.Cleared(leak) {
				return fmt.Errorf("table %q may hold hidden values in clear: %s. Once the column is hidden, and not before, %s",
					t.name, leak.Explain(w.options), remedy.Rebuild)
			}
		}
	}
	return nil
}

func (w *Writer) lineageRules(decoded []events.Event) lineage.Rules {
	rules := lineage.Rules{Options: w.options}
	if !w.hidesColumns() {
		return rules
	}
	if w.columns.required == nil {
		w.columns.required = map[string][]string{}
	}
	var topics []string
	for i := range decoded {
		topic := cmp.Or(decoded[i].Record.Topic, w.options.Name)
		if slices.Contains(topics, topic) {
			continue
		}
		topics = append(topics, topic)
		if _, resolved := w.columns.required[topic]; !resolved {
			w.columns.required[topic] = w.requiredColumns(topic)
		}
		rules.Required = append(rules.Required, w.columns.required[topic]...)
	}
	return rules
}

// requiredColumns also goes by the table's name, which `tailrace apply` can set apart from the topic.
func (w *Writer) requiredColumns(topic string) []string {
	named := union(w.env.Config.RequiredHiddenColumns(topic), w.env.Config.RequiredHiddenColumns(w.options.Name))
	return slices.DeleteFunc(named, func(column string) bool { return !w.hides(column) })
}

// sightings returns the events' sets of columns, the earliest first. If nothing is hidden, only a mirror's
// schemas are of interest. arriving are the topics that the next plan adds to the table's, in its order.
func (w *Writer) sightings(decoded []events.Event, arriving []string) []lineage.Sighting {
	hidesColumns := w.hidesColumns()
	if !hidesColumns && !w.WritesMirror() {
		return nil
	}
	list := sightingList{fieldsOf: w.sourceFields, indexes: map[sightingID]int{}}
	if topics := slices.Concat(w.main.table.Topics, arriving); len(topics) > 0 {
		list.firstTopic = topics[0]
	}
	for i := range decoded {
		e := &decoded[i]
		if !e.IsPending() || e.Truncate {
			continue
		}
		coverage := coverageOf(e)
		if hidesColumns || coverage == lineage.Schema {
			list.add(e, e.SourceShape, coverage)
		}
		if hidesColumns && !w.options.Append { // an appended row has its key's columns
			list.add(e, e.Key.Shape, lineage.Fragment)
		}
		if !e.Position.None() {
			list.previous = e.Position
		}
	}
	return list.sorted()
}

func coverageOf(e *events.Event) lineage.Coverage {
	switch {
	case e.SourceShape == nil || e.Partial:
		return lineage.Fragment
	case e.Document:
		return lineage.Document
	case listsAllColumns(e):
		return lineage.Schema
	case e.Op == cdc.Upsert:
		return lineage.Row
	}
	return lineage.Fragment
}

// sightingList groups events by their columns.
type sightingList struct {
	fieldsOf   func(*decode.Shape) []typing.Field
	firstTopic string
	entries    []sightingEntry
	indexes    map[sightingID]int
	// schema is the latest event's that had one, and previous the latest position.
	schema   sightingID
	previous cdc.Position
}

type sightingID struct {
	topic    string
	shape    *decode.Shape
	coverage lineage.Coverage
}

type sightingEntry struct {
	lineage.Sighting
	// preceding is the position that came before its first event. It orders events that have none.
	preceding cdc.Position
}

func (l *sightingList) add(e *events.Event, shape *decode.Shape, coverage lineage.Coverage) {
	if shape == nil {
		return
	}
	id := sightingID{topic: e.Record.Topic, shape: shape, coverage: coverage}
	if coverage == lineage.Schema && id != l.schema {
		delete(l.indexes, id) // a schema that returns after another is a change of its own
		l.schema = id
	}
	index, listed := l.indexes[id]
	if !listed {
		index = len(l.entries)
		l.indexes[id] = index
		sighting := lineage.Sighting{Source: l.sourceOf(id.topic), Coverage: coverage, Fields: l.fieldsOf(shape)}
		l.entries = append(l.entries, sightingEntry{Sighting: sighting, preceding: l.previous})
	}
	if e.Position.None() {
		return
	}
	entry := &l.entries[index]
	if entry.First.None() || e.Position.Compare(entry.First) < 0 {
		entry.First = e.Position
	}
	if e.Position.Compare(entry.Last) > 0 {
		entry.Last = e.Position
	}
}

func (l *sightingList) sourceOf(topic string) string {
	l.firstTopic = cmp.Or(l.firstTopic, topic)
	if topic == l.firstTopic {
		return ""
	}
	return topic
}

// sourceFields leaves out an append table's copies of key columns, which are hidden with those columns.
// It also leaves out the source column, which ends a key.
func (w *Writer) sourceFields(shape *decode.Shape) []typing.Field {
	if !w.options.Append {
		own := w.SourceColumn()
		return slices.DeleteFunc(slices.Clone(shape.Fields), func(f typing.Field) bool { return own != "" && f.Name == own })
	}
	return slices.DeleteFunc(slices.Clone(shape.Fields), func(f typing.Field) bool {
		original, isCopy := decode.KeyCopyOf(f.Name)
		isOriginal := func(other typing.Field) bool { return other.Name == original }
		return isCopy && (w.hides(original) || slices.ContainsFunc(shape.Fields, isOriginal))
	})
}

func (l *sightingList) sorted() (sightings []lineage.Sighting) {
	slices.SortStableFunc(l.entries, func(a, b sightingEntry) int {
		return cmp.Or(a.First, a.preceding).Compare(cmp.Or(b.First, b.preceding))
	})
	for _, entry := range l.entries {
		sightings = append(sightings, entry.Sighting)
	}
	return sightings
}

// reportSwaps warns of the columns that the source may have replaced by a converted copy.
func (w *Writer) reportSwaps(log *zap.Logger) {
	for _, swap := range w.columns.swaps {
		log := log.With(zap.Strings("gone", swap.Gone), zap.Strings("changed", swap.Replaced))
		isClear := func(column string) bool { return w.options.Keeps(column) && !w.hides(column) }
		if slices.ContainsFunc(swap.Gone, w.hides) && slices.ContainsFunc(swap.Replaced, isClear) {
			log.Warn("a hidden column left the schema as a column in clear changed; " +
				"if the hidden one was renamed to it, hide that name too and rebuild the table")
			continue
		}
		log.Warn("a column left the schema as another changed its type or came back; if the source copied the column and renamed the copy, " +
			"rows that have not changed since hold the old values, and newer rows the converted ones: take a snapshot")
	}
}
