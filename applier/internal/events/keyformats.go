package events

import (
	"context"
	"slices"
	"strings"

	"tailrace/internal/decode"
	"tailrace/schemaevo"
)

// keyFormats are the formats that a table's keys have had, in the order in which they first came.
type keyFormats []keyFormat

type keyFormat struct {
	// text is a decode.Event's KeyFormat.
	text string
	// hash is stored in checkpoints.
	hash uint32
	// withoutSchema is what text becomes if schemas are switched off, of which a tombstone shows no sign.
	withoutSchema string
}

// restore starts again from the table metadata, so that a running Reader knows no more than a new one.
func (formats *keyFormats) restore(stored schemaevo.Provenance) {
	*formats = (*formats)[:0]
	for text := range strings.FieldsFuncSeq(stored.KeyForm+"\n"+stored.OtherKeyForm, func(r rune) bool { return r == '\n' }) {
		formats.note(text)
	}
}

// note adds a format if it is new, and returns its hash.
func (formats *keyFormats) note(text string) uint32 {
	for _, format := range *formats {
		if format.text == text {
			return format.hash
		}
	}
	format := keyFormat{text: text, hash: uint32(hashBytes([]byte(text))), withoutSchema: decode.WithoutSchema(text)}
	*formats = append(*formats, format)
	return format.hash
}

// candidates returns the formats that a tombstone's key may have. The first is the likeliest: the one with
// the given hash, or else the newest.
func (formats keyFormats) candidates(hash uint32) []string {
	if len(formats) == 0 {
		return nil
	}
	likeliest := slices.IndexFunc(formats, func(format keyFormat) bool { return format.hash == hash })
	if likeliest < 0 {
		likeliest = len(formats) - 1
	}
	texts := []string{formats[likeliest].text}
	for _, format := range formats {
		for _, text := range []string{format.text, format.withoutSchema} {
			if !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// readTombstone reads a tombstone again, in the key format that its partition had last. The decoder's own
// memory will not do, since that depends on restarts and on how the partitions were interleaved.
func (r *Reader) readTombstone(ctx context.Context, e *Event, partitionFormat uint32) error {
	for i, format := range r.keyFormats.candidates(partitionFormat) {
		reading := Event{Record: e.Record}
		var err error
		reading.Event, err = r.decoder.DecodeTombstone(ctx, e.Record, format)
		if err := r.complete(ctx, &reading, err); err != nil {
			return err
		}
		if i == 0 {
			*e = reading
			continue
		}
		if reading.IsPending() && !slices.Equal(reading.Key.Values, e.Key.Values) {
			e.OtherKeys = append(e.OtherKeys, reading.Key)
		}
	}
	return nil
}
