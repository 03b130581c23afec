package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

const fullUpdateAdvice = "set the connector's capture.mode to change_streams_update_full"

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
	names, values, err := d.readMongoFields(text)
	if err != nil {
		return Tuple{}, err
	}
	return d.schemalessTuple(&d.schemalessRows, nil, names, values)
}

func (d *Decoder) readMongoFields(text []byte) (names []string, values []typing.Value, err error) {
	if err := checkDepth(text); err != nil {
		return nil, nil, err
	}
	values = []typing.Value{}
	err = readDocument(wrapNonFinite(text), func(dec *scan.Scanner, name []byte) error {
		if len(names) == maxColumns {
			return errTooWide
		}
		read := readExtended
		if string(name) == DocumentID {
			read = d.idReader()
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
		if names, values, err = d.readMongoFields([]byte(update.UpdatedFields)); err != nil {
			return Tuple{}, err
		}
	}
	names = append(names, update.RemovedFields...)
	values = append(values, make([]typing.Value, len(update.RemovedFields))...) // NULLs
	if slices.ContainsFunc(names, isNestedPath) || len(update.TruncatedArrays) > 0 {
		return Tuple{}, errNestedUpdate
	}
	return d.schemalessTuple(&d.schemalessRows, nil, names, values)
}

var errNestedUpdate = fmt.Errorf("%w: it changes a part of a nested value, and the whole is not there; %s", ErrUnsupported, fullUpdateAdvice)

func isNestedPath(name string) bool { return strings.Contains(name, ".") }

// checkFlattenedUpdate refuses a partial row that names a path into a document's field. The path would
// become a column, and the field would keep its old value.
func checkFlattenedUpdate(c *change) error {
	if c.Created || !c.isDocument() {
		return nil
	}
	if slices.ContainsFunc(c.Row.Shape.Fields, func(f typing.Field) bool { return isNestedPath(f.Name) }) {
		return fmt.Errorf("%w, and the table's option absent_columns to null", errNestedUpdate)
	}
	return nil
}

// idReader reads an _id as the table stores it.
func (d *Decoder) idReader() func(*scan.Scanner) (typing.Value, error) {
	if d.topic.columnFacts()&textIDs != 0 {
		return readIDText
	}
	return readTypedID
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
	if !d.isKeyedByDocumentID() && !c.headerNamesMongoDB() {
		return false
	}
	// After flattening, id is the value itself, and not a string of JSON.
	id, _ := key.columns.get("id")
	if d.topic.everHadFlattenedRows() { // the string "7" must not be taken for the number
		return strings.HasPrefix(id.Raw(), `{"$`) && id.Kind() == typing.String
	}
	return strings.HasPrefix(key.structText, "id=") || id.Kind() == typing.String && scan.Valid([]byte(id.Raw()))
}

func (c *change) headerNamesMongoDB() bool {
	return string(c.connectorInHeader()) == "mongodb"
}

// isDocument reports whether the change is MongoDB's, in its envelope or flattened.
func (c *change) isDocument() bool {
	if c.format == formatMongo {
		return true
	}
	if c.format == formatEnvelope || c.format == formatPhoenix || c.Row.Shape == nil {
		return false
	}
	_, hasID := c.Row.Shape.find(DocumentID)
	return hasID
}

func (d *Decoder) isKeyedByDocumentID() bool {
	return d.topic.isKeyedOnlyBy(DocumentID) || d.topic.storesDocuments()
}

// soleOwnColumn finds the one column of a key, apart from those that topic routing adds.
func soleOwnColumn(key []typing.Field) (at int, found bool) {
	isOwn := func(column typing.Field) bool { return !cdc.IsRouterColumn(column.Name) }
	at = slices.IndexFunc(key, isOwn)
	return at, at >= 0 && !slices.ContainsFunc(key[at+1:], isOwn)
}

func (d *Decoder) documentKey(c *change, key messageKey) (_ Tuple, err error) {
	names := []string{DocumentID}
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
		err = scanAll(wrapNonFinite([]byte(text)), func(dec *scan.Scanner) (err error) {
			values[0], err = d.idReader()(dec)
			return err
		})
	}
	if errors.Is(err, scan.ErrHalfCharacter) {
		return Tuple{}, fmt.Errorf("key: %w", err)
	}
	if err != nil {
		return Tuple{}, fmt.Errorf(`%w: a MongoDB key needs an "id" that is a string of JSON; set the connector's key.converter to JsonConverter`, ErrNoKey)
	}
	c.idOrigin = extendedID
	if !survivesFlattening(text, values[0].Raw()) {
		c.idOrigin = unflattenableID
	}
	for i, v := range key.columns.Values {
		if name := key.columns.Shape.Fields[i].Name; name != "id" { // added by topic routing
			names = append(names, name)
			values = append(values, v)
		}
	}
	return d.schemalessTuple(&d.schemalessKeys, nil, names, values)
}
