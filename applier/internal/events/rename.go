package events

import (
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/decode"
)

// renamer returns the name under which each source column is read. It is nil if the options rename nothing.
func renamer(options config.Table) func(source string) string {
	if len(options.Rename) == 0 {
		return nil
	}
	var columnFor func(string) string
	columnFor = func(source string) string {
		original, isCopy := decode.KeyCopyOf(source)
		column := options.ColumnFor(source)
		if !options.Append || !isCopy || column != source {
			return column
		}
		// The copy that the message's key holds is named after its column, and is hidden by that name.
		prefix := source[:len(source)-len(original)]
		return prefix + columnFor(original)
	}
	return columnFor
}

// rename comes right after decoding, so that no later step can tell an event with the old names from one with the new.
func (r *Reader) rename(e *Event) {
	for _, tuple := range []*decode.Tuple{&e.Key, &e.OldKey, &e.Row} {
		var err error
		*tuple, err = r.decoder.Renamed(*tuple)
		if err != nil {
			e.MarkBad(dlq.Unsupported, err)
		}
	}
}
