package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/destinations"
	"tailrace/internal/retry"
)

const (
	// maxAttempts bounds how often the same keys are repaired. Rounds that only work off a long list do not count.
	maxAttempts = 3
	// commitWait bounds the wait for the group to commit events of the repaired keys.
	commitWait = 5 * time.Minute
	commitPoll = 200 * time.Millisecond
)

// verifyAndRepair returns the results of its last comparison, which follows all that it wrote.
func (v *verifier) verifyAndRepair(ctx context.Context, target target) ([]*Table, error) {
	written := map[string]int64{}
	var justRepaired map[keyHash]bool
	attempts := 0
	for {
		found, err := v.verify(ctx, target, justRepaired)
		if err != nil && len(written) > 0 {
			return nil, fmt.Errorf("after a repair: %w", err)
		}
		if err != nil {
			return nil, err
		}
		if v.Repairer == nil {
			return found.results, nil
		}

		justRepaired = nil
		awaited := found.tables[0].repairs.awaited
		planned := slices.ContainsFunc(found.tables, func(c *collector) bool { return len(c.repairs.repairs) > 0 })
		switch {
		case len(awaited) > 0:
			err = v.awaitCommits(ctx, target, awaited)
		case !planned || attempts == maxAttempts:
			return found.withRepairs(written), nil
		default:
			var done round
			done, err = v.repair(ctx, target, found, written)
			justRepaired = done.keys
			if !done.shortensList {
				attempts++
			}
		}
		// After a change of the table, the next comparison sees the new one.
		if err != nil && !errors.Is(err, destinations.ErrTableChanged) {
			return found.withFailedRepair(written, err), nil
		}
	}
}

func (c *comparison) withRepairs(written map[string]int64) []*Table {
	for i, result := range c.results {
		result.Repair = c.tables[i].repairs.report(written[result.Name])
	}
	return c.results
}

func (c *comparison) withFailedRepair(written map[string]int64, err error) []*Table {
	for _, result := range c.results {
		result.Repair = &Repair{Written: written[result.Name], Left: []Left{}}
	}
	c.results[0].addFault("the repair is not finished, and these counts are from before its last step: %v", err)
	return c.results
}

// round is what carrying out one comparison's plans did.
type round struct {
	// keys are those of the mirror that it tried to write.
	keys map[keyHash]bool
	// shortensList says that it repaired some keys, and had no room for others.
	shortensList bool
}

// repair carries out the plans, and adds what it wrote to written.
func (v *verifier) repair(ctx context.Context, target target, found *comparison, written map[string]int64) (round, error) {
	done := round{keys: map[keyHash]bool{}}
	finders, err := v.findValues(ctx, target, found)
	if err != nil {
		return done, err
	}
	for i, c := range found.tables {
		repairs := finders[i].complete()
		if len(repairs) == 0 {
			continue
		}
		if !c.table.Log {
			for _, r := range repairs {
				done.keys[r.key] = true
			}
		}
		v.progress.begin(c.table.Name, "repairing", int64(len(repairs)))
		count, err := v.Repairer.Repair(ctx, target.options, c.table, rowsOf(repairs))
		written[c.table.Name] += count
		if err != nil {
			return done, err
		}
		hadNoRoom := c.repairs.postponed > 0 || finders[i].heldBytes > maxRepairBytes
		if hadNoRoom && count > 0 {
			done.shortensList = true
		}
	}
	return done, nil
}

// awaitCommits returns once the group has committed the offsets, or has no member. A member that joins
// later starts from the commits, and so applies the events to the repaired rows.
func (v *verifier) awaitCommits(ctx context.Context, target target, offsets map[*partition]int64) error {
	v.progress.begin(target.options.Name, "waiting for the group to commit later events of the repaired rows", 0)
	for deadline := time.Now().Add(commitWait); time.Now().Before(deadline); {
		group, err := askKafka(ctx, "describe the group", func(ctx context.Context) (kadm.DescribedGroup, error) {
			groups, err := v.admin.DescribeGroups(ctx, v.cfg.Kafka.Group)
			return groups[v.cfg.Kafka.Group], errors.Join(err, groups.Error())
		})
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		commits, err := v.fetchCommits(ctx)
		if err != nil {
			return err
		}
		if len(group.Members) == 0 || hasCommitted(commits, offsets) {
			return nil
		}
		if err := retry.Sleep(ctx, commitPoll); err != nil {
			return err
		}
	}
	return fmt.Errorf("in %s the group has not committed later events of the repaired rows, which it may have skipped: repair again once it has", commitWait)
}

func hasCommitted(commits kadm.OffsetResponses, offsets map[*partition]int64) bool {
	for p, offset := range offsets {
		commit, found := commits.Lookup(p.Topic, p.Partition)
		if !found || commit.At < offset {
			return false
		}
	}
	return true
}
