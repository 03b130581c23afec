package consumer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
)

// settleTime is how long after a rebalance the other members may need to report on their partitions.
const settleTime = 5 * time.Second

// CatchUp is the goal of a run that ends by itself.
type CatchUp struct {
	// Ends are the offsets to reach. A batch that reaches one is written at once.
	Ends   map[kafkaconn.TopicPartition]int64
	Tables []naming.TableTopics
	// Deferred are the topics that the gate did not admit at the start, so their commits may be void.
	Deferred []string
	// Merge leaves no change waiting in the given tables, whichever member wrote them.
	Merge func(context.Context, []naming.TableTopics) error
}

// standing is what a run that is catching up knows of one table.
type standing struct {
	// isOpen says that the gate's answer is still to come.
	isOpen bool
	// whyStopped is empty unless the table is paused or has failed.
	whyStopped string
}

// standings has one for each of the goal's tables.
func (c *Consumer) standings() []standing {
	goal := c.opts.CatchUp
	reportedFailures := map[string]string{}
	reports := c.opts.Requests.Reports()
	c.mu.Lock()
	defer c.mu.Unlock()
	// Until then, a report may be left from an earlier run.
	isSettled := c.isSettled()
	for id, report := range reports {
		if isSettled && report.Failure != "" && c.partitions[id] == nil {
			reportedFailures[id.Topic] = report.Failure
		}
	}

	standings := make([]standing, len(goal.Tables))
	for i, table := range goal.Tables {
		s := &standings[i]
		t := c.tables[table.Ref]
		isOwned := t != nil && len(t.partitions) > 0
		for _, topic := range table.Topics {
			s.isOpen = s.isOpen || !isOwned && !isSettled && slices.Contains(goal.Deferred, topic)
			if failure := reportedFailures[topic]; failure != "" {
				s.whyStopped = "has failed: " + failure
			}
		}
		switch {
		case c.opts.Requests.Requests(table.Options.Name).Paused:
			s.whyStopped = "is paused"
		case isOwned && t.failure != nil:
			s.whyStopped = "has failed: " + t.failure.Error()
		case isOwned && t.needsRestart():
			s.isOpen = true
		}
	}
	return standings
}

// isSettled needs c.mu.
func (c *Consumer) isSettled() bool {
	return c.membership.state == memberJoined && time.Since(c.membership.joinedAt) > settleTime
}

// hasCaughtUp reports whether each table has reached its ends or is stopped. The commits must be newer than the standings.
func (c *Consumer) hasCaughtUp(standings []standing, commits kadm.OffsetResponses) bool {
	goal := c.opts.CatchUp
	behind := map[string]bool{}
	for id, end := range goal.Ends {
		commit, _ := commits.Lookup(id.Topic, id.Partition)
		behind[id.Topic] = behind[id.Topic] || commit.At < end
	}
	for i, table := range goal.Tables {
		if standings[i].whyStopped != "" {
			continue
		}
		requests := c.opts.Requests.Requests(table.Options.Name)
		isRebuilding := requests.IsRebuilding() && !requests.Rebuild.IsFinished(commits)
		isBehind := slices.ContainsFunc(table.Topics, func(topic string) bool { return behind[topic] })
		if standings[i].isOpen || isRebuilding || isBehind {
			return false
		}
	}
	return true
}

// noteLeftBehind keeps the standings with which the run has caught up.
func (c *Consumer) noteLeftBehind(standings []standing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leftBehind = map[naming.TableRef]string{}
	for i, table := range c.opts.CatchUp.Tables {
		if why := standings[i].whyStopped; why != "" {
			c.leftBehind[table.Ref] = why
		}
	}
}

// mergeIfCaughtUp runs once the workers have ended. The member is still in the group, so that it can commit
// that the tables are complete.
func (c *Consumer) mergeIfCaughtUp(ctx context.Context) error {
	leftBehind := c.LeftBehind()
	if hasCaughtUp := leftBehind != nil; !hasCaughtUp {
		return nil
	}
	tables := slices.DeleteFunc(slices.Clone(c.opts.CatchUp.Tables), func(table naming.TableTopics) bool { return leftBehind[table.Ref] != "" })
	var covered []*partition
	c.mu.Lock()
	for _, table := range tables {
		if t := c.tables[table.Ref]; t != nil {
			covered = append(covered, t.partitions...)
		}
	}
	c.mu.Unlock()

	if err := c.opts.CatchUp.Merge(ctx, tables); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range covered {
		if p.movesWatermark() {
			through := p.checkpoint.Through
			through.Complete = through.Live
			c.setWatermark(p, through)
		}
	}
	return nil
}

// LeftBehind says, of each table that a run which has caught up did not wait for, that it "is paused" or "has failed", and why.
func (c *Consumer) LeftBehind() map[naming.TableRef]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.leftBehind)
}
