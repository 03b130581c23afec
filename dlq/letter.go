// Package dlq writes dead letters to Kafka, and keeps track of their replays there.
//
// It uses two topics. The dead-letter topic has each bad event byte for byte, with headers that say
// what is wrong (letter.go). The compacted state topic says which of them were replayed or discarded
// (staterecord.go). A Store follows both, and keeps an index of them in memory (index.go).
package dlq

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Reason is the stable code for why an event can never be applied as it is.
type Reason string

// The reasons. docs/dead-letters.md has the remedy for each.
const (
	Undecodable Reason = "undecodable"
	Unsupported Reason = "unsupported-operation"
	NoKey       Reason = "no-key"
	KeyMismatch Reason = "key-mismatch"
	BadValue    Reason = "bad-value"
	OverLimit   Reason = "over-limit"
	Rejected    Reason = "rejected"
	// PositionReset marks an event from a source whose positions have started again.
	PositionReset Reason = "position-reset"
)

// Reasons lists every reason.
func Reasons() []Reason {
	return []Reason{Undecodable, Unsupported, NoKey, KeyMismatch, BadValue, OverLimit, Rejected, PositionReset}
}

// Letter is an event that cannot be applied.
type Letter struct {
	Original *kgo.Record
	Table    string
	// TableID is empty if the table did not exist.
	TableID string
	// Epoch is the one that the event was given.
	Epoch  uint32
	Reason Reason
	// Cause quotes none of the event's values.
	Cause error
}

const (
	// format versions the record. Its header is the first of ours, so the original's headers are
	// those before the last one of that name, whatever they are called.
	format = "1"
	// maxErrorBytes has room for the statements that create a column's views again.
	maxErrorBytes = 64 << 10
	cutMark       = " [cut short: the log has the whole remedy]"
)

// record is the dead letter in full: the original byte for byte, followed by our headers.
func (l Letter) record(topic, group string) *kgo.Record {
	return &kgo.Record{
		Topic: topic, Key: l.Original.Key, Value: l.Original.Value,
		Headers: slices.Concat(l.Original.Headers, l.headers(group)),
	}
}

// pointer is the dead letter for an original that is too large to copy.
func (l Letter) pointer(topic, group string) *kgo.Record {
	return &kgo.Record{Topic: topic, Value: []byte{}, Headers: append(l.headers(group), header("pointer", "true"))}
}

func (l Letter) headers(group string) []kgo.RecordHeader {
	return []kgo.RecordHeader{
		header("format", format),
		header("topic", l.Original.Topic),
		header("partition", strconv.Itoa(int(l.Original.Partition))),
		header("offset", strconv.FormatInt(l.Original.Offset, 10)),
		header("timestamp", strconv.FormatInt(l.Original.Timestamp.UnixMilli(), 10)),
		header("group", group),
		header("table", l.Table),
		header("table_id", l.TableID),
		header("epoch", strconv.FormatUint(uint64(l.Epoch), 10)),
		header("reason", string(l.Reason)),
		header("error", errorText(l.Cause)),
	}
}

func header(name, value string) kgo.RecordHeader {
	return kgo.RecordHeader{Key: "tailrace." + name, Value: []byte(value)}
}

func errorText(err error) string {
	text := err.Error()
	if len(text) > maxErrorBytes {
		text = text[:maxErrorBytes-len(cutMark)] + cutMark
	}
	return strings.ToValidUTF8(text, "")
}

// storedLetter is a record of the dead-letter topic, read back.
type storedLetter struct {
	// original shares the record's memory. For a pointer, it has no contents.
	original     *kgo.Record
	location     letterLocation
	group, table string
	tableID      string
	epoch        uint32
	reason       Reason
	cause        string
	pointer      bool
}

// parseLetter returns a storedLetter without an original for a record that some other program wrote.
func parseLetter(record *kgo.Record) (storedLetter, error) {
	originalHeaders, ours := splitHeaders(record.Headers)
	if ours == nil {
		return storedLetter{}, nil
	}
	if ours["format"] != format {
		return storedLetter{}, tooNew(record, ours["format"])
	}
	id, err := parseID(ours["topic"] + ":" + ours["partition"] + ":" + ours["offset"])
	if err != nil || id.Topic == "" {
		return storedLetter{}, nil
	}

	original := &kgo.Record{
		Topic: id.Topic, Partition: id.Partition, Offset: id.offset, Timestamp: record.Timestamp,
		Key: record.Key, Value: record.Value, Headers: originalHeaders,
	}
	millis, err := strconv.ParseInt(ours["timestamp"], 10, 64)
	if err == nil && millis > 0 {
		original.Timestamp = time.UnixMilli(millis)
	}
	epoch, _ := strconv.ParseUint(ours["epoch"], 10, 32)
	return storedLetter{
		original: original,
		location: letterLocation{Partition: record.Partition, Offset: record.Offset, Time: record.Timestamp.UnixMilli()},
		group:    ours["group"],
		table:    ours["table"],
		tableID:  ours["table_id"],
		epoch:    uint32(epoch),
		reason:   Reason(ours["reason"]),
		cause:    ours["error"],
		pointer:  ours["pointer"] == "true",
	}, nil
}

// splitHeaders separates the original's headers from ours, which it returns without their prefix.
// ours is nil if the record is no dead letter.
func splitHeaders(headers []kgo.RecordHeader) (original []kgo.RecordHeader, ours map[string]string) {
	ours = map[string]string{}
	for i, h := range slices.Backward(headers) {
		if name, found := strings.CutPrefix(h.Key, "tailrace."); found {
			ours[name] = string(h.Value)
		}
		if ours["format"] != "" {
			return headers[:i:i], ours
		}
	}
	return nil, nil
}
