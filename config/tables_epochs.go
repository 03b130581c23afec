package config

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// epochEntry is one entry of TAILRACE_EPOCHS.
type epochEntry struct {
	text  string
	epoch uint32
	kind  epochKind
	// scope is a topic's name, a pattern of topics, or, in an entry by time, a connector's topic prefix.
	scope string

	// An entry by offset has these.
	partition int32
	offset    int64

	// An entry by time covers every event from newFrom on. Of those between oldUntil and newFrom, when
	// either source may have been writing, it covers the ones up to highestNew. Times are Unix microseconds.
	oldUntil   int64
	newFrom    int64
	highestNew logPlace
}

type epochKind uint8

const (
	wholeTopics epochKind = iota
	byOffset
	byTime
)

// logPlace is the 96-bit A of a position.
type logPlace struct {
	high uint32
	low  uint64
}

func (p logPlace) compare(q logPlace) int {
	return cmp.Or(cmp.Compare(p.high, q.high), cmp.Compare(p.low, q.low))
}

// EpochFacts is all that an event's epoch depends on. Each fact is part of its Kafka record.
type EpochFacts struct {
	Topic     string
	Partition int32
	Offset    int64
	// Connector is the topic prefix that the event names, if any.
	Connector string
	// Time is in Unix microseconds, or 0 if it is not known.
	Time int64
	// AHigh and A are those of the event's position, or 0.
	AHigh uint32
	A     uint64
}

func (s *epochEntry) covers(event EpochFacts) bool {
	switch s.kind {
	case wholeTopics:
		return s.matchesTopic(event.Topic)
	case byOffset:
		return event.Partition == s.partition && event.Offset >= s.offset && event.Topic == s.scope
	default:
		return s.isFromNewSource(event) && s.isInScope(event)
	}
}

func (s *epochEntry) isFromNewSource(event EpochFacts) bool {
	if event.Time >= s.newFrom {
		return true
	}
	place := logPlace{event.AHigh, event.A}
	hasPosition := place != logPlace{}
	return event.Time > s.oldUntil && hasPosition && place.compare(s.highestNew) <= 0
}

func (s *epochEntry) isInScope(event EpochFacts) bool {
	if event.Connector == s.scope || s.matchesTopic(event.Topic) {
		return true
	}
	// The topics of the connector shop.eu begin like those of the connector shop.
	isOtherConnector := event.Connector != "" && !isUnder(s.scope, event.Connector)
	return isUnder(event.Topic, s.scope) && !isOtherConnector
}

func (s *epochEntry) matchesTopic(topic string) bool {
	matched, _ := path.Match(s.scope, topic)
	return matched
}

// isUnder reports whether the name begins with the prefix and a dot.
func isUnder(name, prefix string) bool {
	rest, found := strings.CutPrefix(name, prefix)
	return found && strings.HasPrefix(rest, ".")
}

// EpochOf returns the highest epoch that TAILRACE_EPOCHS gives an event, or 0. It does not allocate.
func (t Tables) EpochOf(event EpochFacts) (epoch uint32) {
	for i := range t.epochs {
		entry := &t.epochs[i]
		if entry.epoch > epoch && entry.covers(event) {
			epoch = entry.epoch
		}
	}
	return epoch
}

// Epoch is EpochOf for a record whose time is not known, so entries by time do not count.
//
// Deprecated: Use EpochOf.
func (t Tables) Epoch(topic string, partition int32, offset int64) uint32 {
	return t.EpochOf(EpochFacts{Topic: topic, Partition: partition, Offset: offset})
}

// EpochEntries returns the entries of TAILRACE_EPOCHS as they were written, and their highest epoch.
func (t Tables) EpochEntries() (entries []string, highest uint32) {
	for _, entry := range t.epochs {
		entries = append(entries, entry.text)
		highest = max(highest, entry.epoch)
	}
	return entries, highest
}

var (
	epochEntryPattern = regexp.MustCompile(`^(\S+?) *= *([1-9]\d{0,8})$`)
	wholeTopicsForm   = regexp.MustCompile(`^[\w.*-]+$`)
	byOffsetForm      = regexp.MustCompile(`^([\w.-]+):(\d{1,9}):(\d{1,18})$`)
	byTimeForm        = regexp.MustCompile(`^([\w.*-]+)@(?:([^/]+)|([^/]+)/([^/]+)/([0-9a-f]{1,24}))$`)

	errEpochForm = errors.New("use prefix@time=epoch for a connector's events from that time on, topic:partition:offset=epoch (without a *), " +
		"or topic=epoch for every offset, with an epoch of at least 1")
)

func parseEpochEntry(text string) (entry epochEntry, err error) {
	sides := epochEntryPattern.FindStringSubmatch(text)
	if sides == nil {
		return entry, errEpochForm
	}
	start := sides[1]
	entry = epochEntry{text: start + "=" + sides[2], epoch: uint32(matchedNumber(sides[2]))}
	if wholeTopicsForm.MatchString(start) {
		entry.kind = wholeTopics
		entry.scope = start
		return entry, nil
	}
	if parts := byOffsetForm.FindStringSubmatch(start); parts != nil {
		entry.kind = byOffset
		entry.scope = parts[1]
		entry.partition = int32(matchedNumber(parts[2]))
		entry.offset = matchedNumber(parts[3])
		return entry, nil
	}
	parts := byTimeForm.FindStringSubmatch(start)
	if parts == nil {
		return entry, errEpochForm
	}
	entry.kind = byTime
	entry.scope = parts[1]
	entry.highestNew = matchedPlace(parts[5])
	// A single time is a window without width.
	entry.oldUntil, err = parseEpochTime(cmp.Or(parts[2], parts[3]))
	if err != nil {
		return entry, err
	}
	entry.newFrom, err = parseEpochTime(cmp.Or(parts[2], parts[4]))
	if err == nil && entry.newFrom < entry.oldUntil {
		err = errors.New("its second time is before its first: copy the entry from the error of the reset")
	}
	return entry, err
}

func parseEpochTime(text string) (micros int64, err error) {
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil || at.Unix() <= 0 {
		return 0, errors.New("write a time after 1970 with its zone, such as 2026-03-01T09:30:00Z or 2026-03-01T10:30:00+01:00")
	}
	return at.UnixMicro(), nil
}

// matchedNumber reads digits that a pattern has checked.
func matchedNumber(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// matchedPlace reads up to 24 hexadecimal digits that a pattern has checked.
func matchedPlace(digits string) logPlace {
	padded := fmt.Sprintf("%024s", digits)
	high, _ := strconv.ParseUint(padded[:8], 16, 32)
	low, _ := strconv.ParseUint(padded[8:], 16, 64)
	return logPlace{uint32(high), low}
}

func (env *environment) epochs(name string) (entries []epochEntry) {
	for _, text := range env.list(name) {
		entry, err := parseEpochEntry(text)
		if err != nil {
			env.reject(name, text, err.Error())
			continue
		}
		entries = append(entries, entry)
	}
	for i, entry := range entries {
		for j, other := range entries {
			if i != j && other.overrides(entry) {
				env.reject(name, entry.text, fmt.Sprintf("it would change nothing, because of %q; epochs must rise with the offsets and times", other.text))
			}
		}
	}
	return entries
}

// overrides reports whether s gives all that the other entry covers at least the same epoch.
func (s *epochEntry) overrides(other epochEntry) bool {
	if s.epoch < other.epoch {
		return false
	}
	switch other.kind {
	case byOffset:
		return s.covers(EpochFacts{Topic: other.scope, Partition: other.partition, Offset: other.offset})
	case byTime:
		// A higher epoch may rightly start earlier: it corrects an entry whose time was too late.
		return s.kind == byTime && s.scope == other.scope && s.epoch == other.epoch && s.newFrom < other.oldUntil
	default:
		return false
	}
}
