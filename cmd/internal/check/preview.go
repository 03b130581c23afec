package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tailrace/applier"
	"tailrace/dlq"
	"tailrace/schemaevo"
)

// causesShown bounds the lines about one topic's bad events.
const causesShown = 10

// mirror is a table with the topics that would feed it.
type mirror struct {
	name   string
	topics []string
}

func (c *checker) byTable(topics []string) (mirrors []mirror) {
	for _, topic := range topics {
		name := c.cfg.TableFor(topic).Name
		at := slices.IndexFunc(mirrors, func(m mirror) bool { return schemaevo.NormalizeName(m.name) == schemaevo.NormalizeName(name) })
		if at < 0 {
			at, mirrors = len(mirrors), append(mirrors, mirror{name: name})
		}
		mirrors[at].topics = append(mirrors[at].topics, topic)
	}
	return mirrors
}

// preview takes samples through the pipeline that run uses, into a dry run of the destination.
func (k *kafka) preview(ctx context.Context, mirrors []mirror, size int) {
	var topics []string
	for _, m := range mirrors {
		topics = append(topics, m.topics...)
	}
	samples := k.samples(ctx, topics, size)
	for _, m := range mirrors {
		subject, cfg, dry := "table "+m.name, k.cfg, &dryRun{checker: k.checker}
		cfg.Kafka.Topics, cfg.Kafka.TopicsRegex = m.topics, nil
		a, failures := applier.New(cfg, dry, k.logger(subject)), k.counts[failed]
		if seen := !dry.draft(ctx, m.name).unseen; k.knowsCommits {
			resuming, cancel := context.WithTimeout(ctx, warehouseTimeout)
			if err := a.CheckResume(resuming, k.client, seen); err != nil {
				k.fail(subject, err)
			}
			cancel()
		}
		for _, topic := range m.topics {
			if err := k.decode(ctx, a, topic, samples[topic]); err != nil {
				k.fail(subject, err)
			}
		}
		for _, table := range dry.tables {
			if l, text := table.finding(); text != "" && (l != passed || k.counts[failed] == failures) {
				k.add(l, "table "+table.after.Name, text)
			}
		}
	}
}

func (k *kafka) decode(ctx context.Context, a *applier.Applier, topic string, s *sample) error {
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
	var past, ahead []dlq.Letter
	for _, letter := range letters {
		if commit, committed := k.commits.Lookup(topic, letter.Original.Partition); committed && letter.Original.Offset < commit.At {
			past = append(past, letter)
		} else {
			ahead = append(ahead, letter)
		}
	}
	l, fate := warned, "would be dead-lettered"
	if k.cfg.HaltOnBadEvent {
		l, fate = failed, "would halt run"
	} else if good <= 0 { // that is a fault of the set-up
		l = failed
	}
	k.badEvents(l, subject, fate, ahead, len(s.records))
	k.badEvents(warned, subject, "are behind the group's offset and cannot be applied", past, len(s.records))
	if s.err == nil && (good > 0 || len(letters) == 0) {
		k.ok(subject, "%d partition(s), %d record(s) to read; of %d sampled, %d would be applied", s.partitions, s.behind, len(s.records), max(good, 0))
	}
	return nil
}

// badEvents has a line for each cause, the most common first.
func (k *kafka) badEvents(l level, subject, fate string, letters []dlq.Letter, sampled int) {
	var firsts []dlq.Letter
	counts := map[string]int{}
	for _, letter := range letters {
		if counts[letter.Cause.Error()]++; counts[letter.Cause.Error()] == 1 {
			firsts = append(firsts, letter)
		}
	}
	slices.SortStableFunc(firsts, func(a, b dlq.Letter) int { return cmp.Compare(counts[b.Cause.Error()], counts[a.Cause.Error()]) })
	rest := len(letters)
	for _, first := range firsts[:min(len(firsts), causesShown)] {
		count := counts[first.Cause.Error()]
		rest -= count
		k.add(l, subject, fmt.Sprintf("%d of %d sampled record(s) %s, such as offset %d of partition %d (%s: %v); docs/dead-letters.md has the remedy",
			count, sampled, fate, first.Original.Offset, first.Original.Partition, first.Reason, first.Cause))
	}
	if rest > 0 {
		k.add(l, subject, fmt.Sprintf("%d more %s, for other causes", rest, fate))
	}
}

// finding says how the table would change. Its text is empty if there is nothing to say.
func (t draft) finding() (level, string) {
	changes, key := tableChanges(t.before, t.after), strings.Join(t.after.Key, ", ")
	switch {
	case t.after.ID == "":
		return passed, ""
	case t.unseen:
		return planned, fmt.Sprintf("could not be looked at; if it is new, it would be created with key (%s): %s", key, listColumns(t.after.Columns))
	case !t.before.Exists:
		return planned, fmt.Sprintf("would be created with key (%s): %s", key, listColumns(t.after.Columns))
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
	var added []schemaevo.Column
	for _, c := range after.Columns {
		i := before.Index(c.Source)
		if i < 0 {
			if !slices.ContainsFunc(before.Others, func(own schemaevo.Column) bool { return own.Name == c.Name }) {
				added = append(added, c)
			}
			continue
		}
		if was := before.Columns[i]; was.Name != c.Name || was.Type != c.Type {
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
