package decode

import (
	"fmt"
	"slices"
	"strconv"

	"tailrace/typing"
)

// inlineBits is the longest bit string that is no larger than a TOAST pointer, and so stays in its row.
const inlineBits = 128

// lacksPlaceholder reports whether a column can be TOASTed and may have a type for which Debezium has no
// placeholder, so that an unchanged value comes as NULL.
func (s connectSchema) lacksPlaceholder() bool {
	switch s.Name {
	case debeziumData + "Bits":
		length, err := strconv.Atoi(fmt.Sprint(s.Parameters["length"]))
		return err != nil || length > inlineBits
	case debeziumData + "VariableScaleDecimal", debeziumData + "SparseDoubleVector", debeziumData + "geometry.Geometry", debeziumData + "geometry.Geography":
		return true
	}
	if s.Type != "array" || s.Items == nil {
		return false
	}
	switch s.Items.Name {
	case "":
		// inet[] and numeric[] can look like text[], and oid[] like bigint[], unless the connector names the source's type.
		switch s.Parameters[sourceTypeParameter] {
		case "_TEXT", "_VARCHAR", "_BPCHAR", "_INT8":
			return false
		}
		return s.Items.Type != "bytes" && s.Items.Type != "int32"
	case debeziumTime + "Date", debeziumData + "Json", debeziumData + "Uuid":
		return false
	}
	return true
}

// ColumnsWithoutPlaceholder returns the indexes of the columns whose unchanged TOAST values may come as NULL.
func (s *Shape) ColumnsWithoutPlaceholder() []int { return s.unmarked }

// nullMayBeUnchanged reports whether a NULL in the row may be an unchanged TOAST value. It cannot be under
// REPLICA IDENTITY FULL, which shows as a before image in updates. The create half of a key change
// never has a before image, so the topic's latest update decides for it.
func (d *Decoder) nullMayBeUnchanged(c *change) bool {
	if c.Row.Values == nil || c.Row.Shape.unmarked == nil || !c.postgres {
		return false
	}
	if c.DebeziumOp == 'u' {
		d.topic.sawUpdate(!isNull(c.before))
	}
	mayBeUpdate := c.DebeziumOp == 'u' || c.DebeziumOp == 0 || c.OldKey.Values != nil
	return mayBeUpdate && !d.topic.updatesHaveBeforeImages()
}

// deleteHasPlaceholder reports whether the change is the delete half of a key change, with a placeholder in
// its old row. That shows that the create half will have one, as under MySQL's binlog_row_image=NOBLOB.
func (d *Decoder) deleteHasPlaceholder(c *change) bool {
	if c.Removal != DeleteEvent || header(c.record, "__debezium.newkey") == nil {
		return false
	}
	old, _ := d.beforeImage(c) // an unreadable image proves nothing
	return slices.ContainsFunc(old.Values, typing.Value.IsUnchanged)
}
