package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tailrace/cdc"
	"tailrace/internal/decode/scan"
)

// envelopeParts are the members of a Debezium change event.
type envelopeParts struct {
	op     []byte
	source source
	after  Tuple
	before []byte
	// document is an after image that is not an object, as MongoDB's is not.
	document          []byte
	updateDescription []byte
	hasSource         bool
	// hasOtherMember is set by a member that no envelope has.
	hasOtherMember bool
}

func isEnvelopeMember(name string) bool {
	switch name {
	case "op", "before", "after", "source", "ts_ms", "ts_us", "ts_ns", "transaction", "message", "patch", "filter", "updateDescription":
		return true
	}
	return false
}

// isEnvelope is the quick test. Decoder.isEnvelope decides on objects that have other members too.
func (p *envelopeParts) isEnvelope() bool {
	return isString(p.op) && !p.hasOtherMember && (p.hasSource || p.after.Values != nil || isObject(p.before))
}

// isEnvelope tells a change event from a row or an application's event with members of the same
// names. It fails where the record could be either.
func (d *Decoder) isEnvelope(ctx context.Context, c *change, all members) (bool, error) {
	if !all.fitsEnvelope() {
		return false, nil
	}
	extra := slices.DeleteFunc(slices.Clone(all), func(m member) bool { return isEnvelopeMember(m.name) })
	hasFlatteningField := extra.has(deletedField) || extra.has(d.factory.cfg.FlattenedPrefix+"op")
	if hasFlatteningField {
		return false, nil
	}
	if d.options.Append {
		hasImageOrSource := all.has("after") || all.has("before") || isObject(all.get("source"))
		if !isDebeziumOp(all.get("op")) || !hasImageOrSource {
			return false, nil
		}
	}
	if block, err := readMembers(all.get("source")); err == nil && block.has("connector") {
		return true, nil
	}
	if d.options.Append {
		return len(extra) == 0 && eventID(c.record, nil) == "", nil
	}
	if len(extra) == 0 {
		return true, nil
	}
	fromHeaders := d.readFlatteningMetadata(c.record, nil)
	if fromHeaders.hasOp() {
		return false, nil
	}

	// A row would have its key among the extra members.
	key, err := d.readMessageKey(ctx, c.record)
	if errors.Is(err, ErrRegistryUnreachable) {
		return false, err
	}
	mayBeKeyColumn := func(m member) bool {
		if key.hasColumn(m.name) || d.isConfiguredKey(m.name) {
			return true
		}
		return key.scalar.Values != nil && key.scalar.Values[0].Text() == string(textOf(m.raw))
	}
	if slices.ContainsFunc(extra, mayBeKeyColumn) {
		return false, errors.New(`the value could be a change event, or a flattened row with columns named op, before or after; ` +
			`keep the event's "source", or set the flattening transformation's add.fields to op`)
	}
	return true, nil
}

// fitsEnvelope reports whether the object could be an envelope, perhaps with members that a
// transformation added.
func (m members) fitsEnvelope() bool {
	if !isString(m.get("op")) {
		return false
	}
	hasOtherMember := slices.ContainsFunc(m, func(one member) bool { return !isEnvelopeMember(one.name) })
	if !hasOtherMember || isObject(m.get("after")) || isObject(m.get("before")) {
		return true
	}
	describesChange := m.has("after") || m.has("before") || m.has("message") || string(m.get("op")) == `"t"`
	return describesChange && isObject(m.get("source"))
}

// readParts stops at the first member that no envelope has, unless the message is known to be one.
func (d *Decoder) readParts(m message, p *envelopeParts, known bool) error {
	shape := m.layout.imageShape()
	p.after.Shape = shape
	err := readDocument(m.payload, func(dec *scan.Scanner, name []byte) (err error) {
		switch string(name) {
		case "op":
			p.op, err = dec.Raw()
		case "before":
			// The update that corrects half a character, or the delete of its row, still has it here.
			p.before, err = dec.RawWithHalves()
		case "updateDescription":
			p.updateDescription, err = dec.Raw()
		case "after":
			if dec.Next() == scan.Object {
				p.after, err = d.readTuple(dec, shape, &d.schemalessRows, nil)
			} else {
				p.document, err = dec.Raw()
			}
		case "source":
			p.hasSource = dec.Next() != scan.Null
			if p.hasSource {
				return p.source.read(dec)
			}
			err = dec.Null()
		default:
			if !known && !isEnvelopeMember(view(name)) {
				p.hasOtherMember = true
				return errStop
			}
			err = dec.Skip()
		}
		return err
	})
	p.op = p.standardOp()
	return err
}

func (d *Decoder) readEnvelope(c *change, p *envelopeParts) error {
	c.format = formatEnvelope
	c.before = p.before
	c.Row = p.after
	if p.op != nil { // a CloudEvent may not say which kind of upsert it is
		if err := c.setOp(textOf(p.op)); err != nil || c.Ignored {
			return err
		}
	}
	if err := p.source.setPosition(c); err != nil {
		return fmt.Errorf(`"source": %w`, err)
	}
	c.SourceTable = d.sourceTables.of(&p.source)
	c.Connector = d.sourceTables.connectorOf(&p.source)
	if c.Truncate {
		c.Row = Tuple{}
		return nil
	}
	if p.source.kind() == mongoDB {
		d.topic.sawMongoEnvelope()
		return d.readMongoImages(c, p)
	}
	d.topic.sawEnvelope(c.layout.imageShape())
	if c.Op == cdc.Delete {
		c.Row = Tuple{Shape: c.layout.imageShape()}
		return nil
	}
	if c.Row.Values == nil {
		return errors.New(`the change has no "after" image`)
	}
	return nil
}

// isDebeziumOp tells Debezium's op from that of an application's event.
func isDebeziumOp(op []byte) bool { return new(change).setOp(textOf(op)) == nil }

func (c *change) setOp(op []byte) error {
	switch string(op) {
	case "c", "r":
		c.Created = true
	case "u":
	case "d":
		c.Op = cdc.Delete
	case "t":
		c.Truncate = true
	case "m":
		c.Ignored = true
		return nil
	default:
		return fmt.Errorf(`%w: "op" is none of c, u, d, r, t and m`, ErrUnsupported)
	}
	c.DebeziumOp = op[0]
	return nil
}

// beforeImage has no values if the change has no such image.
func (d *Decoder) beforeImage(c *change) (row Tuple, err error) {
	switch {
	case isNull(c.before):
		return Tuple{}, nil
	case c.format == formatMongo:
		row, err = d.mongoDocument(textOf(c.before))
	case c.format == formatFlattened:
		if row, err = d.readColumns(c.layout, c.before, &d.schemalessRows, nil); err == nil {
			row = d.withoutMetadata(row)
		}
	default:
		row, err = d.readTuple(scan.New(c.before), c.layout.imageShape(), &d.schemalessRows, nil)
	}
	if err != nil {
		return Tuple{}, fmt.Errorf(`"before": %w`, err)
	}
	return row, nil
}
