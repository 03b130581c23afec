package verify

import (
	"context"
	"slices"

	"tailrace/applier"
	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/snapshots"
	"tailrace/schemaevo"
)

// snapshotFacts are what a mirror's events show of snapshots and prunes.
type snapshotFacts struct {
	finder snapshots.Finder
	// behindPrune counts the changes that were committed after the pruned snapshot, and are taken to be from before the prune.
	behindPrune int64
}

func (c *collector) noteSnapshots(event applier.Translation) {
	if !snapshots.SpeakFor(c.table) {
		return
	}
	c.snapshots.finder.Add(event.InSnapshot)

	prune := c.table.Floor
	if !snapshots.IsPrune(prune) || event.Bad || event.Stamp.Position.None() {
		return
	}
	position := event.Stamp.Position
	isBehind := position.Epoch == prune.Stamp.Position.Epoch && position.Compare(prune.Stamp.Position) < 0
	if isBehind && prune.CommitTime != 0 && event.CommitTime > prune.CommitTime+cdc.ClockMargin {
		c.snapshots.behindPrune++
	}
}

// isPruneRecord reports whether a history table's row records a prune, which has no event.
func (c *collector) isPruneRecord(row destinations.StoredRow) bool {
	column, hasOp := c.columnOf[schemaevo.EventOp]
	return c.table.Log && hasOp && row.Values[column].Text() == snapshots.PruneOp
}

// checkSnapshots notes the live rows that the latest complete snapshot lacks. They match their events,
// so the check of keys cannot find them.
func (c *collector) checkSnapshots(ctx context.Context, table *Table) error {
	if c.snapshots.behindPrune > 0 {
		table.addFault("%d change(s) were committed after the snapshot by which the table was pruned, but have positions from before the prune, "+
			"so they were skipped: take a snapshot", c.snapshots.behindPrune)
	}
	found := c.snapshots.finder.Snapshots()
	latest := slices.IndexFunc(found, func(s *snapshots.Snapshot) bool { return s.Complete && c.isCommitted(s) })
	if latest < 0 {
		return nil
	}
	snapshot := found[latest]

	var lacking int64
	var e entry
	err := c.entries.each(ctx, func(encoded []byte) {
		e.decode(encoded)
		isLiveRow := e.kind == storedRow && e.op == cdc.Upsert
		if isLiveRow && snapshot.Lacks(snapshots.Row{Stamp: e.stamp, CommitTime: e.commitTime, Adopted: e.has(flagUnwritten)}) {
			lacking++
		}
	})
	if lacking > 0 {
		table.addNote("%d row(s) are older than %s, which did not renew them, so the source may no longer have them: "+
			"see `tailrace table prune --dry-run %s`", lacking, snapshot, c.table.Name)
	}
	return err
}

// isCommitted reports whether all of the snapshot's reads were written before the rows were read.
func (c *collector) isCommitted(snapshot *snapshots.Snapshot) bool {
	return !slices.ContainsFunc(c.partitions, func(p *partition) bool {
		_, last, hasReads := snapshot.Offsets(p.Partition)
		return hasReads && p.commit <= last
	})
}
