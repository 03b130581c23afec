package events

import (
	"slices"

	"tailrace/internal/decode"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// ExpectDocumentsFor has MongoDB's documents read as the table stores them. Call it before each ReadBatches.
func (r *Reader) ExpectDocumentsFor(table schemaevo.Table) {
	if table.ID != "" {
		r.decoder.ExpectExistingTable()
		r.decoder.RestoreTopicFacts(decode.TopicFacts(table.Provenance.Habits) & decode.ColumnFacts)
		return
	}
	name := r.options.ColumnFor(decode.DocumentID)
	idType, hasID := typeOfColumn(table, name)
	_, hasOtherID := typeOfColumn(table, "id")
	takesMessageKey := !r.options.Append && len(r.options.Key) == 0
	if hasID && !hasOtherID && takesMessageKey {
		// MongoDB's message key calls _id "id". A tombstone that comes first must not make that the key of the user's table.
		r.decoder.ExpectKey([]typing.Field{{Name: decode.DocumentID, Type: idType}})
	}
	if chosen, isChosen := r.options.TypeOf(name); isChosen && !hasID {
		idType.Kind = typing.KindNamed(chosen.Kind)
	}
	r.decoder.ExpectNewTable(idType.Kind)
}

// ReadLike has records read as the given event of the same table was, for a Reader that is given no table.
func (r *Reader) ReadLike(e *Event) { r.decoder.RestoreTopicFacts(e.TopicFacts) }

// typeOfColumn looks in a table that has not been adopted yet.
func typeOfColumn(table schemaevo.Table, name string) (_ typing.Type, found bool) {
	for _, c := range slices.Concat(table.Columns, table.Others) {
		if schemaevo.NormalizeName(c.Name) == schemaevo.NormalizeName(name) {
			return c.Type, true
		}
	}
	return typing.Type{}, false
}
