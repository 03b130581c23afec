package consumer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/applier/internal/events"
	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
)

const (
	groupInterval = 5 * time.Second
	// awaitingInterval is for when commits are waited for: to catch up, or at a barrier.
	awaitingInterval = 100 * time.Millisecond
)

// WatchGroup follows the whole group's commits until ctx ends or they have reached Options.CatchUp.
// It returns an error if another member writes to another table. It also does so if the brokers stay
// unreachable, for which the consuming client would wait in silence for ever.
func (c *Consumer) WatchGroup(ctx context.Context) (caughtUp bool, err error) {
	cfg := c.opts.Config
	catchingUp := c.opts.CatchUp.Ends != nil
	for {
		standings := c.standings()
		var commits kadm.OffsetResponses
		err := c.opts.Kafka.Do(ctx, kafkaconn.ReachingBrokers(cfg.Kafka), func(ctx context.Context) (err error) {
			commits, err = c.opts.Gate.FetchCommits(ctx)
			return err
		})
		if err != nil {
			return false, err
		}
		if err := checkMembersAgree(cfg, commits); err != nil {
			return false, err
		}
		if catchingUp && c.hasCaughtUp(standings, commits) && !c.awaitsPartitions(commits) {
			c.noteLeftBehind(standings)
			c.finishWatermark(ctx)
			return true, nil
		}
		atBarrier := c.noteCommits(commits)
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
	select {
	case <-ctx.Done():
	case <-c.commitsWanted:
	case <-time.After(groupInterval):
	}
}

// checkMembersAgree catches members that started together with different destinations, each of
// which would otherwise hold a part of the table.
func checkMembersAgree(cfg *config.Config, commits kadm.OffsetResponses) error {
	topics := slices.DeleteFunc(slices.Sorted(maps.Keys(commits)), func(topic string) bool { return !cfg.Subscribes(topic) })
	for _, table := range naming.GroupByTable(*cfg, topics) {
		var first events.Checkpoint
		for _, topic := range table.Topics {
			for _, partition := range slices.Sorted(maps.Keys(commits[topic])) {
				checkpoint, err := events.ParseCheckpoint(commits[topic][partition].Metadata)
				if err != nil || checkpoint.TableID == "" {
					continue // a checkpoint that cannot be read stops its partition's owner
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
