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
	"tailrace/internal/naming"
	"tailrace/internal/snapshots"
	"tailrace/schemaevo"
)

// rebuildFacts are what Kafka and the warehouse say of a table that is to be rebuilt. Their methods do no I/O.
type rebuildFacts struct {
	table        schemaevo.Table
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

// keepsPrune reports whether the table was pruned, and the topic still has changes from both sides of that.
// Otherwise the prune is of no use, and after a restore of the source it would make new changes stale.
func (f rebuildFacts) keepsPrune() bool {
	prune := f.table.Floor
	if !snapshots.IsPrune(prune) {
		return false
	}
	isOlder := func(s tablewriter.Sample) bool { return s.CommitTime <= prune.CommitTime }
	isBeyond := func(s tablewriter.Sample) bool { return s.Position.Compare(prune.Stamp.Position) > 0 }
	return slices.ContainsFunc(f.samples, isOlder) && slices.ContainsFunc(f.samples, isBeyond)
}

// request numbers the rebuild above all that the state topic and the commits know of.
func (f rebuildFacts) request(earlier control.Requests, now time.Time) control.Rebuild {
	rebuild := control.Rebuild{Number: max(now.UnixMilli(), earlier.Rebuild.Number+1), Drop: f.whyDrop != "", Ends: map[string]map[int32]int64{}}
	if f.removesRows() {
		rebuild.TableID = f.table.ID
	}
	if f.keepsPrune() {
		rebuild.Prune = f.table.Floor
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
	for _, topic := range f.table.Topics {
		if _, isRead := f.ends[topic]; !isRead && f.removesRows() {
			warnings = append(warnings, fmt.Sprintf("topic %q has fed the table and no longer does, so its rows will be gone", topic))
		}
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
