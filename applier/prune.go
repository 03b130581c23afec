package applier

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"go.uber.org/zap"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/metrics"
	"tailrace/internal/naming"
	"tailrace/internal/snapshots"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// errNotYet marks a refusal that time can lift.
var errNotYet = errors.New("try again later")

func refusePrune(format string, args ...any) error {
	return fmt.Errorf("%w: %w", control.ErrRefused, fmt.Errorf(format, args...))
}

// pruneTable removes the rows that the table's latest snapshot did not contain, or marks them if deletes are
// soft. It needs none of the table's partitions, and the group may go on writing meanwhile.
func (a *Applier) pruneTable(ctx context.Context, clients *kafkaClients, table naming.TableTopics, dryRun bool) (message string, err error) {
	p := a.newPruner(clients, table)
	plan, err := p.plan(ctx)
	if err != nil {
		return "", err
	}
	caution, err := p.cautionOfOlderLetters(ctx, plan.Snapshot)
	if err != nil {
		return "", err
	}
	outcome := "removed"
	if p.mirror.SoftDelete {
		outcome = "marked as deleted"
	}
	if dryRun {
		return plan.describe("would be "+outcome) + caution, nil
	}

	writer := p.translator.writer
	if plan.Lacking > 0 {
		err := writer.Prune(ctx, "", plan.prune)
		if errors.Is(err, cdc.ErrUnordered) {
			return "", refusePrune("the table has had events without a position, which cannot be ordered against the snapshot: rebuild the table")
		}
		if err != nil {
			return "", err
		}
		a.env.Log.Warn("pruned the rows that a snapshot did not contain",
			zap.String("table", p.options.Name), zap.Int64("rows", plan.Lacking), zap.Stringer("snapshot", plan.Snapshot))
	}
	a.env.Monitor.Count(p.options.Name, func(m *metrics.Table) { m.RowsToPrune = 0 })
	// This runs even without rows to prune, to finish a prune that was cut short here.
	if err := writer.RecordPrune(ctx); err != nil {
		return "", fmt.Errorf("the mirror is pruned, but its history does not say so yet: prune again: %w", err)
	}
	return plan.describe("were "+outcome) + caution, nil
}

// prunePlan is what a prune would do. Its truncate is set only if some rows are lacking.
type prunePlan struct {
	snapshots.Tally
	prune cdc.Truncate
}

func (p prunePlan) describe(outcome string) string {
	return fmt.Sprintf("%d row(s) that %s did not contain %s, and %d kept", p.Lacking, p.Snapshot, outcome, p.Kept)
}

// pruner works out one prune of one table.
type pruner struct {
	applier    *Applier
	clients    *kafkaClients
	options    config.Table
	topics     []string
	translator *Translator
	// mirror and partitions are as they were before the rows were read.
	mirror     schemaevo.Table
	partitions []snapshotPartition
}

func (a *Applier) newPruner(clients *kafkaClients, table naming.TableTopics) *pruner {
	return &pruner{applier: a, clients: clients, options: table.Options, topics: table.Topics, translator: a.NewTranslator(table.Options)}
}

// plan changes nothing. It takes the commits before the rows, so the rows hold all that is committed.
func (p *pruner) plan(ctx context.Context) (plan prunePlan, err error) {
	if err := p.describe(ctx); err != nil {
		return plan, err
	}
	if err := p.listPartitions(ctx); err != nil {
		return plan, err
	}
	snapshot, err := p.latestSnapshot(ctx)
	if err != nil {
		return plan, err
	}
	if err := p.checkWritten(ctx, snapshot); err != nil {
		return plan, err
	}
	if err := p.checkDeadLetters(ctx, snapshot); err != nil {
		return plan, err
	}

	plan.Snapshot = snapshot
	lacking := keySet{seed: maphash.MakeSeed()}
	err = p.translator.writer.LiveRows(ctx, func(key []typing.Value, row snapshots.Row) {
		if plan.Add(row) {
			lacking.add(key)
		}
	})
	if err != nil {
		return plan, fmt.Errorf("read table %q: %w", p.options.Name, err)
	}
	if plan.Lacking == 0 {
		return plan, nil
	}
	plan.prune, err = plan.Prune()
	if err != nil {
		return plan, refusePrune("%w", err)
	}
	// An error here comes again when the prune is stored.
	if latest, err := p.mirror.Floor.Latest(plan.prune); err == nil && latest == p.mirror.Floor {
		return plan, refusePrune("%d row(s) are older than the table's latest truncate or prune, so they were written by hand since: "+
			"delete them yourself, or rebuild the table", plan.Lacking)
	}
	lacking.sort()
	return plan, p.checkAgainstTopic(ctx, plan, lacking)
}

// describe reads the mirror, and refuses a table of which one snapshot cannot speak for all rows.
func (p *pruner) describe(ctx context.Context) error {
	if !p.translator.writer.WritesMirror() {
		return refusePrune("table %q is append-only, and only a mirror can be pruned", p.options.Name)
	}
	if p.applier.env.Config.IgnoreResets {
		return refusePrune("with TAILRACE_ON_POSITION_RESET=ignore, the rows may come from several servers, and a snapshot has those of only one: rebuild the table")
	}
	tables, err := p.translator.Tables(ctx)
	if err != nil {
		return err
	}
	p.mirror = tables[0]
	if p.mirror.ID == "" {
		return refusePrune("no event has been written to table %q yet", p.options.Name)
	}
	if p.mirror.SourceColumn != "" {
		return refusePrune("table %q has a source column, and prune does not work shard by shard: "+
			"delete the rows that a shard's snapshot did not renew yourself, or rebuild the table", p.options.Name)
	}
	if len(p.topics) != 1 || !slices.Equal(p.topics, p.mirror.Topics) || !snapshots.SpeakFor(p.mirror) {
		return refusePrune("several topics or source tables feed table %q, and its rows do not say which one they came from: rebuild the table", p.options.Name)
	}
	return nil
}

// listDeadLetters returns the topic's dead letters in the given state, or else the open ones.
func (p *pruner) listDeadLetters(ctx context.Context, state dlq.State) (all []dlq.Entry, err error) {
	const pageSize = 1000
	for after := ""; ; {
		entries, next, err := p.clients.store.List(ctx, dlq.Filter{Topic: p.topics[0], State: state}, after, pageSize)
		if err != nil {
			return nil, fmt.Errorf("list the dead letters of table %q: %w", p.options.Name, err)
		}
		all = append(all, entries...)
		if next == "" {
			return all, nil
		}
		after = next
	}
}

// checkDeadLetters refuses while one of the snapshot's reads may be an open dead letter.
func (p *pruner) checkDeadLetters(ctx context.Context, snapshot *snapshots.Snapshot) error {
	entries, err := p.listDeadLetters(ctx, "")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		first, last, hasReads := snapshot.Offsets(entry.Partition)
		isRead := hasReads && first <= entry.Offset && entry.Offset <= last
		hasLeftTopic := int(entry.Partition) < len(p.partitions) && entry.Offset < p.partitions[entry.Partition].From
		mayBeRead := hasLeftTopic && !snapshot.ShowsStart(entry.Partition) && entry.Time.UnixMilli() >= snapshot.Start
		if isRead || mayBeRead {
			return refusePrune("some reads of %s may be open dead letters, such as %s: replay them first", snapshot, entry.ID)
		}
	}
	return nil
}

// cautionOfOlderLetters returns a sentence for the operator if pending dead letters precede the snapshot.
// A prune lies just above the rows that it removes, so such an event may lie beyond it.
func (p *pruner) cautionOfOlderLetters(ctx context.Context, snapshot *snapshots.Snapshot) (string, error) {
	entries, err := p.listDeadLetters(ctx, dlq.Pending)
	if err != nil || len(entries) == 0 {
		return "", err
	}
	sinceSnapshot, err := p.rangesSince(ctx, snapshot.Start)
	if err != nil {
		return "", err
	}
	isOlder := func(entry dlq.Entry) bool {
		return int(entry.Partition) < len(sinceSnapshot) && entry.Offset < sinceSnapshot[entry.Partition].From
	}
	older := slices.IndexFunc(entries, isOlder)
	if older < 0 {
		return "", nil
	}
	return fmt.Sprintf(". Some pending dead letters, such as %s, are older than the snapshot: "+
		"a replay can bring back a row that it did not contain, so discard them, or prune again afterwards", entries[older].ID), nil
}

// checkAgainstTopic is the proof that the prune removes no row of the source. Whatever the rows' bookkeeping
// says, it refuses if the snapshot or a later event has one of the keys, or could have.
func (p *pruner) checkAgainstTopic(ctx context.Context, plan prunePlan, lacking keySet) error {
	snapshot := plan.Snapshot
	// A change that came while the rows were read counts too.
	if err := p.listPartitions(ctx); err != nil {
		return err
	}
	ranges, err := p.rangesSince(ctx, snapshot.Start-snapshots.RecordMargin)
	if err != nil {
		return err
	}
	for i := range ranges {
		if first, _, hasReads := snapshot.Offsets(ranges[i].Partition); hasReads {
			ranges[i].From = min(ranges[i].From, first)
		}
	}
	return p.readEvents(ctx, ranges, func(event Translation) error {
		mayBeRead := event.InSnapshot.RecordTime <= snapshot.End+snapshots.RecordMargin && event.Op == cdc.Upsert && !event.Truncate
		position := event.Stamp.Position
		switch {
		case event.Bad && event.Key == nil && mayBeRead:
			return refusePrune("the key of the record at %s cannot be read, and it may be a row of %s: remove the cause, and take another snapshot", describeOffset(event), snapshot)
		case !snapshot.Includes(event.InSnapshot):
			return nil
		case event.Op == cdc.Upsert && event.Key != nil && lacking.has(event.Key):
			return refusePrune("the event at %s has a row that would be removed, but the mirror lacks that event: "+
				"wait until it is written, replay it if it is a dead letter, or take another snapshot", describeOffset(event))
		case !position.None() && position.Compare(plan.prune.Stamp.Position) <= 0:
			return refusePrune("%s: %w", describeOffset(event), snapshots.ErrOverlap)
		}
		return nil
	})
}

func describeOffset(event Translation) string {
	return fmt.Sprintf("offset %d of partition %d", event.Stamp.Offset, event.Stamp.Partition)
}

// keySet holds hashes, so that a key takes eight bytes. A collision can only cause a refusal.
type keySet struct {
	seed   maphash.Seed
	hashes []uint64
}

func (s *keySet) hash(key []typing.Value) uint64 { return maphash.String(s.seed, events.KeyID(key)) }

func (s *keySet) add(key []typing.Value) { s.hashes = append(s.hashes, s.hash(key)) }

// sort must come between the last add and the first has.
func (s *keySet) sort() { slices.Sort(s.hashes) }

func (s *keySet) has(key []typing.Value) bool {
	_, found := slices.BinarySearch(s.hashes, s.hash(key))
	return found
}
