package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tailrace/cdc"
	"tailrace/typing"
)

// findKey gives a change its key, and the old one if it has just changed.
func (d *Decoder) findKey(ctx context.Context, c *change) error {
	if c.format == formatPlain && c.layout != nil {
		// The key is about to be compared with the row, so it must have the row's types.
		d.topic.typeKeysBy(c.layout.root)
	}
	isTombstone := c.format == formatTombstone
	keyIsConfigured := len(d.key) > 0

	key, err := d.readMessageKey(ctx, c.record)
	rowCanSupplyKey := keyIsConfigured && !isTombstone
	if err != nil && (!rowCanSupplyKey || errors.Is(err, ErrRegistryUnreachable)) {
		return fmt.Errorf("key: %w", err)
	}
	if isTombstone && key.absent() {
		c.Event = Event{Ignored: true}
		return nil
	}

	if keyIsConfigured {
		err = d.useConfiguredKey(c, key)
	} else {
		err = d.useMessageKey(c, key)
	}
	if err != nil || c.Ignored {
		return err
	}
	for i, v := range c.Key.Values {
		if !v.IsSet() {
			return errNullKey(c, c.Key.Shape.Fields[i].Name)
		}
	}

	if c.format == formatPlain { // it has a key, so it is a row
		d.topic.sawFlattenedRow(c.layout)
	}
	if !isTombstone {
		d.topic.sawKey(c.Key)
		c.KeyFormat = d.keyFormat(c.Key)
	}
	mayBeInsert := c.Op == cdc.Upsert && !c.UnchangedMayBeNull && c.DebeziumOp != 'u' && c.DebeziumOp != 'r'
	if mayBeInsert {
		c.OldKey = d.oldKey(c)
	}
	return nil
}

func errNullKey(c *change, column string) error {
	err := fmt.Errorf("%w: column %q is null or unavailable", ErrNoKey, column)
	if c.sender != cassandra && c.sender != scylla {
		return err
	}
	return fmt.Errorf("%w, so the event is for a whole partition or a static column; make that change in the table by hand", err)
}

const nameKeyAdvice = "name the key's columns in the table's key option"

// useMessageKey makes the message's key the change's key.
func (d *Decoder) useMessageKey(c *change, key messageKey) (err error) {
	if key.absent() {
		if c.format == formatPlain {
			return errNotARow
		}
		return fmt.Errorf("%w: give the source table a primary key, set the connector's message.key.columns, %s, or make it an append table", ErrNoKey, nameKeyAdvice)
	}
	if c.Key, err = d.keyColumns(c, key); err != nil {
		return err
	}
	if err := c.checkOwnID(); err != nil {
		return err
	}
	if c.format == formatPlain && !d.rowRepeatsKey(c, key) {
		return errNotARow
	}
	return nil
}

var errNotARow = errors.New(`the value has no "op", and does not repeat the message's key as a flattened row would; ` +
	`if it is a row, set the transformation's add.fields to op, and if it is an immutable event, make the table an append table`)

// rowRepeatsKey reports whether the row has every column of its key, with the same value. That is
// the evidence that an object without an op is a flattened row.
func (d *Decoder) rowRepeatsKey(c *change, key messageKey) bool {
	onlyKeyHasSchema := key.hasSchema && c.layout == nil
	repeated := false
	for i, field := range c.Key.Shape.Fields {
		if cdc.IsRouterColumn(field.Name) {
			continue
		}
		// A row without a schema has raw numbers where a key with one has times and decimals.
		_, inRow := c.Row.get(field.Name)
		cannotCompare := inRow && onlyKeyHasSchema && needsSchema(field.Type.Kind)
		isDocumentID := !inRow && field.Name == "id" && c.Row.hasValue(DocumentID, c.Key.Values[i])
		if !cannotCompare && !isDocumentID && !c.Row.hasValue(field.Name, c.Key.Values[i]) {
			return false
		}
		repeated = true
	}
	return repeated
}

// needsSchema reports whether values of a kind can look different when they are read without a schema.
func needsSchema(kind typing.Kind) bool {
	return kind != typing.Int && kind != typing.String && kind != typing.Bool
}

// ErrTombstoneLacksKey is the ErrNoKey of a tombstone whose message key lacks columns of Options.Key.
var ErrTombstoneLacksKey = fmt.Errorf("%w: the tombstone's key lacks the columns", ErrNoKey)

// useConfiguredKey takes the columns of Options.Key from the row. A delete or a tombstone takes them
// from the message's key if it has them.
func (d *Decoder) useConfiguredKey(c *change, key messageKey) error {
	if err := d.nameConfiguredKey(c, key); err != nil {
		return err
	}
	names := d.key
	if key.scalar.Values != nil && c.format != formatMongo {
		d.compareScalarKey(c, key.scalar.Values[0])
	}
	// A message key that cannot be read does no harm while the row has the columns.
	messageColumns, _ := d.keyColumns(c, key)
	c.MergesShards = messageColumns.Shape != nil && slices.ContainsFunc(messageColumns.Shape.Fields, func(f typing.Field) bool {
		return cdc.IsRouterColumn(f.Name) && !slices.Contains(names, f.Name)
	})
	fromMessage, messageErr := d.pick(messageColumns, names)
	switch {
	case c.Op == cdc.Upsert:
		fromRow, err := d.keyFromRow(c, messageColumns)
		if err != nil && c.format == formatPlain {
			return fmt.Errorf(`the value has no "op", and is not a flattened row: %w`, err)
		}
		if err != nil {
			return err
		}
		c.Key = fromRow
		return d.checkKeyUnchanged(c)
	case messageErr == nil:
		c.Key = fromMessage
		return nil
	case c.format == formatTombstone:
		return fmt.Errorf("%w %q; if the topic is flattened, set the transformation's "+
			"delete.tombstone.handling.mode to rewrite, and if compaction has removed the delete event, "+
			"add the columns to the connector's message.key.columns and rebuild the table", ErrTombstoneLacksKey, names)
	}
	return d.keyFromBefore(c, messageColumns)
}

// compareScalarKey looks for proof that a scalar message key is not the configured key column. Until
// there is some, the two are equal in every row written, so a tombstone deletes the right row.
func (d *Decoder) compareScalarKey(c *change, key typing.Value) {
	name := d.key[0]
	row := c.Row
	if c.Op == cdc.Delete {
		row, _ = d.beforeImage(c) // an unreadable image proves nothing
	}
	if v, _ := row.get(name); v.IsSet() && !row.hasValue(name, key) {
		d.topic.sawKeyOfOtherColumn()
	}
}

// keyFromRow takes the configured key from the row. The message's key supplies columns that it lacks.
func (d *Decoder) keyFromRow(c *change, messageColumns Tuple) (_ Tuple, err error) {
	row := c.Row
	for _, name := range d.key {
		_, inRow := row.get(name)
		at, inKey := messageColumns.Shape.find(name)
		if inRow || !inKey {
			continue
		}
		if c.format == formatPlain && !cdc.IsRouterColumn(name) {
			continue // a plain object counts as a row only if it has the column itself
		}
		if row, err = d.with(row, messageColumns.Shape.Fields[at], messageColumns.Values[at]); err != nil {
			return Tuple{}, err
		}
	}
	return d.pick(row, d.key)
}

// checkKeyUnchanged refuses an update of a configured key column. Debezium sends a delete of the old
// row only when the message's key changes.
func (d *Decoder) checkKeyUnchanged(c *change) error {
	if c.Created {
		return nil
	}
	old, err := d.beforeImage(c)
	for i, name := range d.key {
		if was, _ := old.get(name); was.IsSet() && !old.hasValue(name, c.Key.Values[i]) {
			return fmt.Errorf("%w: the update changes key column %q, and would leave the old key's row behind; send a delete and an insert",
				ErrUnsupported, name)
		}
	}
	return err
}

// keyFromBefore takes a delete's configured key from its old row.
func (d *Decoder) keyFromBefore(c *change, messageColumns Tuple) error {
	old, err := d.beforeImage(c)
	hasMessageKey := len(c.record.Key) > 0
	switch {
	case err != nil:
		return err
	case old.Values == nil:
		return fmt.Errorf(`%w: the delete has no "before" image to take it from`, ErrNoKey)
	case hasMessageKey && c.postgres && !d.isFullBeforeImage(c, messageColumns):
		return fmt.Errorf("%w: the delete's old row may be made up outside the message's key; give the source table REPLICA IDENTITY FULL", ErrNoKey)
	}
	for _, name := range d.key {
		if at, inKey := messageColumns.Shape.find(name); inKey && cdc.IsRouterColumn(name) {
			if old, err = d.with(old, messageColumns.Shape.Fields[at], messageColumns.Values[at]); err != nil {
				return err
			}
		}
	}
	c.Key, err = d.pick(old, d.key)
	return err
}

// oldKey reads the header that Debezium puts on the create half of a key change. The result is empty
// if the header is absent or unreadable, since the change itself is still good.
func (d *Decoder) oldKey(c *change) Tuple {
	object := headerPayload(header(c.record, "__debezium.oldkey"))
	if !isObject(object) {
		return Tuple{}
	}
	all, err := readMembers(object)
	if err != nil {
		return Tuple{}
	}
	old := Tuple{c.Key.Shape, slices.Clone(c.Key.Values)}
	schema := old.Shape
	if schema.readers == nil {
		schema = d.topic.rowSchema()
	}
	for i, field := range old.Shape.Fields {
		raw := all.get(field.Name)
		if raw == nil && cdc.IsRouterColumn(field.Name) {
			continue
		}
		old.Values[i], err = readOne(d.readerOf(field.Name, schema), raw)
		if err != nil || !old.Values[i].IsSet() {
			return Tuple{}
		}
	}
	if slices.Equal(old.Values, c.Key.Values) {
		return Tuple{}
	}
	return old
}
