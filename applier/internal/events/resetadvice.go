package events

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/dlq"
)

// logPoint is a position of a source's log, with its commit time in Unix microseconds.
type logPoint struct {
	Position storedPosition `json:"position"`
	Time     int64          `json:"time"`
}

// resetError is the cause of an event that shows a reset. Its text has the remedy.
type resetError struct {
	tables config.Tables
	// scope names the source's topics in an entry of TAILRACE_EPOCHS. It is empty for an event without a topic.
	scope string
	// lastOld is the last that the partition had of the old source, and firstNew the first of the new one.
	lastOld, firstNew logPoint
	// lacksEpoch says that the settings give the event a lower epoch than earlier events had.
	lacksEpoch bool
	// severalServers says that the positions are those of servers that feed the topic side by side.
	severalServers bool
}

func (r *Reader) markReset(e *Event, found resetError) {
	found.tables = r.cfg.Tables
	found.scope = epochScope(e)
	found.lacksEpoch = e.Position.Epoch < found.lastOld.Position.Epoch
	e.MarkBad(dlq.PositionReset, &found)
}

// shareSeveralServers gives all of a partition's resets the remedy for several servers if one has it. The
// first of them cannot show by itself that the positions alternate.
func shareSeveralServers(partition []Event) {
	var resets []*resetError
	severalServers := false
	for i := range partition {
		if reset, isReset := errors.AsType[*resetError](partition[i].Cause); isReset {
			resets = append(resets, reset)
			severalServers = severalServers || reset.severalServers
		}
	}
	for _, reset := range resets {
		reset.severalServers = severalServers
	}
}

func (r *resetError) Error() string {
	const (
		symptom = "the event's position is behind one that was committed before it"
		reset   = symptom + ", so the source's log has started again: "
	)
	switch {
	case r.scope == "":
		return reset + "apply the new source's events to a new table"
	case r.severalServers:
		return symptom + ", because several servers feed this topic, and their positions are unrelated. A new epoch cannot order them: " +
			"give each server topics of its own or, if no key comes from more than one server, set TAILRACE_ON_POSITION_RESET=ignore and replay the dead letters"
	case r.lacksEpoch:
		return fmt.Sprintf("%s: earlier events had epoch %d in TAILRACE_EPOCHS, and this one has not. Put back the entries that were removed, then replay",
			symptom, r.lastOld.Position.Epoch)
	}
	return reset + "start every instance with TAILRACE_EPOCHS=" + r.setting() + " and replay the dead letters, as Resets in docs/ordering.md explains"
}

// setting returns the entries in force, and one that puts all of the new source's events in a new epoch.
//
// One partition shows only that the source changed between lastOld and firstNew. In that window, other
// partitions may have events of both sources, so no time divides them. Their positions do: the old source
// was past lastOld, and the new one had not passed firstNew. The line is drawn half way, since the order
// of times and that of positions agree only roughly.
func (r *resetError) setting() string {
	entries, highestEpoch := r.tables.EpochEntries()
	entry := fmt.Sprintf("%s@%s/%s/%x=%d", r.scope, formatMicros(r.lastOld.Time), formatMicros(max(r.firstNew.Time, r.lastOld.Time)),
		halfWay(r.firstNew.Position.Position, r.lastOld.Position.Position), highestEpoch+1)
	return strings.Join(append(entries, entry), ",")
}

func formatMicros(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

// halfWay returns the mean of two positions' A, rounded down.
func halfWay(p, q cdc.Position) *big.Int {
	sum := new(big.Int).Add(wholeA(p), wholeA(q))
	return sum.Rsh(sum, 1)
}

func wholeA(p cdc.Position) *big.Int {
	high := new(big.Int).Lsh(big.NewInt(int64(p.AHigh)), 64)
	return high.Or(high, new(big.Int).SetUint64(p.A))
}

var topicPrefixPattern = regexp.MustCompile(`^[\w.-]+$`)

// epochScope returns the connector's topic prefix. If the event does not name it, that is the topic's name
// without the schema and the table.
func epochScope(e *Event) string {
	topic := e.Record.Topic
	if topic == "" {
		return ""
	}
	if topicPrefixPattern.MatchString(e.Connector) {
		return e.Connector
	}
	const schemaAndTable = 2
	parts := strings.Split(topic, ".")
	if len(parts) <= schemaAndTable {
		return topic
	}
	return strings.Join(parts[:len(parts)-schemaAndTable], ".")
}

// epochOf goes by the commit time, which stays the same when a connector sends a change again, and however
// late the change reaches Kafka. Only an event without one, such as a tombstone, goes by its record's timestamp.
func (r *Reader) epochOf(e *Event) uint32 {
	at := e.CommitTime
	if at == 0 {
		at = max(e.Record.Timestamp.UnixMicro(), 0)
	}
	reached := e.reached()
	return r.cfg.Tables.EpochOf(config.EpochFacts{
		Topic:     e.Record.Topic,
		Partition: e.Record.Partition,
		Offset:    e.Record.Offset,
		Connector: e.Connector,
		Time:      at,
		AHigh:     reached.AHigh,
		A:         reached.A,
	})
}
