package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"tailrace/internal/tablelayout"
)

// Table is the resolved options of one topic's table. docs/table-options.md explains each.
type Table struct {
	// Name is "schema.table" outside the default schema. See Routing.
	Name string
	// Schema is empty for the default schema.
	Schema string
	// Key, if not empty, names the key's columns, in the source's own case.
	Key []string
	// Include, Exclude, Mask and Types name source columns without regard to case. Ask Keeps,
	// Masks and TypeOf.
	Include, Exclude, Mask []string
	Types                  map[string]ColumnType
	MaskKey                Secret
	// Visible names columns that are not hidden ones under another name. It unmasks nothing.
	Visible []string
	// Rename maps a source column's name, in lower case, to the name under which it is read. Ask ColumnFor.
	// All other options go by that name.
	Rename map[string]string
	// Layout has partition_by and cluster_by.
	Layout tablelayout.Layout
	// SourceColumn, if not empty, names the column that holds each row's topic. It applies only to a shared table.
	SourceColumn string

	SoftDelete    bool
	WriteMode     WriteMode
	FlushInterval time.Duration
	// MergeInterval is the time between merges in stream mode.
	MergeInterval time.Duration
	Tier          int
	Append        bool
	History       History
	// Versions asks for a view of the history with the time in which each version of a row was valid.
	Versions   bool
	Truncate   Truncate
	OutOfRange OutOfRange
	// DropColumnsAfter is 0 for never.
	DropColumnsAfter time.Duration
	BackfillDefaults bool
	// KeepAbsentColumns is absent_columns: keep. A column that an event lacks is then unchanged, rather than NULL.
	KeepAbsentColumns bool
}

// WriteMode says whether each batch is merged into the table, or appended beside it and merged later.
type WriteMode string

// History says whether every change is kept in a history table, beside the mirror or in its place.
type History string

// Truncate says what a TRUNCATE at the source does.
type Truncate string

// OutOfRange says what becomes of a value beyond the range of its column.
type OutOfRange string

// The choices, spelled as in the settings.
const (
	WriteMerge  WriteMode = "merge"
	WriteStream WriteMode = "stream"

	HistoryOff    History = "off"
	HistoryBeside History = "beside"
	HistoryOnly   History = "only"

	TruncateApply  Truncate = "apply"
	TruncateIgnore Truncate = "ignore"

	OutOfRangeDeadLetter OutOfRange = "dead-letter"
	OutOfRangeClamp      OutOfRange = "clamp"
	OutOfRangeNull       OutOfRange = "null"
)

// ColumnType overrides the type of a new column.
type ColumnType struct {
	// Kind is the name of a typing.Kind.
	Kind             string
	Precision, Scale int
}

// TableFor resolves the options of a topic. It is too slow to call for each event.
func (c Config) TableFor(topic string) Table {
	// The first pass only finds the name, so that an entry under the new name applies as well.
	t := c.resolve(topic, topicNames(topic, c.TableName.For(topic)))
	return c.resolve(topic, c.matchedNames(topic, t))
}

// matchedNames lists what a pattern may match: the topic's names, and its table's with and without the schema.
func (c Config) matchedNames(topic string, t Table) []string {
	names := append(topicNames(topic, c.TableName.For(topic)), t.Name, strings.TrimPrefix(t.Name, t.Schema+"."))
	// A table's name leaves out the default schema, even if an option chose it. Without such an option,
	// public.orders goes on meaning the source's schema alone.
	if t.Schema == "" && c.choosesSchema(names) {
		names = append(names, qualify(c.DefaultSchema(), t.Name))
	}
	return names
}

// choosesSchema reports whether an entry for one of the names has the option schema.
func (c Config) choosesSchema(names []string) bool {
	var chosen Table
	for _, r := range c.Tables.currentRules() {
		if r.matches(names) {
			r.apply(&chosen)
		}
	}
	return chosen.Schema != ""
}

func (c Config) resolve(topic string, names []string) Table {
	t := Table{
		Name: string(c.TableName), MaskKey: c.Tables.maskKey, SoftDelete: c.SoftDelete, FlushInterval: c.FlushInterval,
		Tier: 1, Truncate: TruncateApply, OutOfRange: OutOfRangeDeadLetter,
		WriteMode: WriteMerge, MergeInterval: defaultMergeInterval(c.Destination),
	}
	t.Versions = c.Tables.versions
	var chosen Table // what the rules alone say
	for _, r := range c.Tables.currentRules() {
		if r.matches(names) {
			r.apply(&t)
			r.apply(&chosen)
		}
	}
	t.followRenames()
	if t.Append { // TAILRACE_VERSIONS goes with TAILRACE_HISTORY, which does not apply either
		t.Versions = chosen.Versions
	}
	t.Schema, t.Name = c.route(TableName(t.Schema).For(topic), TableName(t.Name).For(topic))
	if !t.Append { // an append table is its own history
		t.History = cmp.Or(t.History, c.Tables.history)
	}
	t.History = cmp.Or(t.History, HistoryOff)
	return t
}

func defaultMergeInterval(destination string) time.Duration {
	if isCloudWarehouse(destination) {
		return time.Hour
	}
	return time.Minute
}

// RequiredHiddenColumns returns the columns that mask or exclude name in an entry for the topic's table
// alone. The source should have them, whereas a pattern with * may name columns that only some tables have.
func (c Config) RequiredHiddenColumns(topic string) []string {
	names := c.matchedNames(topic, c.TableFor(topic))
	var own Table
	for _, r := range c.Tables.currentRules() {
		if !strings.Contains(r.pattern, "*") && r.matches(names) {
			r.apply(&own)
		}
	}
	return c.TableFor(topic).columnsFor(addColumns(own.Mask, own.Exclude))
}

// UnusedTableOptions describes each pattern that matches none of the topics, and so may be misspelt.
func (c Config) UnusedTableOptions(topics []string) (warnings []string) {
	var names []string
	for _, topic := range topics {
		names = append(names, c.matchedNames(topic, c.TableFor(topic))...)
	}
	for _, r := range c.Tables.currentRules() {
		if r.pattern != "*" && !r.matches(names) {
			warnings = append(warnings, fmt.Sprintf("%s: %q matches no topic or table", r.origin, r.pattern))
		}
	}
	return warnings
}

func hasColumn(list []string, column string) bool {
	return slices.ContainsFunc(list, func(name string) bool { return strings.EqualFold(name, column) })
}

// Keeps reports whether a source column goes to the warehouse.
func (t Table) Keeps(column string) bool {
	if hasColumn(t.Exclude, column) {
		return false
	}
	return len(t.Include) == 0 || hasColumn(t.Include, column)
}

// Masks reports whether a source column's values are replaced by their keyed hash.
func (t Table) Masks(column string) bool { return hasColumn(t.Mask, column) }

// TypeOf returns the override of a source column's type, if it has one.
func (t Table) TypeOf(column string) (ColumnType, bool) {
	override, found := t.Types[strings.ToLower(column)]
	return override, found
}

// MissingColumn is a column that an option names and the source lacks.
type MissingColumn struct {
	Option, Name string
	// Nearest is the source column with the most similar name.
	Nearest string
}

// Hides reports whether the option keeps values out of the warehouse, so that a typo leaks them.
func (m MissingColumn) Hides() bool { return m.Option == "mask" || m.Option == "exclude" }

func (m MissingColumn) String() string {
	return fmt.Sprintf("%s names column %q, which the source lacks; the nearest is %q", m.Option, m.Name, m.Nearest)
}

// Missing lists the columns that the options name and that are not among the source's.
func (t Table) Missing(columns []string) (missing []MissingColumn) {
	check := func(option string, names []string, has func([]string, string) bool) {
		for _, name := range names {
			if !has(columns, name) {
				missing = append(missing, MissingColumn{Option: option, Name: name, Nearest: nearest(name, columns)})
			}
		}
	}
	check("key", t.Key, slices.Contains)
	check("include", t.Include, hasColumn)
	check("exclude", t.Exclude, hasColumn)
	check("mask", t.Mask, hasColumn)
	check("types", slices.Sorted(maps.Keys(t.Types)), hasColumn)
	check("rename", slices.Compact(slices.Sorted(maps.Values(t.Rename))), hasColumn)
	return missing
}

func nearest(name string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(to)) }
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}

// Check returns an error if the options contradict each other or the key that the events have.
// Load cannot check this in full: it knows neither that key nor which topics match several patterns.
func (t Table) Check(key []string) error {
	var problems []error
	for _, contradiction := range t.contradictions(key) {
		problems = append(problems, fmt.Errorf("the options of table %q: %s", t.Name, contradiction))
	}
	return errors.Join(problems...)
}

const versionsNeedHistory = "versions are read from the history table; set history to beside or only, or versions to false"

func (t Table) contradictions(key []string) (found []string) {
	keyColumns := slices.Concat(t.Key, key)
	slices.Sort(keyColumns)
	for _, column := range slices.Compact(keyColumns) {
		if !t.Keeps(column) {
			found = append(found, fmt.Sprintf("key column %q is left out by include or exclude; keep it, and mask it if it is secret", column))
		}
	}
	if t.Append && t.History != HistoryOff {
		found = append(found, "append and history do not go together, since an append table keeps every event already; set history to off")
	}
	switch {
	case t.Versions && t.Append:
		found = append(found, "append and versions do not go together, since the rows of an append table never change; set versions to false")
	case t.Versions && t.History == HistoryOff:
		found = append(found, versionsNeedHistory)
	}
	for _, column := range t.Mask {
		if override, set := t.TypeOf(column); set && override.Kind != "text" {
			found = append(found, fmt.Sprintf("column %q is masked, which makes it text; take it out of types", column))
		}
	}
	return slices.Concat(found, t.renameContradictions(), t.layoutContradictions())
}
