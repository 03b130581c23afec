package schemaevo

import (
	"slices"
	"strings"

	"tailrace/cdc"
)

// Provenance is what a table's events have shown of where they come from. Nothing is removed from it.
type Provenance struct {
	// SourceTable is the first source table that an event named. OtherSourceTable is the first that
	// differed from it, and is set only if several source tables feed the table.
	SourceTable      string `json:"source_table,omitempty"`
	OtherSourceTable string `json:"other_source_table,omitempty"`
	// KeyForm and OtherKeyForm are the first format of message keys, and the later ones, a line each. Only
	// the decoder understands a format.
	KeyForm      string `json:"key_form,omitempty"`
	OtherKeyForm string `json:"other_key_form,omitempty"`
	// Habits is what the decoder remembers of the table's topics, as bits that only it understands.
	Habits uint8 `json:"habits,omitempty"`
}

// Note adds what one event shows. Pass the zero value for what it does not show.
func (p *Provenance) Note(sourceTable, keyFormat string, topicFacts uint8) {
	p.Habits |= topicFacts
	keepFirstTwo(&p.SourceTable, &p.OtherSourceTable, sourceTable)
	p.noteKeyFormat(keyFormat)
}

// maxKeyFormatBytes bounds the table metadata of a topic whose keys keep changing.
const maxKeyFormatBytes = 4096

func (p *Provenance) noteKeyFormat(format string) {
	// A format is a whole JSON list, so it cannot be a part of another.
	isKnown := format == "" || format == p.KeyForm || strings.Contains(p.OtherKeyForm, format)
	switch {
	case isKnown:
	case p.KeyForm == "":
		p.KeyForm = format
	case p.OtherKeyForm == "":
		p.OtherKeyForm = format
	case len(p.OtherKeyForm) < maxKeyFormatBytes:
		p.OtherKeyForm += "\n" + format
	}
}

func keepFirstTwo(first, other *string, next string) {
	if *first == "" {
		*first = next
	} else if *other == "" && next != *first {
		*other = next
	}
}

func (p *Provenance) merge(other Provenance) {
	p.Note(other.SourceTable, other.KeyForm, other.Habits)
	p.Note(other.OtherSourceTable, "", 0)
	for format := range strings.SplitSeq(other.OtherKeyForm, "\n") {
		p.noteKeyFormat(format)
	}
}

// hasSeveralSources counts a table with a source column from its first topic on, since more are to come.
func (t Table) hasSeveralSources() bool {
	return t.SourceColumn != "" || len(t.Topics) > 1 || t.Provenance.OtherSourceTable != "" || slices.ContainsFunc(t.Key, cdc.IsRouterColumn)
}
