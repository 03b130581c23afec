package consumer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"tailrace/applier/internal/events"
	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
)

// awaitingInterval is for when commits are waited for: to catch up, or at a barrier.
const awaitingInterval = 100 * time.Millisecond

// WatchGroup follows the whole group's commits until ctx ends or they have reached Options.CatchUp.
// It returns an error if another member writes to another table. It also does so if the brokers stay
// unreachable, for which the consuming client would wait in silence for ever.
func (c *Consumer) WatchGroup(ctx context.Context) (caughtUp bool, err error) {
	cfg := c.opts.Config
	catchingUp := c.opts.CatchUp.Ends != nil
	var checked *GroupCommits
	for {
		standings := c.standings()
		var commits *GroupCommits
		err := c.opts.Kafka.Do(ctx, kafkaconn.ReachingBrokers(cfg.Kafka), func(ctx context.Context) (err error) {
			commits, err = c.fetchCommits(ctx)
			return err
		})
		if err != nil {
			return false, err
		}
		if commits != checked {
			if err := checkMembersAgree(cfg, commits); err != nil {
				return false, err
			}
			checked = commits
		}
		if catchingUp && c.hasCaughtUp(standings, commits.Offsets) && !c.awaitsPartitions(commits) {
			c.noteLeftBehind(standings)
			c.finishWatermark(ctx)
			return true, nil
		}
		atBarrier := c.noteCommits(commits.Offsets)
		if catchingUp || atBarrier {
			_ = retry.Sleep(ctx, awaitingInterval) // its error is that of ctx
		} else {
			c.awaitGroupInterval(ctx)
		}
		if ctx.Err() != nil {
			return false, nil
		}
	}
}

// awaitGroupInterval returns early if a table begins to wait at a barrier.
func (c *Consumer) awaitGroupInterval(ctx context.Context) {
	c.mu.Lock()
	interval := c.overview.interval()
	c.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-c.commitsWanted:
	case <-time.After(interval):
	}
}

// checkMembersAgree catches members that started together with different destinations, each of
// which would otherwise hold a part of the table.
func checkMembersAgree(cfg *config.Config, commits *GroupCommits) error {
	topics := slices.DeleteFunc(slices.Sorted(maps.Keys(commits.Offsets)), func(topic string) bool { return !cfg.Subscribes(topic) })
	for _, table := range naming.GroupByTable(*cfg, topics) {
		var first events.Checkpoint
		for _, topic := range table.Topics {
			for _, checkpoint := range commits.Checkpoints[topic] {
				if checkpoint.TableID == "" {
					continue // it is missing, unreadable, or from before the table's first write
				}
				if first.TableID == "" || checkpoint.Rebuild > first.Rebuild {
					first = checkpoint
				}
				// A commit from before a rebuild names the table as it was.
				if checkpoint.Rebuild == first.Rebuild && checkpoint.TableID != first.TableID {
					return fmt.Errorf("members of group %q have written topic %q to two tables, %q in %s and %q in %s, so each is partial: "+
						"give every destination its own TAILRACE_KAFKA_GROUP, a new one", cfg.Kafka.Group, topic,
						first.Table, first.Destination, checkpoint.Table, checkpoint.Destination)
				}
			}
		}
	}
	return nil
}
