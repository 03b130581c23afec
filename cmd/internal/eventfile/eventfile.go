// Package eventfile reads files of events: `kcat -J` output or bare event values.
package eventfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/go-faster/jx"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/internal/decode/scan"
)

// maxEventBytes is far above any Kafka message, and keeps a file without line ends out of memory.
const maxEventBytes = 256 << 20

// Line is an event, with the number of the line on which it starts.
type Line struct {
	Number int
	// Record is nil if Err says why the line is bad. For a bare value it has no topic and no offset.
	Record *kgo.Record
	Err    error
}

// Lines yields each event, and last any error that stopped the reading.
func Lines(input io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(asUTF8(input))
		scanner.Buffer(make([]byte, 1<<20), maxEventBytes)
		yieldAll := func(pieces []piece) bool {
			for _, p := range pieces {
				record, err := parse(p.text)
				if !yield(Line{Number: p.number, Record: record, Err: err}, nil) {
					return false
				}
			}
			return true
		}
		var events splitter
		number := 1
		for ; len(events.text) <= maxEventBytes && scanner.Scan(); number++ {
			if !yieldAll(events.line(number, scanner.Bytes())) {
				return
			}
		}
		err := scanner.Err()
		switch {
		case errors.Is(err, bufio.ErrTooLong), len(events.text) > maxEventBytes:
			yield(Line{}, fmt.Errorf("line %d: a line or an event has more than %d bytes", number, maxEventBytes))
		case err != nil:
			yield(Line{}, fmt.Errorf("line %d: %w", number, err))
		case events.inComment:
			yield(Line{}, errors.New("a /* comment is never closed"))
		default:
			wantsMore := yieldAll(events.end())
			if wantsMore && events.inList {
				yield(Line{}, errors.New("the array of events is never closed"))
			}
		}
	}
}

var errBare = errors.New("not a kcat line")

func parse(text []byte) (*kgo.Record, error) {
	// The indentation of a pretty-printed event must not reach the values of JSON columns.
	if bytes.IndexByte(text, '\n') >= 0 {
		var compact bytes.Buffer
		if err := json.Compact(&compact, text); err == nil {
			text = compact.Bytes()
		}
	}
	members := map[string]jx.Raw{}
	dec := jx.DecodeBytes(text)
	err := dec.ObjBytes(func(dec *jx.Decoder, name []byte) (err error) {
		switch string(name) {
		case "schema", "before", "after", "op":
			return errBare
		}
		dec.Next() // skips white space
		members[string(name)], err = dec.Raw()
		return err
	})
	switch {
	case errors.Is(err, errBare), string(text) == "null":
	case err != nil || !errors.Is(dec.Skip(), io.EOF):
		return nil, errors.New("it is not one JSON object")
	case isKcat(members):
		if err := scan.CheckCharacters(text); err != nil { // jx would replace it
			return nil, err
		}
		return kcatRecord(members)
	}
	return &kgo.Record{Partition: cdc.NoPartition, Value: text}, nil
}

// isKcat asks for more than a "topic", since a flattened row may have a column of that name.
func isKcat(members map[string]jx.Raw) bool {
	hasCoordinates := members["partition"] != nil || members["offset"] != nil
	hasMessage := members["key"] != nil && members["payload"] != nil
	return members["topic"] != nil && (hasCoordinates || hasMessage)
}

func kcatRecord(members map[string]jx.Raw) (*kgo.Record, error) {
	topic, topicErr := jx.DecodeBytes(members["topic"]).Str()
	partition, partitionErr := jx.DecodeBytes(members["partition"]).Int32()
	offset, offsetErr := jx.DecodeBytes(members["offset"]).Int64()
	if errors.Join(topicErr, partitionErr, offsetErr) != nil || topic == "" || partition < 0 || offset < 0 {
		return nil, errors.New(`a kcat line needs a "topic", and a "partition" and an "offset" that are whole numbers`)
	}
	if members["payload"] == nil {
		return nil, errors.New(`a kcat line needs a "payload", which for a tombstone is null`)
	}
	key, keyErr := contents(members["key"])
	value, valueErr := contents(members["payload"])
	headers, headersErr := kcatHeaders(members["headers"])
	if err := errors.Join(keyErr, valueErr, headersErr); err != nil {
		return nil, err
	}
	record := &kgo.Record{Topic: topic, Partition: partition, Offset: offset, Key: key, Value: value, Headers: headers}
	if millis, err := jx.DecodeBytes(members["ts"]).Int64(); err == nil && millis > 0 {
		record.Timestamp = time.UnixMilli(millis)
	}
	return record, nil
}

// kcatHeaders reads kcat's list of alternating names and values, or an object.
func kcatHeaders(raw jx.Raw) (headers []kgo.RecordHeader, err error) {
	add := func(dec *jx.Decoder, name string) error {
		dec.Next() // skips white space
		raw, err := dec.Raw()
		if err == nil {
			raw, err = contents(raw)
		}
		headers = append(headers, kgo.RecordHeader{Key: name, Value: raw})
		return err
	}
	dec := jx.DecodeBytes(raw)
	switch dec.Next() {
	case jx.Invalid, jx.Null:
	case jx.Object:
		err = dec.Obj(add)
	default:
		var name string
		items := 0
		err = dec.Arr(func(dec *jx.Decoder) (err error) {
			items++
			isValue := items%2 == 0
			if isValue {
				return add(dec, name)
			}
			name, err = dec.Str()
			return err
		})
		lastNameLacksValue := items%2 == 1
		if lastNameLacksValue {
			err = io.ErrUnexpectedEOF
		}
	}
	if err != nil {
		return nil, errors.New(`a kcat line's "headers" must be a list of alternating names and values`)
	}
	return headers, nil
}

// contents takes the string that kcat prints, or the object that jq's fromjson makes of it.
func contents(raw jx.Raw) ([]byte, error) {
	switch raw.Type() {
	case jx.Invalid, jx.Null:
		return nil, nil
	case jx.String:
		return jx.DecodeBytes(raw).StrAppend([]byte{})
	}
	return raw, nil
}

// Clock gives bare values their offsets. They are the time in microseconds, so that values come
// after those of earlier calls without any stored counter.
type Clock struct{ last int64 }

// Next returns an offset above all that it returned before.
func (c *Clock) Next() int64 {
	c.last = max(c.last+1, time.Now().UnixMicro())
	return c.last
}
