package applier

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/cdc"
	"tailrace/config"
	"tailrace/internal/naming"
	"tailrace/internal/snapshots"
	"tailrace/schemaevo"
)

// rebuildFacts are what Kafka and the warehouse say of a table that is to be rebuilt. Their methods do no I/O.
type rebuildFacts struct {
	options config.Table
	table   schemaevo.Table
	// sourceColumn is the one that the rebuilt table is to have.
	sourceColumn string
	starts, ends kadm.ListedOffsets
	commits      kadm.OffsetResponses
	// recreated has the topics that are not the ones which fed the table.
	recreated []string
	// samples are changes from both ends of each partition, in the order in which they were produced.
	samples []tablewriter.Sample
	// whyDrop is empty if the table can be kept.
	whyDrop         string
	openDeadLetters int
}

// keys names the key's columns in the oldest and in the newest change. Both are nil if the topics have none.
func (f rebuildFacts) keys() (first, last []string) {
	if len(f.samples) == 0 {
		return nil, nil
	}
	return f.samples[0].Key, f.samples[len(f.samples)-1].Key
}

// keepsTruncate reports whether the table's latest truncate, which may be a prune, must outlast the rebuild.
// The topic has no event for a prune, and retention may have removed that of a truncate before the older
// events of other partitions. But if the topic's positions have started again, it would make them all stale.
func (f rebuildFacts) keepsTruncate() bool {
	truncate := f.table.Floor
	if truncate == nil {
		return false
	}
	isSwitchedOff := f.options.Truncate == config.TruncateIgnore && !snapshots.IsPrune(truncate)
	hasSameTopics := len(f.recreated) == 0 && len(f.formerTopics()) == 0
	position := truncate.Stamp.Position
	isLaterYetBehind := func(s tablewriter.Sample) bool {
		return s.CommitTime > truncate.CommitTime && s.Position.Compare(position) < 0
	}
	isInItsEpoch := func(s tablewriter.Sample) bool { return s.Position.Epoch >= position.Epoch }
	epochIsGone := len(f.samples) > 0 && !slices.ContainsFunc(f.samples, isInItsEpoch)
	hasStartedAgain := epochIsGone || slices.ContainsFunc(f.samples, isLaterYetBehind)
	return hasSameTopics && f.hasRecords() && !isSwitchedOff && !hasStartedAgain
}

// ofShard returns the facts as if the topic had a table of its own.
func (f rebuildFacts) ofShard(topic string) rebuildFacts {
	shard := f
	shard.table = schemaevo.Table{}
	// Without a source column, a table that has a truncate has one topic. It lists none just after a rebuild.
	ownsTruncate := f.table.SourceColumn != "" || slices.Contains(f.table.Topics, topic) || len(f.table.Topics) == 0 && len(f.ends) == 1
	if ownsTruncate {
		shard.table.Floor = f.table.TruncateOf(topic)
	}
	shard.ends = kadm.ListedOffsets{topic: f.ends[topic]}
	shard.recreated = slices.DeleteFunc(slices.Clone(f.recreated), func(other string) bool { return other != topic })
	shard.samples = slices.DeleteFunc(slices.Clone(f.samples), func(s tablewriter.Sample) bool { return s.Topic != topic })
	return shard
}

// keptShardTruncates returns, by topic, the truncates that must outlast the rebuild.
func (f rebuildFacts) keptShardTruncates() map[string]cdc.Truncate {
	kept := map[string]cdc.Truncate{}
	for topic := range f.ends {
		if shard := f.ofShard(topic); shard.keepsTruncate() {
			kept[topic] = *shard.table.Floor
		}
	}
	return kept
}

func (f rebuildFacts) hasRecords() (found bool) {
	f.ends.Each(func(end kadm.ListedOffset) {
		start, _ := f.starts.Lookup(end.Topic, end.Partition)
		found = found || start.Offset < end.Offset
	})
	return found
}

// formerTopics have fed the table, and no longer do.
func (f rebuildFacts) formerTopics() []string {
	return slices.DeleteFunc(slices.Clone(f.table.Topics), func(topic string) bool { return f.ends[topic] != nil })
}

// keepsProjectedEvents reports whether an append-only table stays whose rows depend on options that hide columns.
func (f rebuildFacts) keepsProjectedEvents() bool {
	hidesColumns := len(f.options.Mask)+len(f.options.Exclude)+len(f.options.Include) > 0
	return hidesColumns && (f.options.History == config.HistoryBeside || f.table.Log && f.whyDrop == "")
}

// request numbers the rebuild above all that the state topic and the commits know of.
func (f rebuildFacts) request(earlier control.Requests, now time.Time) control.Rebuild {
	rebuild := control.Rebuild{Number: max(now.UnixMilli(), earlier.Rebuild.Number+1), Drop: f.whyDrop != "", Ends: map[string]map[int32]int64{}}
	if f.removesRows() {
		rebuild.TableID = f.table.ID
	}
	switch {
	case f.sourceColumn != "":
		rebuild.ShardTruncates = f.keptShardTruncates()
	case f.table.SourceColumn != "" && len(f.ends) == 1: // the one shard becomes the whole table
		for _, truncate := range f.keptShardTruncates() {
			rebuild.Truncate = &truncate
		}
	case f.keepsTruncate():
		rebuild.Truncate = f.table.Floor
	}
	f.ends.Each(func(end kadm.ListedOffset) {
		if rebuild.Ends[end.Topic] == nil {
			rebuild.Ends[end.Topic] = map[int32]int64{}
		}
		rebuild.Ends[end.Topic][end.Partition] = end.Offset
		commit, _ := f.commits.Lookup(end.Topic, end.Partition)
		checkpoint, _ := events.ParseCheckpoint(commit.Metadata) // one that cannot be read has no number
		rebuild.Number = max(rebuild.Number, checkpoint.Rebuild+1)
	})
	return rebuild
}

// removesRows is false for an append-only table, whose rows may be the only copy of events that the topic has lost.
func (f rebuildFacts) removesRows() bool {
	return f.table.ID != "" && (f.whyDrop != "" || !f.table.Log)
}

func (f rebuildFacts) describe(table naming.TableTopics) string {
	topics := strings.Join(table.Topics, ", ")
	switch {
	case f.whyDrop != "":
		return fmt.Sprintf("A rebuild drops table %q, and fills a new one from the start of %s.", table.Options.Name, topics)
	case f.removesRows():
		return fmt.Sprintf("A rebuild removes all rows of table %q, and fills it again from the start of %s. "+
			"Its columns, views, grants and indexes stay.", table.Options.Name, topics)
	}
	return fmt.Sprintf("A rebuild reads %s from the start into table %q, and removes no row.", topics, table.Options.Name)
}

func (f rebuildFacts) warnings() (warnings []string) {
	const remedy = "the table will lack every row that has no later event until you take a Debezium snapshot"
	for _, topic := range f.recreated {
		warnings = append(warnings, fmt.Sprintf("topic %q was recreated, so it may no longer have every row: %s", topic, remedy))
	}
	var trimmed []string
	f.starts.Each(func(start kadm.ListedOffset) {
		if start.Offset > 0 {
			trimmed = append(trimmed, start.Topic)
		}
	})
	slices.Sort(trimmed)
	for _, topic := range slices.Compact(trimmed) {
		warnings = append(warnings, fmt.Sprintf("the oldest records of topic %q were deleted, so it may no longer have every row: %s", topic, remedy))
	}
	if former := f.formerTopics(); len(former) > 0 && f.removesRows() {
		warnings = append(warnings, fmt.Sprintf("the rows from %q will be gone, since the table no longer has that topic", former))
	}
	if f.keepsProjectedEvents() {
		warnings = append(warnings, "a history or append table keeps its rows as they were written: if mask, include or exclude has changed since, "+
			"it keeps the values in clear and may get each event twice, so pause the table and drop that one first")
	}
	if f.whyDrop != "" {
		warnings = append(warnings, "the table is dropped, with its grants and indexes, because "+f.whyDrop)
	}
	if firstKey, lastKey := f.keys(); !f.table.Log && !slices.Equal(firstKey, lastKey) {
		warnings = append(warnings, fmt.Sprintf("the oldest events have the key %q and the newest %q, so those of one kind will be dead-lettered: "+
			"empty the topic and take a snapshot first", firstKey, lastKey))
	}
	if f.openDeadLetters > 0 {
		warnings = append(warnings, fmt.Sprintf("the table has %d open dead letters, which cannot be replayed afterwards, and an event that is still bad gets a new one: "+
			"close them with `tailrace dlq discard --table %s --until TIME`", f.openDeadLetters, f.table.Name))
	}
	return warnings
}
