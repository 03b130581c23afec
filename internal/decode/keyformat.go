package decode

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/typing"
)

// cachedKeyFormat is the latest result of keyFormat, with the shapes that it was made from.
type cachedKeyFormat struct {
	key, row *Shape
	text     string
}

// keyFormat describes a key so that a tombstone can be read after a restart, before any row has come.
// The result is stored. It is a JSON list of the Kafka Connect schemas of the key's columns, in which
// a column has only its name unless the row's schema was needed to read it.
func (d *Decoder) keyFormat(key Tuple, message messageKey) string {
	row := d.topic.rowSchema()
	if message.hasSchema {
		row = nil
	}
	if cached := d.lastKeyFormat; cached.key == key.Shape && cached.row == row {
		return cached.text
	}
	columns := make([]connectSchema, len(key.Values))
	for i, field := range key.Shape.Fields {
		at, inRow := row.find(field.Name)
		neededRowSchema := inRow && (needsSchema(key.Values[i].Kind()) || row.schemas[at].Type == "bytes")
		if neededRowSchema {
			columns[i] = row.schemas[at].encoding()
		}
		columns[i].Field = field.Name
	}
	slices.SortFunc(columns, func(a, b connectSchema) int { return strings.Compare(a.Field, b.Field) })
	text, _ := json.Marshal(columns) // it came from JSON
	d.lastKeyFormat = cachedKeyFormat{key: key.Shape, row: row, text: string(text)}
	return d.lastKeyFormat.text
}

// encoding leaves out what has no bearing on how a value is read.
func (s connectSchema) encoding() connectSchema {
	bare := connectSchema{Type: s.Type, Name: s.Name, Field: s.Field, Parameters: maps.Clone(s.Parameters)}
	maps.DeleteFunc(bare.Parameters, func(name string, _ any) bool { return name != "scale" && name != "length" })
	for _, field := range s.Fields {
		bare.Fields = append(bare.Fields, field.encoding())
	}
	nested := func(s *connectSchema) *connectSchema {
		if s == nil {
			return nil
		}
		return new(s.encoding())
	}
	bare.Items = nested(s.Items)
	bare.Keys = nested(s.Keys)
	bare.Values = nested(s.Values)
	return bare
}

var errKeyNeedsRow = fmt.Errorf("%w: the tombstone's key has no schema, the format of the table's keys has changed, and no row has come since "+
	"the start to show the current format; replay it once one has, and set the connector's key.converter.schemas.enable to true", ErrNoKey)

// RestoreKeyFormat gives the Decoder the stored KeyFormat of its table's events, and says whether they have
// had other formats too. The Decoder needs it for tombstones that come before any value.
func (d *Decoder) RestoreKeyFormat(format string, hadOthers bool) {
	if format == "" || d.topic.hasSeenValue() {
		return
	}
	var columns []connectSchema
	if hadOthers || json.Unmarshal([]byte(format), &columns) != nil {
		d.topic.doubtKeyFormat()
		return
	}
	key := make([]typing.Field, len(columns))
	for i, column := range columns {
		key[i] = typing.Field{Name: column.Field, Type: typing.Type{Kind: typing.String}}
	}
	d.topic.recallKeyFormat(key)

	typedColumns := slices.DeleteFunc(columns, func(c connectSchema) bool { return c.Type == "" })
	if len(typedColumns) == 0 || d.topic.rowSchema() != nil {
		return
	}
	schema, err := d.values.compileStruct(connectSchema{Type: "struct", Fields: typedColumns})
	if err != nil {
		d.topic.doubtKeyFormat()
		return
	}
	d.topic.typeKeysBy(schema)
}
