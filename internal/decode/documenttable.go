package decode

import (
	"fmt"
	"slices"

	"tailrace/typing"
)

// DocumentID is the field that identifies a MongoDB document.
const DocumentID = "_id"

// TextTyping is what a source has said of the strings in a row that has no schema.
type TextTyping uint8

// The kinds of TextTyping.
const (
	// TextMayBeTyped: a string may stand for a date or a time, so its column's type is inferred from it.
	TextMayBeTyped TextTyping = iota
	// TextStaysText: a string makes a new column text. An existing column may have a guessed type, and reads the string as it did.
	TextStaysText
	// TextIsDeclared: it is as if a schema called each string text.
	TextIsDeclared
)

// ExpectNewTable says that no event has been written to the table yet, so that it is free to store documents
// exactly. idKind is the kind that the user has given to the column DocumentID, or Unknown.
func (d *Decoder) ExpectNewTable(idKind typing.Kind) {
	facts := declaredStrings
	if idKind == typing.Unknown || idKind == typing.String {
		facts |= textIDs
	}
	d.topic.setNewTableFacts(facts)
}

// ExpectExistingTable takes back ExpectNewTable. Documents are then read as the restored TopicFacts say.
func (d *Decoder) ExpectExistingTable() { d.topic.setNewTableFacts(0) }

// idOrigin says whether a change's key is known to be the _id of a document, and in which form it came.
type idOrigin uint8

const (
	noDocumentID idOrigin = iota
	flattenedID
	extendedID
	// unflattenableID is an extendedID whose text would differ if the event were flattened.
	unflattenableID
)

var errOtherIDForm = fmt.Errorf("%w: the table has had events both with and without flattening, which loses the types of its ids, "+
	"so this event could miss its row; keep to one form, or empty the topic, take a snapshot and run `tailrace table rebuild`", ErrUnsupported)

// finishDocument applies the table's way of storing documents to a change whose key has been read.
func (d *Decoder) finishDocument(c *change) error {
	isEnvelope := c.format == formatMongo
	if !isEnvelope && c.idOrigin == noDocumentID {
		// A key of one value, or in a Struct{...}, has lost the id's type, but the row's strings are still strings.
		mayBeMongoDBs := c.Document && c.Position.None() // flattening leaves its events no position
		if mayBeMongoDBs && c.keyHoldsRowsID() {
			c.TextTyping = TextStaysText
		}
		return nil
	}
	facts := d.topic.columnFacts()
	c.TopicFacts = facts
	c.TextTyping = TextStaysText
	// Flattening makes strings of decimals too, and without a schema of bytes.
	if isEnvelope && facts&declaredStrings != 0 {
		c.TextTyping = TextIsDeclared
	}
	if facts&textIDs == 0 {
		return nil
	}
	if c.idOrigin == flattenedID {
		c.Key = d.withIDText(c.Key)
		c.Row = d.withIDText(c.Row)
	}
	return d.checkOneIDForm(c.idOrigin)
}

// checkOneIDForm refuses the later of two forms that would give one document two keys.
func (d *Decoder) checkOneIDForm(origin idOrigin) error {
	if d.options.Append { // no event has to find a row
		return nil
	}
	switch {
	case d.topic.hasUnflattenableIDs():
		if origin == flattenedID {
			return errOtherIDForm
		}
	case origin == unflattenableID && d.topic.everHadFlattenedRows():
		return errOtherIDForm
	case origin == unflattenableID:
		d.topic.sawUnflattenableID()
	}
	return nil
}

// withIDText turns the _id of a flattened key or row into its text.
func (d *Decoder) withIDText(t Tuple) Tuple {
	at, found := t.Shape.find(DocumentID)
	if !found {
		return t
	}
	if t.Values != nil {
		values := d.allocate(len(t.Values))
		copy(values, t.Values)
		values[at] = flattenedIDText(values[at])
		t.Values = values
	}
	if t.Shape.Fields[at].Type.Kind != typing.Unknown {
		t.Shape, _ = t.Shape.derive("id as text", func() []typing.Field { // the same names cannot clash
			fields := slices.Clone(t.Shape.Fields)
			fields[at].Type = typing.Type{Kind: typing.String}
			return fields
		})
	}
	return t
}
