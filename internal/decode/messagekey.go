package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/internal/decode/registry"
	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// messageKey is a record's key in one of three formats. All are empty if it has no key.
type messageKey struct {
	columns Tuple
	// scalar is a key of one value, which does not say what column it is.
	scalar Tuple
	// structText is what StringConverter puts between "Struct{" and "}".
	structText string
	// hasSchema is set if the key came with a schema.
	hasSchema bool
}

func (k messageKey) absent() bool {
	return len(k.columns.Values) == 0 && k.scalar.Values == nil && k.structText == ""
}

func (k messageKey) hasColumn(column string) bool {
	_, found := k.columns.get(column)
	return found || strings.HasPrefix(k.structText, column+"=") || strings.Contains(k.structText, ","+column+"=")
}

func (d *Decoder) readMessageKey(ctx context.Context, record *kgo.Record) (key messageKey, err error) {
	if len(record.Key) == 0 {
		return messageKey{}, nil
	}
	m, err := d.open(ctx, registry.Key, record.Topic, record.Key, record.Headers, &d.keySchemas)
	if err != nil || m.payload == nil {
		return messageKey{}, err
	}
	if err := scan.CheckCharacters(m.payload); err != nil {
		return messageKey{}, err
	}
	if m, err = d.unwrapKey(m); err != nil {
		return messageKey{}, err
	}
	key.hasSchema = m.layout != nil
	structText, startsAsStruct := bytes.CutPrefix(m.payload, []byte("Struct{"))
	switch {
	case isObject(m.payload) && (m.layout == nil || m.layout.isStruct):
		key.columns, err = d.readColumns(m.layout, m.payload, &d.schemalessKeys, d.topic.rowSchema())
	case key.hasSchema:
		key.scalar, err = d.readColumns(m.layout, members{{scalarColumn, m.payload}}.object(), nil, nil)
	case isBinary(record.Key):
		err = errBinaryKey
	case startsAsStruct && bytes.HasSuffix(structText, []byte("}")):
		key.structText = view(structText[:len(structText)-1])
	default:
		text := record.Key // StringConverter keeps white space
		if _, _, wrapped := cutWrapper(text); wrapped {
			text = m.payload
		}
		key.scalar, err = d.schemalessTuple(&d.scalarKeys, nil, []string{scalarColumn}, []typing.Value{typing.NewString(view(textOf(text)))})
	}
	if err != nil {
		return messageKey{}, err
	}
	return key, nil
}

// isBinary takes a key that is not empty.
func isBinary(key []byte) bool { return !utf8.Valid(key) || key[0] == 0 }

var errBinaryKey = errors.New("it is neither JSON, Avro nor text; set the connector's key.converter to one of those, or " + nameKeyAdvice)

// keyColumns turns a key of any format into named columns. An absent key gives an empty tuple.
func (d *Decoder) keyColumns(c *change, key messageKey) (Tuple, error) {
	if key.absent() {
		return Tuple{}, nil
	}
	if d.hasDocumentKey(c, key) {
		return d.documentKey(c, key)
	}
	if key.columns.Values != nil {
		return d.flattenedDocumentKey(c, key.columns), nil
	}
	row := c.Row
	if c.Op == cdc.Delete {
		var err error
		if row, err = d.beforeImage(c); err != nil {
			return Tuple{}, err
		}
	}
	if key.structText != "" {
		return d.parseStructKey(key.structText, row)
	}
	name, err := d.scalarKeyColumn(key.scalar.Values[0], row)
	if err != nil {
		return Tuple{}, err
	}
	if key.hasSchema {
		return renamed(key.scalar, 0, name), nil
	}
	return d.textKey([]string{name}, []string{key.scalar.Values[0].Raw()}, row)
}

// scalarKeyColumn finds the column that a scalar key stands for. With no configured or known key, it
// tries only columns called id, since any other may equal the key by chance.
func (d *Decoder) scalarKeyColumn(v typing.Value, row Tuple) (string, error) {
	switch len(d.key) {
	case 0:
		if column, found := d.topic.soleKeyColumn(); found {
			name := d.nameInRow(row, column)
			if !row.hasOtherValue(name, v) {
				return name, nil
			}
		}
		for _, column := range []string{"id", "ID", "Id", "_id"} {
			name := d.nameInRow(row, column)
			if row.hasValue(name, v) {
				return name, nil
			}
		}
	case 1:
		name := d.nameInRow(row, d.key[0])
		if !d.topic.scalarKeyIsOtherColumn() && !row.hasOtherValue(name, v) {
			return name, nil
		}
	}
	return "", fmt.Errorf("%w: the message's key is one value, and does not say which column it is; %s", ErrNoKey, nameKeyAdvice)
}

// parseStructKey reads the "a=1,b=x" inside Struct{...}.
func (d *Decoder) parseStructKey(structText string, row Tuple) (Tuple, error) {
	var names, texts []string
	rest := structText
	for {
		name, after, named := strings.Cut(rest, "=")
		if !named || slices.Contains(names, name) || len(names) == maxColumns {
			return Tuple{}, errAmbiguousStructKey
		}
		end := d.endOfStructValue(name, after, row)
		names = append(names, name)
		texts = append(texts, after[:end])
		if end == len(after) {
			return d.textKey(names, texts, row)
		}
		if after[end] != ',' {
			return Tuple{}, errAmbiguousStructKey
		}
		rest = after[end+1:]
	}
}

// javaBytesPrefix begins what Java prints for a byte array: its address, and none of its contents.
const javaBytesPrefix = "[B@"

var errAmbiguousStructKey = fmt.Errorf("%w: the Struct{...} key cannot be split into columns; set the connector's key.converter to JsonConverter", ErrNoKey)

// endOfStructValue finds the end of the value with which text begins. Nothing is escaped, so a value
// may contain commas. The row's copy of a string gives its length. Without a row, a comma ends the
// value only if the name of a key column follows.
func (d *Decoder) endOfStructValue(name, text string, row Tuple) int {
	if v, _ := row.get(name); v.Kind() == typing.String && strings.HasPrefix(text, v.Raw()) {
		return len(v.Raw())
	}
	for end := range len(text) {
		if text[end] != ',' {
			continue
		}
		if row.Values != nil {
			return end
		}
		const longestName = 256
		next, _, named := strings.Cut(text[end+1:min(end+longestName, len(text))], "=")
		mayBeKeyColumn := !d.topic.knowsKey() || d.keyKind(next) != typing.Unknown
		if named && mayBeKeyColumn {
			return end
		}
	}
	return len(text)
}

// textKey makes a key of values that came as text. It prefers the row's values, since Java's text for
// bytes and dates cannot be read back.
func (d *Decoder) textKey(names, texts []string, row Tuple) (_ Tuple, err error) {
	values := d.allocate(len(names))
	for i, name := range names {
		rowValue, inRow := row.get(name)
		textIsUnreadable := needsSchema(rowValue.Kind()) || strings.HasPrefix(texts[i], javaBytesPrefix)
		if inRow && (textIsUnreadable || row.hasValue(name, typing.NewString(texts[i]))) {
			values[i] = rowValue
			continue
		}
		if values[i], err = d.fromText(name, []byte(texts[i])); err != nil {
			return Tuple{}, fmt.Errorf("key: %.100q: %w; set the connector's key.converter to JsonConverter", name, err)
		}
	}
	return d.schemalessTuple(&d.schemalessKeys, d.topic.rowSchema(), names, values)
}

// fromText gives text the type that its column has in rows.
func (d *Decoder) fromText(column string, text []byte) (typing.Value, error) {
	if bytes.HasPrefix(text, []byte(javaBytesPrefix)) {
		return typing.Value{}, errors.New("it is the address of a Java array")
	}
	read := d.readerOf(column, d.topic.rowSchema())
	_, inSchema := d.topic.rowSchema().find(column)
	kind := d.keyKind(column)
	mayNotBeString := inSchema || kind != typing.Unknown && kind != typing.String
	token := scan.New(text).Next()
	isLiteral := token == scan.Number || token == scan.Bool
	if isLiteral && mayNotBeString {
		v, err := readOne(read, text)
		// An integer has one spelling. Any other, such as 1e3, is a text key that must not pass for it.
		isOtherSpelling := kind == typing.Int && v.Text() != string(text)
		if err == nil && !isOtherSpelling {
			return v, nil
		}
	}
	return readOne(read, quote(text))
}

func readOne(read *reader, raw []byte) (v typing.Value, err error) {
	err = scanAll(raw, func(dec *scan.Scanner) (err error) {
		v, err = read.orNull(dec)
		return err
	})
	return v, err
}
