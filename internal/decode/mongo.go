package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

const (
	documentID       = "_id"
	fullUpdateAdvice = "set the connector's capture.mode to change_streams_update_full"
)

// readMongoImages reads the images of MongoDB's envelope, which are strings of extended JSON.
func (d *Decoder) readMongoImages(c *change, p *envelopeParts) (err error) {
	c.format = formatMongo
	c.Row = Tuple{}
	switch {
	case c.Op == cdc.Delete:
		return nil
	case isString(p.document):
		if c.Row, err = d.mongoDocument(textOf(p.document)); err != nil {
			return fmt.Errorf(`"after": %w`, err)
		}
	case c.DebeziumOp == 'u' && isObject(p.updateDescription):
		c.Partial = true
		if c.Row, err = d.mongoUpdate(p.updateDescription); err != nil {
			return fmt.Errorf(`"updateDescription": %w`, err)
		}
	default:
		return errors.New("the change has neither a document nor a description of its update; " + fullUpdateAdvice)
	}
	return nil
}

func (d *Decoder) mongoDocument(text []byte) (Tuple, error) {
	names, values, err := readMongoFields(text)
	if err != nil {
		return Tuple{}, err
	}
	return d.schemalessTuple(&d.schemalessRows, nil, names, values)
}

func readMongoFields(text []byte) (names []string, values []typing.Value, err error) {
	if err := checkDepth(text); err != nil {
		return nil, nil, err
	}
	values = []typing.Value{}
	err = readDocument(text, func(dec *scan.Scanner, name []byte) error {
		if len(names) == maxColumns {
			return errTooWide
		}
		read := readExtended
		if string(name) == documentID {
			read = readDocumentID
		}
		v, err := read(dec)
		names = append(names, view(name))
		values = append(values, v)
		return err
	})
	return names, values, err
}

func (d *Decoder) mongoUpdate(description []byte) (_ Tuple, err error) {
	var update struct {
		UpdatedFields   string
		RemovedFields   []string
		TruncatedArrays []struct{}
	}
	if json.Unmarshal(description, &update) != nil {
		return Tuple{}, errors.New("it does not have the members that Debezium gives it")
	}
	var names []string
	values := []typing.Value{}
	if update.UpdatedFields != "" {
		if names, values, err = readMongoFields([]byte(update.UpdatedFields)); err != nil {
			return Tuple{}, err
		}
	}
	names = append(names, update.RemovedFields...)
	values = append(values, make([]typing.Value, len(update.RemovedFields))...) // NULLs
	changesNestedField := slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, ".") })
	if changesNestedField || len(update.TruncatedArrays) > 0 {
		return Tuple{}, fmt.Errorf("%w: it changes a part of a nested value, and the whole is not there; %s", ErrUnsupported, fullUpdateAdvice)
	}
	return d.schemalessTuple(&d.schemalessRows, nil, names, values)
}

var objectIDPattern = regexp.MustCompile(`^[0-9a-f]{24}$`)

// readDocumentID keeps ids of different types apart in one column: a string that could be taken
// for a number, a document or an ObjectId keeps its quotes.
func readDocumentID(dec *scan.Scanner) (typing.Value, error) {
	isText := dec.Next() == scan.String
	v, err := readExtended(dec)
	text := []byte(v.Raw())
	looksLikeOtherType := isText && (scan.Valid(text) || objectIDPattern.Match(text))
	if looksLikeOtherType {
		return typing.NewString(view(quote(text))), err
	}
	if v.Kind() == typing.JSON {
		return typing.NewString(v.Raw()), err
	}
	return v, err
}

// hasDocumentKey reports whether the key is that of MongoDB's envelope: id, a string of JSON.
func (d *Decoder) hasDocumentKey(c *change, key messageKey) bool {
	switch {
	case c.format != formatTombstone:
		return c.format == formatMongo
	case d.topic.isMongoEnvelopes():
		return true
	case d.topic.isFlattened():
		return false
	}
	connectorName := textOf(headerPayload(header(c.record, "__debezium.context.connectorName")))
	if !d.isKeyedByDocumentID() && string(connectorName) != "mongodb" {
		return false
	}
	// After flattening, id is the value itself, and not a string of JSON.
	id, _ := key.columns.get("id")
	return key.structText != "" || id.Kind() == typing.String && scan.Valid([]byte(id.Raw()))
}

// isDocument reports whether the change is MongoDB's, in its envelope or flattened.
func (c *change) isDocument() bool {
	if c.format == formatMongo {
		return true
	}
	if c.format == formatEnvelope || c.format == formatPhoenix || c.Row.Shape == nil {
		return false
	}
	_, hasID := c.Row.Shape.find(documentID)
	return hasID
}

func (d *Decoder) isKeyedByDocumentID() bool {
	name, _ := d.topic.soleKeyColumn()
	return name == documentID
}

func (d *Decoder) documentKey(key messageKey) (_ Tuple, err error) {
	names := []string{documentID}
	values := []typing.Value{{}}
	text, isStruct := strings.CutPrefix(key.structText, "id=")
	switch {
	case key.scalar.Values != nil:
		text = key.scalar.Values[0].Text()
	case !isStruct:
		id, _ := key.columns.get("id")
		text = id.Raw()
	}
	if err = checkDepth([]byte(text)); err == nil {
		values[0], err = readOne(&reader{json: readDocumentID}, bytes.TrimSpace([]byte(text)))
	}
	if errors.Is(err, scan.ErrHalfCharacter) {
		return Tuple{}, fmt.Errorf("key: %w", err)
	}
	if err != nil {
		return Tuple{}, fmt.Errorf(`%w: a MongoDB key needs an "id" that is a string of JSON; set the connector's key.converter to JsonConverter`, ErrNoKey)
	}
	for i, v := range key.columns.Values {
		if name := key.columns.Shape.Fields[i].Name; name != "id" { // added by topic routing
			names = append(names, name)
			values = append(values, v)
		}
	}
	return d.schemalessTuple(&d.schemalessKeys, nil, names, values)
}

// flattenedDocumentKey renames the key of a flattened document, which is id where the row has _id.
func (d *Decoder) flattenedDocumentKey(c *change, key Tuple) Tuple {
	mayBeFlattened := c.format != formatEnvelope && c.format != formatPhoenix
	isOnlyID := len(key.Values) == 1 && key.Shape.Fields[0].Name == "id"
	if !mayBeFlattened || !isOnlyID {
		return key
	}
	if d.isKeyedByDocumentID() {
		return renamed(key, documentID)
	}
	row := c.Row
	if c.Op == cdc.Delete && !d.topic.knowsKey() {
		row, _ = d.beforeImage(c) // an unreadable image proves nothing
	}
	id := key.Values[0]
	if row.hasValue(documentID, id) && !row.hasValue("id", id) {
		return renamed(key, documentID)
	}
	return key
}
