package decode

import (
	"errors"
	"slices"
	"strings"
	"time"

	"tailrace/cdc"
)

const phoenixColumn = "CDC JSON"

func isPhoenixTime(name string) bool {
	return strings.TrimSuffix(name, "()") == "PHOENIX_ROW_TIMESTAMP"
}

func isPhoenixMember(name string) bool {
	return name == "event_type" || name == "pre_image" || name == "post_image" || name == "change_image" || name == phoenixColumn
}

// findPhoenix returns a Phoenix CDC event, or nil, and the extra members that its publisher added.
func (d *Decoder) findPhoenix(c *change, all members, key messageKey) (event, extra members, err error) {
	event = all
	eventType := string(textOf(all.get("event_type")))
	column := all.get(phoenixColumn)
	if column != nil {
		if event, err = readMembers(textOf(column)); err != nil {
			event = members{} // readPhoenix refuses this, so that the record does not become a row
		}
	} else if eventType != "upsert" && eventType != "delete" && eventType != "ttl_delete" {
		return nil, nil, nil
	}
	extra = slices.DeleteFunc(slices.Clone(all), func(m member) bool { return isPhoenixMember(m.name) })
	hasImage := isObject(all.get("pre_image")) || isObject(all.get("post_image")) || isObject(all.get("change_image"))
	hasPhoenixTime := slices.ContainsFunc(extra, func(m member) bool { return isPhoenixTime(m.name) })
	if column != nil || hasImage || hasPhoenixTime {
		if event.has("event_type") {
			d.topic.sawProofOfPhoenix()
		}
		return event, extra, nil
	}

	// A delete may have no image, and then looks like a row with an event_type column.
	hadPhoenixEvents := d.topic.everHadPhoenixEvents()
	hadRows := d.topic.everHadFlattenedRows()
	isKeyColumn := func(name string) bool { return key.hasColumn(name) || d.isConfiguredKey(name) }
	hasNonKeyColumn := slices.ContainsFunc(extra, func(m member) bool { return !isKeyColumn(m.name) })
	switch {
	case hadPhoenixEvents && !hadRows:
		return event, extra, nil
	case hadRows && !hadPhoenixEvents, c.layout != nil, isKeyColumn("event_type"):
		return nil, nil, nil
	case !hasNonKeyColumn:
		return event, extra, nil
	case d.options.Append, eventType == "upsert":
		return nil, nil, nil
	}
	return nil, nil, errors.New("the value could be a Phoenix delete, or a flattened row with a column named event_type; " +
		"include PRE in the CDC object's scope, or set the flattening transformation's add.fields to op")
}

func (d *Decoder) readPhoenix(c *change, event, extra members) error {
	c.format = formatPhoenix
	c.Loose = true
	c.layout = nil
	image, err := c.setPhoenixOp(event)
	if err != nil {
		return err
	}
	var row members
	if isObject(image) {
		if row, err = readMembers(image); err != nil {
			return err
		}
	}
	for _, m := range extra {
		if isPhoenixTime(m.name) {
			c.CommitTime = phoenixTime(textOf(m.raw))
		} else if !row.has(m.name) {
			row = append(row, m)
		}
	}
	object := row.object()
	if err := checkDepth(object); err != nil {
		return err
	}
	d.topic.sawPhoenixEvent()
	if c.Op == cdc.Delete {
		c.before = object
		return nil
	}
	c.Row, err = d.readColumns(nil, object, &d.schemalessRows, nil)
	return err
}

// setPhoenixOp sets the change's operation, and returns the image that goes with it.
func (c *change) setPhoenixOp(event members) (image []byte, err error) {
	switch string(textOf(event.get("event_type"))) {
	case "delete", "ttl_delete":
		c.Op = cdc.Delete
		c.DebeziumOp = 'd'
		return event.get("pre_image"), nil
	case "upsert":
		c.DebeziumOp = 'u'
		if whole := event.get("post_image"); isObject(whole) {
			return whole, nil
		}
		if changed := event.get("change_image"); isObject(changed) {
			c.Partial = true
			return changed, nil
		}
		return nil, errors.New("the Phoenix upsert has no post_image and no change_image; include POST or CHANGE in the CDC object's scope")
	}
	return nil, errors.New("the Phoenix event has no event_type of upsert, delete or ttl_delete")
}

// phoenixTime takes milliseconds or a time in UTC, and gives 0 for anything else.
func phoenixTime(text []byte) int64 {
	for _, layout := range []string{time.DateTime, time.RFC3339} {
		if t, err := time.Parse(layout, view(text)); err == nil {
			return max(t.UnixMicro(), 0)
		}
	}
	return (&source{millis: text}).commitTime(&numberParser{})
}
