package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/internal/decode/registry"
	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// keyColumn holds a message's key that has no names of its own.
const keyColumn = "message_key"

// KeyCopyOf returns the column whose value an appended row's column may repeat from the message's key.
func KeyCopyOf(column string) (original string, isCopy bool) {
	return strings.CutPrefix(column, keyColumn+"_")
}

// readScalarRow reads a value that is not an object. The outbox router sends its JSON payload as a
// string unless it is told to expand it, and both must give the same row.
func (d *Decoder) readScalarRow(c *change, m message) (err error) {
	c.format = formatPlain
	c.Loose = true
	c.ID = eventID(c.record, nil)
	if err := scan.CheckCharacters(m.payload); err != nil {
		return err
	}
	if m.layout == nil && !isJSON(m.payload) {
		if !utf8.Valid(c.record.Value) {
			return errors.New("the value is neither JSON, Avro nor text")
		}
		m.payload = quote(c.record.Value)
	}
	inner := bytes.TrimSpace(textOf(m.payload))
	if err := scan.CheckCharacters(inner); err != nil && isObject(inner) {
		return err
	}
	if isObject(inner) && isJSON(inner) {
		if err := checkDepth(inner); err != nil {
			return err
		}
		c.Row, err = d.readColumns(nil, inner, &d.schemalessRows, nil)
		return err
	}
	c.Row, err = d.readColumns(m.layout, members{{scalarColumn, m.payload}}.object(), &d.schemalessRows, nil)
	return err
}

var uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// eventID is the outbox router's id header, or the id of a CloudEvent.
func eventID(record *kgo.Record, all members) string {
	id := header(record, "ce_id")
	from := header(record, "ce_source")
	if all.has("specversion", "id", "source") {
		id = textOf(all.get("id"))
		from = textOf(all.get("source"))
	}
	switch {
	case isNull(id):
		id = headerPayload(header(record, "id"))
		if isNull(id) {
			return ""
		}
		id = textOf(id)
	case bytes.HasPrefix(id, []byte("name:")): // Debezium's own id is a position, which many rows can share
		return ""
	case !uuidPattern.Match(id): // unique only within its source
		id = fmt.Appendf(nil, "%s#%s", from, id)
	}
	if !utf8.Valid(id) || bytes.IndexByte(id, 0) >= 0 {
		return fmt.Sprintf("%x", id)
	}
	return view(id)
}

// appendRow makes a row of any change, with the message's key in it.
func (d *Decoder) appendRow(ctx context.Context, c *change) error {
	key, err := d.appendedKey(ctx, c)
	if err != nil {
		return fmt.Errorf("key: %w", err)
	}
	rowSchema := c.Row.Shape
	if c.Op == cdc.Delete {
		if c.Row, err = d.deletedRow(c, key); err != nil {
			return err
		}
	}
	c.Op = cdc.Upsert
	for i, v := range key.Values {
		field := key.Shape.Fields[i]
		at, inRow := c.Row.Shape.find(field.Name)
		switch {
		case inRow && c.Row.hasValue(field.Name, v):
			continue
		case inRow && c.format != formatPlain: // the same column, with a schema on one side only
			if field.Type.Kind != typing.Unknown {
				c.Row.Values[at] = v
			}
			continue
		case inRow: // an application's event, whose field only shares the name
			field.Name = keyColumn + "_" + field.Name
		case rowSchema.isUnsigned(field.Name): // a key's schema never says so
			field.Type = UnsignedType
		}
		if c.Row, err = d.with(c.Row, field, v); err != nil {
			return err
		}
	}
	if len(c.Row.Values) == 0 && c.format != formatPlain {
		return fmt.Errorf("%w, and no row either", ErrNoKey)
	}
	return nil
}

// appendedKey returns the columns that a message's key adds to an appended row. A key that cannot be
// split into columns becomes one column.
func (d *Decoder) appendedKey(ctx context.Context, c *change) (Tuple, error) {
	key, err := d.readMessageKey(ctx, c.record)
	switch {
	case errors.Is(err, ErrRegistryUnreachable), errors.Is(err, ErrSetup), errors.Is(err, ErrOverLimit), errors.Is(err, scan.ErrHalfCharacter):
		return Tuple{}, err
	case registry.IsMissing(err): // with its id in a header, a key in Avro can look like text
		return Tuple{}, err
	case errors.Is(err, errBinaryKey):
		return d.keyAsOneColumn(c, typing.NewBytes(view(c.record.Key)))
	case err != nil && isBinary(c.record.Key):
		return Tuple{}, err
	case err != nil:
		return d.keyAsOneColumn(c, typing.NewString(view(c.record.Key)))
	case key.scalar.Values != nil && c.format != formatMongo:
		return renamed(key.scalar, 0, d.keyColumnFor(c, key.scalar.Values[0])), nil
	}
	columns, err := d.keyColumns(c, key)
	if errors.Is(err, scan.ErrHalfCharacter) {
		return Tuple{}, err
	}
	if err != nil {
		return d.keyAsOneColumn(c, typing.NewString(view(c.record.Key)))
	}
	return columns, nil
}

func (d *Decoder) keyAsOneColumn(c *change, key typing.Value) (Tuple, error) {
	return d.schemalessTuple(&d.scalarKeys, nil, []string{d.keyColumnFor(c, key)}, []typing.Value{key})
}

// keyColumnFor names a key after the hidden column that it gives away, if there is one.
func (d *Decoder) keyColumnFor(c *change, key typing.Value) string {
	if d.options.Hidden == nil {
		return keyColumn
	}
	row := c.Row
	if c.Op == cdc.Delete {
		row, _ = d.beforeImage(c) // deletedRow reports the error
	}
	for i, v := range row.Values {
		name := row.Shape.Fields[i].Name
		isHidden := v.IsSet() && d.options.Hidden(name)
		if isHidden && (row.hasValue(name, key) || reveals(key, v)) {
			return keyColumn + "_" + name
		}
	}
	return keyColumn
}

// reveals reports whether a key contains a hidden value, in any case. A short value inside a longer
// key counts as a coincidence.
func reveals(key, hidden typing.Value) bool {
	const shortestPart = 4
	lowerCase := func(v typing.Value) string {
		if v.Kind() == typing.Bytes {
			return strings.ToLower(v.Raw())
		}
		return strings.ToLower(v.Text())
	}
	whole := lowerCase(key)
	part := lowerCase(hidden)
	return whole == part || len(part) >= shortestPart && strings.Contains(whole, part)
}

// deletedRow returns the old row. Where Debezium may have made up its values, it returns an empty
// row, to which the caller adds the key. A PostgreSQL table without a key sends deletes only with all
// of their values.
func (d *Decoder) deletedRow(c *change, key Tuple) (Tuple, error) {
	old, err := d.beforeImage(c)
	if err != nil {
		return Tuple{}, err
	}
	needsProof := old.Values != nil && c.postgres && key.Values != nil
	mayBeMadeUp := needsProof && (c.layout == nil || !d.isFullBeforeImage(c, key))
	if old.Values == nil || mayBeMadeUp {
		return d.schemalessTuple(&d.schemalessRows, nil, nil, []typing.Value{})
	}
	return old, nil
}
