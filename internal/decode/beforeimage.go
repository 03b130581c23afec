package decode

import (
	"bytes"
	"slices"
)

// isFullBeforeImage reports whether a PostgreSQL delete's old row has a value outside its key that
// Debezium would not have made up. Without REPLICA IDENTITY FULL, every such column is null, its
// default, or the zero of its type. Defaults are known only from a schema.
func (d *Decoder) isFullBeforeImage(c *change, key Tuple) bool {
	all, _ := readMembers(c.before) // it has been read already
	return slices.ContainsFunc(all, func(column member) bool {
		_, inKey := key.Shape.find(column.name)
		if key.Values == nil { // the message's key is unknown, and may be any column but the configured ones
			inKey = !slices.Contains(d.key, column.name)
		}
		isMetadata := c.format == formatFlattened && d.isMetadata(column.name)
		if inKey || isMetadata || mayBeZero(column.raw) {
			return false
		}
		isDefault := c.layout != nil && bytes.Equal(textOf(c.layout.defaults[column.name]), textOf(column.raw))
		return !isDefault
	})
}

// mayBeZero reports whether a value could be the zero of its type, and says yes when in doubt.
// It covers 1970-01-01, midnight, empty intervals and base64 zeros.
func mayBeZero(raw []byte) bool {
	if isNull(raw) || isObject(raw) || raw[0] == '[' || string(raw) == "false" {
		return true
	}
	text := bytes.TrimPrefix(textOf(raw), []byte("1970-01-01"))
	return len(bytes.Trim(text, "0.:+- {}[]A=TZPYMDHS")) == 0
}
