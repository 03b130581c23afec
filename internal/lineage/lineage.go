// Package lineage follows a source table's columns over time. Debezium reports no renames, so it infers
// them from the columns that leave and arrive. It does no I/O.
package lineage

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/internal/remedy"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Coverage says what it means that a Sighting lacks a column.
type Coverage uint8

const (
	// Fragment is a key or a partial row. The columns that it lacks may well exist.
	Fragment Coverage = iota
	// Document is a MongoDB document. The next one may have other fields.
	Document
	// Row is a whole row without a schema. Most producers send every column, but some leave out NULLs.
	Row
	// Schema lists every column of the source table.
	Schema
)

// Sighting is the columns that some events had at the source.
type Sighting struct {
	// Source tells apart the topics of a shared table. It is empty for a table's first topic.
	Source   string
	Coverage Coverage
	Fields   []typing.Field
	// First and Last are the lowest and the highest position of the events, if they have any.
	First, Last cdc.Position
}

func (s Sighting) has(name string) bool {
	return slices.ContainsFunc(s.Fields, func(f typing.Field) bool { return strings.EqualFold(f.Name, name) })
}

func (s Sighting) isWhole() bool { return s.Coverage >= Row }

// Lineage is what is known of the columns of each Sighting.Source. It is stored as JSON in the table metadata.
type Lineage map[string]*source

type source struct {
	// ChangedAt is the position of the latest change to the columns. Older events do not undo it.
	ChangedAt position `json:"changed,omitzero"`
	// Columns is keyed by the name in lower case, since the options ignore case.
	Columns map[string]column `json:"columns"`
}

type column struct {
	// Type is from the latest schema with the column.
	Type string `json:"type,omitempty"`
	// Hidden says that an event had the column while it was masked or excluded.
	Hidden bool `json:"hidden,omitempty"`
	// Inherited says that the table had the column before it had a lineage, so its arrival was not checked.
	Inherited bool `json:"inherited,omitempty"`
	// Gone says that the column has left the source, by the position GoneAt if the event had one.
	Gone   bool     `json:"gone,omitempty"`
	GoneAt position `json:"gone_at,omitzero"`
}

type position cdc.Position

func (p position) MarshalText() ([]byte, error) { return []byte(cdc.Position(p).String()), nil }

func (p *position) UnmarshalText(text []byte) error {
	parsed, err := cdc.ParsePosition(string(text))
	*p = position(parsed)
	return err
}

// isAfter is false if either position is unknown.
func (p position) isAfter(other cdc.Position) bool {
	return !other.None() && cdc.Position(p).Compare(other) > 0
}

// Of returns a copy of the table's lineage. A table that has none yet starts from the columns that it has,
// and from those of the excluded ones that it remembers. Events without a schema left no trace of an excluded
// column, so a table that has been written is taken to have had the required ones.
func Of(table schemaevo.Table, rules Rules) (Lineage, error) {
	l := Lineage{}
	if table.Lineage != "" {
		err := json.Unmarshal([]byte(table.Lineage), &l)
		incomplete := slices.ContainsFunc(slices.Collect(maps.Values(l)), func(s *source) bool { return s == nil || s.Columns == nil })
		if err != nil || l == nil || incomplete {
			return nil, fmt.Errorf("the lineage in the metadata of table %q is damaged: %s", table.Name, remedy.DropAndRebuild)
		}
		return l, nil
	}
	var inherited []string
	for _, name := range rules.Options.Exclude {
		isPresumed := table.ID != "" && containsName(rules.Required, name)
		if table.Withheld(name) || isPresumed {
			inherited = append(inherited, name)
		}
	}
	for _, c := range table.Columns {
		if !schemaevo.IsOwn(c.Source) && c.Source != table.SourceColumn {
			inherited = append(inherited, c.Source)
		}
	}
	sources := []string{""}
	if len(table.Topics) > 1 && slices.ContainsFunc(inherited, rules.Hides) {
		sources = append(sources, table.Topics[1:]...) // any topic of a shared table may have had the column
	}
	for _, source := range sources {
		for _, name := range inherited {
			l.source(source).Columns[strings.ToLower(name)] = column{Inherited: true}
		}
	}
	return l, nil
}

// Encode returns the text for schemaevo.Table.Lineage. Equal lineages have equal text.
func (l Lineage) Encode() (string, error) {
	text, err := json.Marshal(l)
	return string(text), err
}

func (l Lineage) source(name string) *source {
	if l[name] == nil {
		l[name] = &source{Columns: map[string]column{}}
	}
	return l[name]
}

// HasHidden reports whether an event has had the column while it was masked or excluded.
func (l Lineage) HasHidden(name string) bool {
	for _, s := range l {
		if s.Columns[strings.ToLower(name)].Hidden {
			return true
		}
	}
	return false
}

// Cleared reports whether the leak's column was checked when it arrived, and was let through.
func (l Lineage) Cleared(leak Leak) bool {
	for _, s := range l {
		c, known := s.Columns[strings.ToLower(leak.Column)]
		if known && !c.Inherited && s.Columns[strings.ToLower(leak.Hidden)].Hidden {
			return true
		}
	}
	return false
}

// Findings are what Observe has against some sightings.
type Findings struct {
	Leaks []Leak
	Swaps []Swap
}

// Observe adds the sightings, which come the earliest first. Observing them again changes nothing.
func (l Lineage) Observe(sightings []Sighting, rules Rules) (found Findings) {
	for _, sighting := range sightings {
		s := l.source(sighting.Source)
		leaks := slices.Concat(s.renames(sighting, rules), s.earlierRenames(sighting, rules), s.misspellings(sighting, sightings, rules))
		for _, leak := range leaks {
			reported := slices.ContainsFunc(found.Leaks, func(other Leak) bool { return other.Column == leak.Column })
			if !reported {
				found.Leaks = append(found.Leaks, leak)
			}
		}
		if swap, swapped := s.swap(sighting); swapped {
			found.Swaps = append(found.Swaps, swap)
		}
		s.add(sighting, rules)
	}
	return found
}

func (s *source) isOutdated(sighting Sighting) bool { return s.ChangedAt.isAfter(sighting.Last) }

// lacking returns the known columns that the sighting does not have, sorted.
func (s *source) lacking(sighting Sighting) []string {
	present := make(map[string]bool, len(sighting.Fields))
	for _, field := range sighting.Fields {
		present[strings.ToLower(field.Name)] = true
	}
	var names []string
	for name := range s.Columns {
		if !present[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *source) add(sighting Sighting, rules Rules) {
	outdated := s.isOutdated(sighting)
	changed := false
	for _, field := range sighting.Fields {
		name := strings.ToLower(field.Name)
		before, known := s.Columns[name]
		hidden := rules.Hides(field.Name)
		if sighting.Coverage == Fragment && !hidden {
			continue // the column stays new until a whole row shows whether it replaced a hidden one
		}
		c := before
		switch {
		case sighting.Coverage != Schema:
		case !outdated:
			c.Type = field.Type.String()
			c.Gone = false
			c.GoneAt = position{}
		case !known:
			c.Gone = true
			c.GoneAt = s.ChangedAt
		}
		changed = changed || !known || c != before
		c.Hidden = c.Hidden || hidden
		s.Columns[name] = c
	}
	if outdated || !sighting.isWhole() {
		return
	}
	for _, name := range s.lacking(sighting) {
		c := s.Columns[name]
		// Without a schema only hidden columns are followed, and stay gone, so that sparse rows do not
		// change the metadata with every batch.
		followed := sighting.Coverage == Schema || rules.Hides(name)
		if followed && !c.Gone {
			c.Gone = true
			c.GoneAt = position(sighting.First)
			s.Columns[name] = c
			changed = true
		}
	}
	if changed && sighting.First.Compare(cdc.Position(s.ChangedAt)) > 0 {
		s.ChangedAt = position(sighting.First)
	}
}
