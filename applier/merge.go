package applier

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"tailrace/applier/internal/tablewriter"
	"tailrace/internal/naming"
)

// concurrentMerges keeps a warehouse busy, so that it need not stay awake for one table after another.
const concurrentMerges = 8

// mergeAll leaves no change waiting in the writers' tables, and returns the first error. One table's
// failure does not keep the others from being merged. A writer may be given more than once.
func mergeAll(ctx context.Context, writers []*tablewriter.Writer) error {
	var merges errgroup.Group
	merges.SetLimit(concurrentMerges)
	started := map[*tablewriter.Writer]bool{}
	for _, writer := range writers {
		if !started[writer] {
			started[writer] = true
			merges.Go(func() error { return writer.MergeAll(ctx) })
		}
	}
	return merges.Wait()
}

// finishCatchingUp merges the tables, whichever member of the group wrote them. It returns an error for those
// that were left behind.
func (a *Applier) finishCatchingUp(ctx context.Context, tables []naming.TableTopics, leftBehind map[naming.TableRef]string) error {
	var writers []*tablewriter.Writer
	var problems []error
	for _, table := range tables {
		if why, isLeft := leftBehind[table.Ref]; isLeft {
			problems = append(problems, fmt.Errorf("table %q has not caught up, since it %s", table.Options.Name, why))
			continue
		}
		writers = append(writers, a.env.NewWriter(a.env.Config.TableFor(table.Topics[0]), tablewriter.BadEventPolicy{}))
	}
	return errors.Join(append(problems, mergeAll(ctx, writers))...)
}
