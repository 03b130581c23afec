package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

func (f tablesFile) renames(node *yaml.Node) (changes []change) {
	const advice = "below rename, write each source column and the column that it feeds, as in `contact: email`"
	isName := func(name string) bool {
		return name != "" && !strings.Contains(name, "*") && !strings.ContainsFunc(name, unicode.IsControl)
	}
	for _, entry := range f.pairs(node, advice) {
		column := strings.TrimSpace(entry.value.Value)
		if !isName(entry.key) || !isName(column) || entry.value.ShortTag() == "!!null" {
			f.reject(entry.line, "rename of %q: %s", entry.key, advice)
			continue
		}
		changes = append(changes, func(t *Table) {
			if t.Rename == nil {
				t.Rename = map[string]string{}
			}
			t.Rename[strings.ToLower(entry.key)] = column
		})
	}
	return changes
}

// ColumnFor returns the name under which a source column is read, which is its own unless Rename gives another.
func (t Table) ColumnFor(source string) string {
	if column, renamed := t.Rename[strings.ToLower(source)]; renamed {
		return column
	}
	// Were Email left beside email, one column's values would be split between two.
	for _, column := range t.Rename {
		if strings.EqualFold(column, source) {
			return column
		}
	}
	return source
}

// followRenames has the other options name each column as it is read, whichever of its names the user gave.
func (t *Table) followRenames() {
	if len(t.Rename) == 0 {
		return
	}
	for _, list := range []*[]string{&t.Key, &t.Include, &t.Exclude, &t.Mask, &t.Visible, &t.Layout.Cluster} {
		*list = t.columnsFor(*list)
	}
	t.Layout.Partition = t.ColumnFor(t.Layout.Partition)
	// A type that differs from the one under another name stays where it is, for renameContradictions.
	for _, source := range slices.Sorted(maps.Keys(t.Types)) {
		column := strings.ToLower(t.ColumnFor(source))
		override := t.Types[source]
		if other, isSet := t.Types[column]; !isSet || other == override {
			delete(t.Types, source)
			t.Types[column] = override
		}
	}
}

func (t Table) columnsFor(sources []string) (columns []string) {
	for _, source := range sources {
		column := t.ColumnFor(source)
		if !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func (t Table) renameContradictions() (found []string) {
	spellings := map[string]string{}
	for _, source := range slices.Sorted(maps.Keys(t.Rename)) {
		column := t.Rename[source]
		lowerCase := strings.ToLower(column)
		if lowerCase == source {
			spellings[lowerCase] = column
		}
	}
	for _, source := range slices.Sorted(maps.Keys(t.Rename)) {
		column := t.Rename[source]
		lowerCase := strings.ToLower(column)
		next, isRenamedToo := t.Rename[lowerCase]
		spelling, isSpelled := spellings[lowerCase]
		_, keptItsType := t.Types[source]
		switch {
		case lowerCase == source:
		case isRenamedToo && strings.EqualFold(next, source):
			found = append(found, fmt.Sprintf("rename swaps %q and %q, but an event does not show whether it is from before the swap; "+
				"remove both, and take a snapshot", source, column))
		case isRenamedToo && !strings.EqualFold(next, column):
			found = append(found, fmt.Sprintf("rename leads from %q to %q, and from there to %q; if they are one column, lead each name straight to the last", source, column, next))
		case isSpelled && spelling != column:
			found = append(found, fmt.Sprintf("rename spells one column both %q and %q; keep one spelling", spelling, column))
		case keptItsType:
			found = append(found, fmt.Sprintf("rename makes %q and %q one column, and types gives them different types; keep one", source, column))
		}
		spellings[lowerCase] = column
	}
	return found
}
