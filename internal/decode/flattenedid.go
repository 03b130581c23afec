package decode

import (
	"fmt"
	"slices"

	"tailrace/cdc"
	"tailrace/typing"
)

// A flattened document's key is called id, and its row calls the same value _id. The row may also have a
// field id of its own, so the key must be told from that of a relational row.

// flattenedDocumentKey gives the key of a flattened document the name that it has in the row.
func (d *Decoder) flattenedDocumentKey(c *change, key Tuple) Tuple {
	if c.format == formatEnvelope || c.format == formatPhoenix {
		return key
	}
	at, found := soleOwnColumn(key.Shape.Fields)
	isOnlyID := found && key.Shape.Fields[at].Name == "id"
	if !isOnlyID || !d.isFlattenedID(c, key, at) {
		return key
	}
	c.idOrigin = flattenedID
	return renamed(key, at, DocumentID)
}

// isFlattenedID reports whether a flattened change's key column id, which is at that index, stands for _id.
func (d *Decoder) isFlattenedID(c *change, key Tuple, at int) bool {
	isRouted := len(key.Values) > 1
	isID := func(column typing.Field) bool { return column.Name == "id" }
	switch {
	case d.isKeyedByDocumentID():
		return true
	case d.topic.isKeyedOnlyBy("id"): // the table keeps the key that its first event gave it
		return false
	case isRouted && slices.ContainsFunc(d.tableColumns, isID): // an earlier release stored a routed key under that name
		return false
	case c.headerNamesMongoDB():
		return true
	}
	id := key.Values[at]
	row := c.Row
	if c.Op == cdc.Delete && !d.topic.knowsKey() {
		row, _ = d.beforeImage(c) // an unreadable image proves nothing
	}
	repeatsDocumentID := row.hasValue(DocumentID, id)
	if repeatsDocumentID && !row.hasValue("id", id) {
		return true
	}
	isEmpty := row.Shape != nil && len(row.Values) == 0 && !d.topic.knowsKey()
	return (repeatsDocumentID || isEmpty) && c.wasFlattenedAsDocument()
}

// wasFlattenedAsDocument goes by __deleted, which is a boolean from ExtractNewDocumentState and a string from
// the flattening of rows. MongoDB's events have no position once they are flattened.
func (c *change) wasFlattenedAsDocument() bool {
	fields, _ := readMembers(c.value.payload) // an unreadable value proves nothing
	deleted := string(fields.get(deletedField))
	return (deleted == "true" || deleted == "false") && c.Position.None()
}

// keyHoldsRowsID reports whether some column of the key, under whatever name, is the row's _id.
func (c *change) keyHoldsRowsID() bool {
	return slices.ContainsFunc(c.Key.Values, func(v typing.Value) bool { return c.Row.hasValue(DocumentID, v) })
}

// checkOwnID refuses a flattened document whose field id would be overwritten by its key.
func (c *change) checkOwnID() error {
	if c.format == formatMongo || !c.isDocument() {
		return nil
	}
	id, isKeyedByID := c.Key.get("id")
	own, _ := c.Row.get("id")
	isOverwritten := isKeyedByID && own.IsSet() && !c.Row.hasValue("id", id)
	if !isOverwritten || !c.Row.hasValue(DocumentID, id) {
		return nil
	}
	return fmt.Errorf("%w: the key's column id holds _id, and the document has another id of its own; stop flattening the topic, or rename "+
		"that field with the connector's field.renames, and then drop the table and take a snapshot", ErrUnsupported)
}
