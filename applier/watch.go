package applier

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/schemaevo"
)

// watchGroup follows the whole group's commits. It returns nil once they have reached the targets,
// if there are any. It returns an error if another member writes elsewhere, or if the brokers stay
// away, for which the consuming client would wait in silence for ever.
func (c *consumer) watchGroup(ctx context.Context) error {
	interval := 5 * time.Second
	if c.targets != nil {
		interval = 100 * time.Millisecond
	}
	for {
		var commits kadm.OffsetResponses
		err := c.retryKafka(ctx, c.reachingKafka(), func(ctx context.Context) (err error) {
			commits, err = c.fetchCommits(ctx)
			return err
		})
		if err == nil {
			err = c.checkMembersAgree(commits)
		}
		if c.caughtUp = err == nil && c.reachedTargets(commits); err != nil || c.caughtUp {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

// checkMembersAgree catches members that started together with different destinations, each of
// which would otherwise hold a part of the table.
func (c *consumer) checkMembersAgree(commits kadm.OffsetResponses) error {
	first := map[string]checkpoint{}
	var topic, table string
	for _, commit := range commits.Sorted() {
		point, err := parseCheckpoint(commit.Metadata)
		if err != nil || point.TableID == "" || !c.cfg.Subscribes(commit.Topic) {
			continue // a checkpoint that cannot be read stops its partition's owner
		}
		if commit.Topic != topic {
			topic, table = commit.Topic, schemaevo.NormalizeName(c.cfg.TableFor(commit.Topic).Name)
		}
		if other, seen := first[table]; seen && other.TableID != point.TableID {
			return fmt.Errorf("members of group %q have written topic %q to two tables, %q in %s and %q in %s, so each is partial: "+
				"give every destination its own TAILRACE_KAFKA_GROUP, a new one", c.cfg.Kafka.Group, commit.Topic,
				other.Table, other.Destination, point.Table, point.Destination)
		}
		first[table] = point
	}
	return nil
}

func (c *consumer) reachedTargets(commits kadm.OffsetResponses) bool {
	for id, target := range c.targets {
		if commit, _ := commits.Lookup(id.topic, id.partition); commit.At < target {
			return false
		}
	}
	return c.targets != nil
}
