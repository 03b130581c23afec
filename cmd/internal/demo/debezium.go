package demo

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type object = map[string]any

type column struct {
	name string
	kind kind
}

// kind is a column type as Debezium sends it.
type kind struct {
	wire, logical string
	// cents says that values are hundredths, sent as a decimal with scale 2.
	cents bool
}

var (
	integer = kind{wire: "int64"}
	text    = kind{wire: "string"}
	boolean = kind{wire: "boolean"}
	instant = kind{wire: "string", logical: "io.debezium.time.ZonedTimestamp"}
	money   = kind{wire: "bytes", logical: "org.apache.kafka.connect.data.Decimal", cents: true}
)

// text is how the mirror should print the value.
func (k kind) text(value any) string {
	if cents, ok := value.(int64); ok && k.cents {
		return fmt.Sprintf("%d.%02d", cents/100, cents%100)
	}
	return fmt.Sprint(value)
}

func (c column) schema() object {
	schema := object{"field": c.name, "type": c.kind.wire, "optional": c.name != "id"}
	if c.kind.logical != "" {
		schema["name"] = c.kind.logical
	}
	if c.kind.cents {
		schema["parameters"] = object{"scale": "2", "connect.decimal.precision": "10"}
	}
	return schema
}

func (t *table) topic() string { return "shop.public." + t.name }

// records returns what Debezium's PostgreSQL connector sends for a change: for a delete, with its tombstone.
func (t *table) records(op string, id int64, after row, lsn int64) []*kgo.Record {
	var fields []object
	image := object{}
	for _, c := range t.columns {
		fields = append(fields, c.schema())
		image[c.name] = after[c.name]
		if cents, ok := after[c.name].(int64); ok && c.kind.cents {
			image[c.name] = binary.BigEndian.AppendUint64(nil, uint64(cents))
		}
	}
	payload := object{"op": op, "before": nil, "after": image, "source": object{
		"connector": "postgresql", "table": t.name, "ts_ms": time.Now().UnixMilli(),
		"lsn": lsn, "sequence": fmt.Sprintf(`["%d","%d"]`, lsn-64, lsn),
	}}
	if op == "d" {
		payload["before"] = object{"id": id}
		payload["after"] = nil
	}
	key := withSchema(fields[:1], object{"id": id})
	value := withSchema([]object{{"field": "after", "type": "struct", "optional": true, "fields": fields}}, payload)
	records := []*kgo.Record{{Topic: t.topic(), Key: key, Value: value}}
	if op == "d" {
		records = append(records, &kgo.Record{Topic: t.topic(), Key: key})
	}
	return records
}

func withSchema(fields []object, payload object) []byte {
	message, _ := json.Marshal(struct { // plain maps of plain values cannot fail
		Schema  object `json:"schema"`
		Payload object `json:"payload"`
	}{object{"type": "struct", "fields": fields}, payload})
	return message
}
