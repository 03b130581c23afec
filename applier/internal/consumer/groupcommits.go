package consumer

import (
	"context"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/applier/internal/events"
	"tailrace/internal/naming"
	"tailrace/internal/watermark"
)

// GroupCommits are the whole group's commits at one moment. They do not change once made.
type GroupCommits struct {
	Offsets kadm.OffsetResponses
	// Checkpoints are by topic and partition. A checkpoint that cannot be read is zero here, and stops its partition's owner.
	Checkpoints map[string][]events.Checkpoint
	Watermarks  watermark.ByTopic
}

// Checkpoint returns the partition's checkpoint, which is zero if the partition has no commit.
func (g *GroupCommits) Checkpoint(topic string, partition int32) events.Checkpoint {
	checkpoints := g.Checkpoints[topic]
	if int(partition) >= len(checkpoints) {
		return events.Checkpoint{}
	}
	return checkpoints[partition]
}

// Watermark returns the table's watermark, given how many partitions each of its topics has.
func (g *GroupCommits) Watermark(table naming.TableTopics, partitions map[string]int32) watermark.Table {
	if g.NameAnotherTable(table) {
		return watermark.Table{}
	}
	return watermark.Of(g.Watermarks, partitions)
}

// NameAnotherTable reports whether the table's events were written to another, as when the settings have renamed it.
func (g *GroupCommits) NameAnotherTable(table naming.TableTopics) bool {
	namesOther := false
	for _, topic := range table.Topics {
		for _, checkpoint := range g.Checkpoints[topic] {
			if naming.RefOf(checkpoint.Table) == table.Ref {
				return false // a table that was moved has been written under its new name
			}
			namesOther = namesOther || checkpoint.Table != ""
		}
	}
	return namesOther
}

// fetchedCommits is what the background loops share, so that a checkpoint is parsed once however many of them read it.
type fetchedCommits struct {
	// commits is nil until Kafka has answered.
	commits *GroupCommits
	askedAt time.Time
}

// Commits returns the group's commits. If the member owned every partition of the latest overview, and has not
// committed since the last fetch, it returns that fetch, which may be one interval old.
// While no commit changes, it returns the same pointer.
func (c *Consumer) Commits(ctx context.Context) (*GroupCommits, error) {
	if commits := c.unchangedCommits(); commits != nil {
		return commits, nil
	}
	return c.fetchCommits(ctx)
}

// unchangedCommits returns the commits of the last fetch, or nil if they may have changed. They count as unchanged
// if the member owns all partitions, has committed nothing since that fetch, and has nothing to commit.
func (c *Consumer) unchangedCommits() *GroupCommits {
	c.mu.Lock()
	defer c.mu.Unlock()
	isLatest := c.lastFetch.askedAt.After(c.committedAt) && c.lastFetch.askedAt.After(c.membership.joinedAt)
	if !isLatest || c.membership.state != memberJoined || !c.overview.isCurrent() {
		return nil
	}
	for id := range c.overview.partitions {
		p := c.partitions[id]
		// A commit that is due may replace one that the gate has since found void, as for a rebuild.
		if p == nil || p.commit == commitDue {
			return nil
		}
	}
	return c.lastFetch.commits
}

// fetchCommits makes one attempt.
func (c *Consumer) fetchCommits(ctx context.Context) (*GroupCommits, error) {
	askedAt := time.Now()
	offsets, err := c.opts.Gate.FetchCommits(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	before := c.lastFetch.commits
	c.mu.Unlock()
	commits := ParseCommits(offsets, before)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastFetch = fetchedCommits{commits: commits, askedAt: askedAt}
	return commits, nil
}

// ParseCommits reads the checkpoint in each commit. before is an earlier result, or nil.
// A topic whose commits are the same as in before is not parsed again.
func ParseCommits(offsets kadm.OffsetResponses, before *GroupCommits) *GroupCommits {
	if before == nil {
		before = &GroupCommits{}
	}
	if maps.EqualFunc(offsets, before.Offsets, maps.Equal) {
		return before
	}
	commits := &GroupCommits{
		Offsets:     offsets,
		Checkpoints: make(map[string][]events.Checkpoint, len(offsets)),
		Watermarks:  make(watermark.ByTopic, len(offsets)),
	}
	for topic, partitions := range offsets {
		if maps.Equal(partitions, before.Offsets[topic]) {
			commits.Checkpoints[topic] = before.Checkpoints[topic]
			commits.Watermarks[topic] = before.Watermarks[topic]
		} else {
			commits.Checkpoints[topic], commits.Watermarks[topic] = parseTopicCommits(partitions)
		}
	}
	return commits
}

func parseTopicCommits(commits map[int32]kadm.OffsetResponse) ([]events.Checkpoint, []watermark.Partition) {
	var count int32
	for number := range commits {
		count = max(count, number+1)
	}
	checkpoints := make([]events.Checkpoint, count)
	watermarks := make([]watermark.Partition, count)
	for number, commit := range commits {
		checkpoints[number], _ = events.ParseCheckpoint(commit.Metadata)
		isVoid := commit.At < 0
		if !isVoid {
			watermarks[number] = checkpoints[number].Partition
		}
	}
	return checkpoints, watermarks
}
