package preflight

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/remedy"
)

// gapsShown bounds the gaps that one error describes. Its value for TAILRACE_ACCEPT_GAPS covers them all.
const gapsShown = 5

// gapKind is how a gap showed. The values go into TAILRACE_ACCEPT_GAPS, so new ones go last.
type gapKind uint8

const (
	trimmedPastCommit gapKind = iota
	trimmedPastRows
	commitBeyondEnd
	recreated
	rowsBeyondEnd
	compactedAway
)

func (k gapKind) reusesOffsets() bool {
	return k == commitBeyondEnd || k == recreated || k == rowsBeyondEnd
}

// gap is a sign that events may have been lost unread. It holds nothing that changes while the topic
// only grows, so that the operator has time to accept it.
type gap struct {
	kind      gapKind
	partition int32
	// from is how far the table had come. to is where a trimmed partition starts.
	from, to int64
}

// reusesOffsets reports whether, by one of the gaps, the partition's offsets stand for other records than before.
func reusesOffsets(gaps []gap, p partition) bool {
	return slices.ContainsFunc(gaps, func(g gap) bool {
		ofWholeTopic := g.kind == recreated || g.kind == rowsBeyondEnd
		return g.kind.reusesOffsets() && (ofWholeTopic || g.partition == p.number)
	})
}

func (t *topic) describe(g gap) string {
	where := fmt.Sprintf("partition %d of topic %q", g.partition, t.name)
	switch g.kind {
	case trimmedPastCommit:
		return fmt.Sprintf("the group's offset %d in %s is out of range, since the partition starts at %d", g.from, where, g.to)
	case commitBeyondEnd:
		return fmt.Sprintf("the group's offset %d in %s is out of range, since the broker lost the records before it or the topic was recreated",
			g.from, where)
	case recreated:
		return fmt.Sprintf("topic %q was deleted and recreated: its id is %s, and table %q was fed by %s", t.name, t.id, t.table.Name, t.stored().TopicID)
	case rowsBeyondEnd:
		return fmt.Sprintf("table %q has an event from offset %d of %s, which is beyond its end, so the topic was recreated", t.table.Name, g.from, where)
	case compactedAway:
		return fmt.Sprintf("compaction has removed records of %s at or after offset %d that may be older than its delete.retention.ms, "+
			"so deletes may be gone", where, g.from)
	default:
		text := fmt.Sprintf("%s starts at offset %d, Tailrace has no commit there, and table %q shows only the offsets before %d as applied",
			where, g.to, t.table.Name, g.from)
		if !t.rowsCanTell() {
			text += " (its rows cannot tell more, since the table is shared or the topic's offsets were once reused)"
		}
		return text
	}
}

// acceptance returns the entry of TAILRACE_ACCEPT_GAPS for exactly these gaps. Accepting them changes
// the stored start or the commits, so no later gap has the same entry.
func (t *topic) acceptance(gaps []gap) string {
	facts := fmt.Appendf(nil, "%s %s %d", t.id, t.table.ID, t.stored().Since)
	for _, g := range gaps {
		facts = fmt.Appendf(facts, " %d:%d:%d:%d", g.kind, g.partition, g.from, g.to)
	}
	sum := sha256.Sum256(facts)
	return fmt.Sprintf("%s:%x", t.name, sum[:6])
}

// ErrGap marks the error for gaps that are not accepted.
var ErrGap = errors.New("events may have been lost before they were applied")

// refusal returns an error unless every gap is accepted.
func refusal(verdicts []*verdict, accepted []string) error {
	var causes, entries []string
	var epochAdvice string
	for _, v := range verdicts {
		if len(v.gaps) == 0 {
			continue
		}
		entry := v.acceptance(v.gaps)
		entries = append(entries, entry)
		if slices.Contains(accepted, entry) {
			continue
		}
		for _, g := range v.gaps {
			causes = append(causes, v.describe(g))
			if g.kind.reusesOffsets() {
				epochAdvice = "with a new epoch in TAILRACE_EPOCHS if the events have no positions, and "
			}
		}
	}
	if len(causes) == 0 {
		return nil
	}
	if len(causes) > gapsShown {
		causes = append(causes[:gapsShown], fmt.Sprintf("and %d more", len(causes)-gapsShown))
	}
	return fmt.Errorf("%w: %s. Either %s; or go on without those events, as docs/gaps.md explains, "+
		"%swith TAILRACE_ACCEPT_GAPS=%s", ErrGap, strings.Join(causes, "; "), remedy.Rebuild, epochAdvice, strings.Join(entries, ","))
}

// ErrOutOfRange marks the error of a consumer whose next record is gone. A Gate can then name the gap.
var ErrOutOfRange = errors.New("out of range")

// OutOfRange returns the error with which a consumer stops when its next offset lies outside the partition.
func OutOfRange(id kafkaconn.TopicPartition, detail error) error {
	return fmt.Errorf("the group's offset in partition %d of topic %q is %w (%w): events were deleted before they were applied, "+
		"or the topic was deleted; start Tailrace again, which reports any gap with its remedies", id.Partition, id.Topic, ErrOutOfRange, detail)
}
