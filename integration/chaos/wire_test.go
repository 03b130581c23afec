//go:build e2e

package chaos

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// unchanged is what Debezium sends for a TOAST value that an update left alone.
	unchanged = "__debezium_unavailable_value"
	null      = ""

	integer = "int64"
	text    = "string"
	decimal = "bytes"

	// wholeDigits is how many a decimal has before its point.
	wholeDigits = 6
	// maxWidenings keeps a decimal within 63 bits.
	maxWidenings = 10
)

type column struct {
	name, kind string
	scale      int
}

// layout is a source table's columns at one time. The first is the key, an integer called id.
type layout struct {
	columns []column
	schema  string
}

func newLayout(columns ...column) *layout {
	fields := make([]string, len(columns))
	for i, c := range columns {
		logical := ""
		if c.kind == decimal {
			logical = fmt.Sprintf(`,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d","connect.decimal.precision":"%d"}`, c.scale, wholeDigits+c.scale)
		}
		fields[i] = fmt.Sprintf(`{"field":%q,"type":%q,"optional":%t%s}`, c.name, c.kind, i > 0, logical)
	}
	return &layout{columns, `{"type":"struct","fields":[{"field":"after","type":"struct","optional":true,"fields":[` + strings.Join(fields, ",") + `]}]}`}
}

// change is a row change in PostgreSQL's WAL.
type change struct {
	op     byte
	layout *layout
	// values are as the warehouse prints them, and need no escapes. A delete has only the key, and a truncate has none.
	values              []string
	lsn, previousCommit int64
	committed           time.Time
	// otherKey is set in both halves of a key change, to the id of the other half.
	otherKey string
	// id is the key, and result what the change makes of its row.
	id     int
	result version
}

// position is as docs/ordering.md defines it.
func (c *change) position() string {
	return fmt.Sprintf("%08x-%024x-%016x", 0, max(c.previousCommit, c.lsn), c.lsn)
}

func messageKey(id string) []byte {
	return []byte(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int64","optional":false}]},"payload":{"id":` + id + `}}`)
}

// records returns what Debezium's PostgreSQL connector sends for the change: for a delete, with its tombstone.
func (c *change) records(topic string) []*kgo.Record {
	event := &kgo.Record{Topic: topic}
	before, after := []byte("null"), []byte("null")
	switch c.op {
	case 'c', 'u':
		event.Key = messageKey(c.values[0])
		after = c.image()
	case 'd':
		event.Key = messageKey(c.values[0])
		before = c.image()
	}
	if c.otherKey != "" {
		header := map[byte]string{'d': "__debezium.newkey", 'c': "__debezium.oldkey"}[c.op]
		event.Headers = []kgo.RecordHeader{{Key: header, Value: []byte(`{"id":` + c.otherKey + `}`)}}
	}
	connector, _, _ := strings.Cut(topic, ".")
	event.Value = fmt.Appendf(nil, `{"schema":%s,"payload":{"before":%s,"after":%s,`+
		`"source":{"connector":"postgresql","name":%q,"ts_ms":%d,"sequence":"[\"%d\",\"%d\"]","lsn":%[7]d},"op":"%c"}}`,
		c.layout.schema, before, after, connector, c.committed.UnixMilli(), c.previousCommit, c.lsn, c.op)
	if c.op == 'd' {
		return []*kgo.Record{event, {Topic: topic, Key: event.Key, Headers: event.Headers}}
	}
	return []*kgo.Record{event}
}

func (c *change) image() (image []byte) {
	for i, value := range c.values {
		column := c.layout.columns[i]
		switch {
		case value == null:
			value = "null"
		case column.kind == text:
			value = `"` + value + `"`
		case column.kind == decimal:
			unscaled, err := strconv.ParseUint(strings.Replace(value, ".", "", 1), 10, 63)
			if err != nil {
				panic(err)
			}
			value = `"` + base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, unscaled)) + `"`
		}
		image = append(append(append(append(image, `,"`...), column.name...), `":`...), value...)
	}
	image[0] = '{'
	return append(image, '}')
}
