package lineage

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/config"
)

// Rules are the user's choices for one table.
type Rules struct {
	Options config.Table
	// Required are the hidden columns that an entry for this table alone names, so the source should have them.
	Required []string
}

// Hides reports whether the column is masked or excluded.
func (r Rules) Hides(name string) bool {
	return r.Options.Masks(name) || containsName(r.Options.Exclude, name)
}

// isUnconfirmed reports whether the column would be stored in clear, without the user having said that it may.
func (r Rules) isUnconfirmed(name string) bool {
	return r.Options.Keeps(name) && !r.Options.Masks(name) && !containsName(r.Options.Visible, name)
}

func containsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// Leak is a column in clear that may hold the values which the user meant to hide.
type Leak struct {
	// Hidden is the name in the options, and Column the one in the events.
	Hidden, Column string
	// Renamed says that the source had Hidden before. Otherwise that name may be misspelt.
	Renamed bool
	// Written says that the events with Column were read first, so the table already has its values.
	Written bool
}

// Explain gives the cause, and the settings for both answers.
func (l Leak) Explain(options config.Table) string {
	option := "exclude"
	if options.Masks(l.Hidden) {
		option = "mask"
	}
	cause := fmt.Sprintf("%s names column %q, which the events lack, and they have the similar %q in clear", option, l.Hidden, l.Column)
	if l.Renamed {
		cause = fmt.Sprintf("column %q, which %s hides, is missing from events that have the new column %q in clear, so it may have been renamed", l.Hidden, option, l.Column)
	}
	if l.Written {
		cause += ". Those events were read first, so rebuild the table once the column is hidden"
	}
	if l.Renamed {
		cause += fmt.Sprintf(". If it was, add `%s: %s` to the table's rename option, which keeps it one hidden column", l.Column, l.Hidden)
	}
	setting := func(option string) string {
		return fmt.Sprintf("add %q to TAILRACE_%s_COLUMNS (or %q to the table's %s option)", options.Name+"="+l.Column, strings.ToUpper(option), l.Column, option)
	}
	return fmt.Sprintf("%s. To hide %q too, %s. If it is another column and may be stored in clear, %s. Keep %q in %s if older events may have it",
		cause, l.Column, setting(option), setting("visible"), l.Hidden, option)
}

// renames returns the new columns of the sighting that may be hidden ones under another name.
func (s *source) renames(sighting Sighting, rules Rules) (leaks []Leak) {
	var arrived []string
	hiddenArrivals := 0
	for _, field := range sighting.Fields {
		c, known := s.Columns[strings.ToLower(field.Name)]
		returns := c.Gone && !c.Hidden && sighting.Coverage == Schema && !s.isOutdated(sighting)
		switch {
		case known && !returns:
		case rules.Hides(field.Name):
			hiddenArrivals++
		case rules.isUnconfirmed(field.Name):
			arrived = append(arrived, field.Name)
		}
	}
	if len(arrived) == 0 {
		return nil
	}

	// The absence of a column that has left is certain. One that is missing may only be absent from this event.
	var left, missing []string
	for _, name := range s.lacking(sighting) {
		c := s.Columns[name]
		leftEarlier := c.Gone && !c.GoneAt.isAfter(sighting.First)
		switch {
		case !rules.Hides(name):
		case sighting.isWhole() && !leftEarlier:
			left = append(left, name)
		case sighting.Coverage != Schema:
			missing = append(missing, name)
		}
	}
	absent := slices.Concat(left, missing)
	for _, name := range arrived {
		if hidden, found := predecessorOf(name, absent, left, hiddenArrivals); found {
			leaks = append(leaks, Leak{Hidden: hidden, Column: name, Renamed: true})
		}
	}
	return leaks
}

// earlierRenames is renames for a sighting that comes after newer ones, as from a partition that lags. It
// returns the columns in clear that the newer ones had in place of a hidden one.
func (s *source) earlierRenames(sighting Sighting, rules Rules) (leaks []Leak) {
	if !sighting.isWhole() || !s.isOutdated(sighting) {
		return nil
	}
	var left []string
	for _, field := range sighting.Fields {
		_, known := s.Columns[strings.ToLower(field.Name)]
		if !known && rules.Hides(field.Name) {
			left = append(left, field.Name)
		}
	}
	later := s.lacking(sighting)
	hiddenArrivals := 0
	for _, name := range later {
		if rules.Hides(name) {
			hiddenArrivals++
		}
	}
	for _, name := range later {
		if !rules.isUnconfirmed(name) || s.Columns[name].Inherited {
			continue
		}
		if hidden, found := predecessorOf(name, left, left, hiddenArrivals); found {
			leaks = append(leaks, Leak{Hidden: hidden, Column: name, Renamed: true, Written: true})
		}
	}
	return leaks
}

// predecessorOf returns the hidden column that a new one in clear may have been renamed from: an absent one
// of a similar name, or else one that has left without a hidden successor.
func predecessorOf(name string, absent, left []string, hiddenArrivals int) (hidden string, found bool) {
	similar := slices.IndexFunc(absent, func(hidden string) bool { return related(hidden, name) })
	if similar >= 0 {
		return absent[similar], true
	}
	if len(left) > hiddenArrivals {
		return left[0], true
	}
	return "", false
}

// misspellings returns the columns in clear that are named like a required one which no event has had.
func (s *source) misspellings(sighting Sighting, batch []Sighting, rules Rules) (leaks []Leak) {
	// Sparse rows often have email_verified without email, so only the spelling counts in them.
	similar := spelledAlike
	if sighting.isWhole() {
		similar = related
	}
	for _, required := range rules.Required {
		if s.Columns[strings.ToLower(required)].Hidden || sighting.has(required) {
			continue
		}
		for _, field := range sighting.Fields {
			if !rules.isUnconfirmed(field.Name) || !similar(required, field.Name) {
				continue
			}
			showsTwoColumns := func(other Sighting) bool {
				return other.has(required) && (other.has(field.Name) || !sighting.isWhole())
			}
			if !slices.ContainsFunc(batch, showsTwoColumns) {
				leaks = append(leaks, Leak{Hidden: required, Column: field.Name})
			}
		}
	}
	return leaks
}
