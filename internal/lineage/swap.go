package lineage

import "strings"

// Swap is the trace of a migration that adds a column, copies another into it, drops that one and renames
// the copy. Only the copying sends events, so the mirror has the converted values under the copy's name.
// Names are in lower case.
type Swap struct {
	// Gone are the columns that left the schema, one of which may be the copy.
	Gone []string
	// Replaced are the columns that changed their type at that moment, or came back after a drop.
	Replaced []string
}

// swap compares a schema with the latest one. It may be the older of the two, if its partition lags.
func (s *source) swap(sighting Sighting) (swap Swap, found bool) {
	if sighting.Coverage != Schema {
		return Swap{}, false
	}
	outdated := s.isOutdated(sighting)
	for _, field := range sighting.Fields {
		name := strings.ToLower(field.Name)
		c, known := s.Columns[name]
		retyped := c.Type != "" && c.Type != field.Type.String()
		cameBack := c.Gone && !outdated
		switch {
		case outdated && !known:
			swap.Gone = append(swap.Gone, name)
		case retyped || cameBack:
			swap.Replaced = append(swap.Replaced, name)
		}
	}
	if !outdated {
		for _, name := range s.lacking(sighting) {
			if !s.Columns[name].Gone {
				swap.Gone = append(swap.Gone, name)
			}
		}
	}
	return swap, len(swap.Gone) > 0 && len(swap.Replaced) > 0
}
