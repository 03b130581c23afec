package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tailrace/applier"
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/naming"
	"tailrace/schemaevo"
)

// causesShown bounds the lines about one topic's bad events.
const causesShown = 10

// preview takes samples through the code that run uses, into a dry run of the destination.
func (k *kafka) preview(ctx context.Context, tables []naming.TableTopics, sampleSize int) {
	var topics []string
	for _, table := range tables {
		topics = append(topics, table.Topics...)
	}
	samples := k.samples(ctx, topics, sampleSize)
	if k.workload != nil {
		k.measureRates(ctx, samples)
	}
	for _, table := range tables {
		k.previewTable(ctx, table, samples)
	}
}

func (k *kafka) previewTable(ctx context.Context, table naming.TableTopics, samples map[string]*sample) {
	subject := "table " + table.Options.Name
	cfg := k.cfg
	cfg.Kafka.Topics = table.Topics
	cfg.Kafka.TopicsRegex = nil
	dry := &dryRun{checker: k.checker, keys: sampledKeys{}}
	a := applier.New(cfg, dry, k.logger(subject))
	failuresBefore := k.counts[failed]
	k.checkWriteMode(subject, table.Options)

	described := !dry.draft(ctx, table.Options.Name).undescribed
	if k.knowsCommits {
		resuming, cancel := context.WithTimeout(ctx, warehouseTimeout)
		err := a.CheckResume(resuming, k.client, described)
		cancel()
		if err != nil {
			k.fail(subject, err)
		}
	}
	sampleApplied := true
	for _, topic := range table.Topics {
		dry.topic = topic
		if err := k.applySample(ctx, a, topic, samples[topic]); err != nil {
			k.fail(subject, err)
			sampleApplied = false
		}
	}
	if sampleApplied {
		k.checkHiddenColumns(subject, table, dry)
	}
	k.checkKeyOverlap(subject, table.Topics, dry.keys)

	// A table that has had a failure is not also called ok.
	hasFailed := k.counts[failed] > failuresBefore
	for _, draft := range dry.tables {
		severity, text := draft.finding(table.Options.WriteMode)
		contradictsFailure := severity == passed && hasFailed
		if text != "" && !contradictsFailure {
			k.add(severity, "table "+draft.after.Name, text)
		}
	}
	if !hasFailed {
		k.add(passed, subject, describeWriteMode(table.Options))
	}
	if k.workload != nil {
		k.measure(ctx, table, samples, dry)
	}
}

// applySample reports what would become of a topic's sample.
func (k *kafka) applySample(ctx context.Context, a *applier.Applier, topic string, s *sample) error {
	subject := "topic " + topic
	if s.err != nil {
		k.fail(subject, fmt.Errorf("cannot be read (%w): check that its partitions have leaders, and that Tailrace has READ on it", s.err))
	}
	var letters []dlq.Letter
	before := a.Stats()
	feed := a.NewFeed(applier.FeedOptions{OnBad: func(letter dlq.Letter) { letters = append(letters, letter) }})
	for _, record := range s.records {
		if err := feed.Add(ctx, record); err != nil {
			return err
		}
	}
	if err := feed.Flush(ctx); err != nil {
		return err
	}
	good := len(s.records) - len(letters) - int(a.Stats().Ignored-before.Ignored)
	var committed, upcoming []dlq.Letter
	for _, letter := range letters {
		commit, hasCommit := k.commits.Lookup(topic, letter.Original.Partition)
		if hasCommit && letter.Original.Offset < commit.At {
			committed = append(committed, letter)
		} else {
			upcoming = append(upcoming, letter)
		}
	}
	switch {
	case k.cfg.HaltOnBadEvent:
		k.reportBadEvents(failed, subject, "would halt run", upcoming, len(s.records))
	case good <= 0:
		// If no event is good, the set-up is wrong.
		k.reportBadEvents(failed, subject, "would be dead-lettered", upcoming, len(s.records))
	default:
		k.reportBadEvents(warned, subject, "would be dead-lettered", upcoming, len(s.records))
	}
	k.reportBadEvents(warned, subject, "are behind the group's offset and cannot be applied", committed, len(s.records))
	if s.err == nil && (good > 0 || len(letters) == 0) {
		k.ok(subject, "%d partition(s), %d record(s) to read; of %d sampled, %d would be applied", s.partitions, s.behind, len(s.records), max(good, 0))
	}
	return nil
}

// reportBadEvents has a line for each cause, the most common first.
func (k *kafka) reportBadEvents(severity level, subject, fate string, letters []dlq.Letter, sampled int) {
	var firsts []dlq.Letter
	counts := map[string]int{}
	for _, letter := range letters {
		cause := letter.Cause.Error()
		counts[cause]++
		if counts[cause] == 1 {
			firsts = append(firsts, letter)
		}
	}
	slices.SortStableFunc(firsts, func(a, b dlq.Letter) int { return cmp.Compare(counts[b.Cause.Error()], counts[a.Cause.Error()]) })
	rest := len(letters)
	for _, first := range firsts[:min(len(firsts), causesShown)] {
		count := counts[first.Cause.Error()]
		rest -= count
		k.add(severity, subject, fmt.Sprintf("%d of %d sampled record(s) %s, such as offset %d of partition %d (%s: %v); docs/dead-letters.md has the remedy",
			count, sampled, fate, first.Original.Offset, first.Original.Partition, first.Reason, first.Cause))
	}
	if rest > 0 {
		k.add(severity, subject, fmt.Sprintf("%d more %s, for other causes", rest, fate))
	}
}

// finding says how the table would change. Its text is empty if there is nothing to say.
func (t draft) finding(mode config.WriteMode) (level, string) {
	changes := tableChanges(t.before, t.after)
	if change := modeChange(t.before, mode); change != "" {
		changes = append(changes, change)
	}
	key := strings.Join(t.after.Key, ", ")
	columns := listColumns(t.after.Columns)
	if !t.layout.IsZero() {
		columns += "; " + t.layout.String()
	}
	switch {
	case t.after.ID == "":
		return passed, ""
	case t.undescribed:
		return planned, fmt.Sprintf("could not be looked at; if it is new, it would be created with key (%s): %s", key, columns)
	case !t.before.Exists:
		return planned, fmt.Sprintf("would be created with key (%s): %s", key, columns)
	case t.before.ID == "":
		return planned, strings.Join(append([]string{fmt.Sprintf("would be adopted with key (%s)", key)}, changes...), "; ")
	case len(changes) > 0:
		return planned, strings.Join(changes, "; ")
	}
	return passed, "exists, and the sample needs no change to it"
}

func tableChanges(before, after schemaevo.Table) (changes []string) {
	if after.Floor != before.Floor {
		changes = append(changes, "would be truncated")
	}
	for _, shard := range (schemaevo.Plan{From: before, To: after}).TruncatedShards() {
		changes = append(changes, fmt.Sprintf("would lose the truncated rows of topic %q", shard.Topic))
	}
	var added []schemaevo.Column
	for _, c := range after.Columns {
		i := before.Index(c.Source)
		if i < 0 {
			existsAlready := slices.ContainsFunc(before.Others, func(other schemaevo.Column) bool { return other.Name == c.Name })
			if !existsAlready {
				added = append(added, c)
			}
			continue
		}
		was := before.Columns[i]
		if was.Name != c.Name || was.Type != c.Type {
			changes = append(changes, fmt.Sprintf("%s %s would become %s %s", was.Name, was.Type, c.Name, c.Type))
		}
	}
	for _, c := range before.Columns {
		if after.Index(c.Source) < 0 {
			changes = append(changes, "would lose column "+c.Name)
		}
	}
	if len(added) > 0 {
		changes = append(changes, "would gain "+listColumns(added))
	}
	return changes
}

func listColumns(columns []schemaevo.Column) string {
	texts := make([]string, len(columns))
	for i, c := range columns {
		texts[i] = c.Name + " " + c.Type.String()
	}
	return strings.Join(texts, ", ")
}
