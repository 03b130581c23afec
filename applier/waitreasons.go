package applier

import (
	"fmt"
	"time"

	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/control"
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/stream"
	"tailrace/internal/watermark"
)

// awaitedTable is one that Wait has looked at.
type awaitedTable struct {
	naming.TableTopics
	watermark.Table
	// why is the likeliest reason, if the table is not complete yet.
	why string
}

// groupState is what Kafka has told Wait.
type groupState struct {
	commits    *consumer.GroupCommits
	heads      watermark.Heads
	partitions map[string]int32
	reports    map[kafkaconn.TopicPartition]control.Report
}

func (g groupState) judge(table naming.TableTopics, requests control.Requests, through time.Time) awaitedTable {
	counts := map[string]int32{}
	isRebuilding := requests.IsRebuilding() && !requests.Rebuild.IsFinished(g.commits.Offsets)
	var failure string
	for _, topic := range table.Topics {
		counts[topic] = g.partitions[topic]
		for number := range counts[topic] {
			checkpoint := g.commits.Checkpoint(topic, number)
			predatesRebuild := checkpoint.Format != 0 && checkpoint.Rebuild < requests.Rebuild.Number
			isRebuilding = isRebuilding || predatesRebuild
			failure = max(failure, g.reports[kafkaconn.TopicPartition{Topic: topic, Partition: number}].Failure)
		}
	}

	awaited := awaitedTable{TableTopics: table}
	if !isRebuilding {
		awaited.Table = g.commits.Watermark(table, counts)
	}
	switch {
	case failure != "":
		awaited.why = "it has failed: " + failure
	case requests.Paused:
		awaited.why = "it is paused"
	case isRebuilding:
		awaited.why = "it is being rebuilt"
	case g.commits.NameAnotherTable(table):
		awaited.why = "its events were written to a table of another name; if you have moved that table, its next event ends this"
	case !awaited.LiveThrough.Before(through):
		awaited.why = whyUnmerged(table.Options)
	default:
		awaited.why = g.whyUnwritten(table.Topics, through)
	}
	return awaited
}

func whyUnmerged(options config.Table) string {
	const reason = "the changes are in the live view, and wait for a merge"
	if options.WriteMode != config.WriteStream {
		return reason
	}
	return reason + "; the next is at " + formatTime(stream.NextTick(time.Now(), options.MergeInterval)) + " at the earliest"
}

func (g groupState) whyUnwritten(topics []string, through time.Time) string {
	if len(g.commits.Offsets) == 0 {
		return "the group has committed nothing; check TAILRACE_KAFKA_GROUP, and that `tailrace run` is running"
	}
	for _, topic := range topics {
		head := g.heads.For(topic)
		switch {
		case g.partitions[topic] == 0:
			return fmt.Sprintf("topic %q does not exist", topic)
		case g.heads.IsUnordered(topic):
			return fmt.Sprintf("topic %q has no watermark, since its events do not come from one log in the order of their commits", topic)
		case g.heads.IsInSnapshot(topic):
			return fmt.Sprintf("topic %q has a snapshot, and no streamed event shows yet that it has ended", topic)
		case head.Time == 0:
			return fmt.Sprintf("no streamed event with a commit time has been written from the connector of topic %q", topic)
		case time.UnixMicro(head.Time).Before(through):
			return fmt.Sprintf("the latest event written from %q was committed at %s; the source is quiet, or the connector or Tailrace is stopped or behind",
				head.Log, formatTime(time.UnixMicro(head.Time)))
		}
	}
	return "the connector has come that far, and the margin or the table's writes are still to come"
}

func describeIncomplete(tables []awaitedTable, through time.Time) (lines []string) {
	for _, t := range tables {
		switch {
		case t.CompleteThrough.IsZero():
			lines = append(lines, fmt.Sprintf("%s has no watermark yet: %s", t.Options.Name, t.why))
		case t.CompleteThrough.Before(through):
			lines = append(lines, fmt.Sprintf("%s is complete through %s: %s", t.Options.Name, formatTime(t.CompleteThrough), t.why))
		}
	}
	return lines
}

// describeComplete takes nil for dead letters that could not be counted.
func describeComplete(tables []awaitedTable, deadLetters map[string]dlq.Open) (lines []string) {
	for _, t := range tables {
		line := fmt.Sprintf("%s is complete through %s", t.Options.Name, formatTime(t.CompleteThrough))
		open := openDeadLettersOf(t.TableTopics, deadLetters)
		switch {
		case deadLetters == nil:
			line += ", but for any open dead letters, which could not be counted"
		case open > 0:
			line += fmt.Sprintf(", but for its open dead letters: %d", open)
		}
		lines = append(lines, line)
	}
	return lines
}

func summarize(lines []string) string {
	if len(lines) == 1 {
		return lines[0]
	}
	return fmt.Sprintf("%s (and %d more)", lines[0], len(lines)-1)
}

func formatTime(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.999Z07:00") }
