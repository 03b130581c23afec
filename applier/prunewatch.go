package applier

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/tablewriter"
	"tailrace/cdc"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
)

const (
	// snapshotPollInterval is how often the group's commits are fetched while a snapshot waits for them.
	snapshotPollInterval = 2 * time.Second
	// snapshotRetryPause comes before the topic is searched again for a snapshot that has not settled.
	snapshotRetryPause = 5 * time.Second
)

// snapshotWatcher looks for rows to prune, once for each snapshot whose last read this instance writes.
// It does no I/O at other times, and failing stops nothing.
type snapshotWatcher struct {
	applier *Applier
	clients *kafkaClients
	arrived chan struct{}

	mu sync.Mutex
	// waiting has each topic's latest snapshot that is still to be looked at.
	waiting map[string]*waitingSnapshot
}

// waitingSnapshot belongs to the watcher's goroutine once it is made.
type waitingSnapshot struct {
	position cdc.Position
	// ends are the partitions' ends that the group must reach first. They are nil until they are listed.
	ends      []snapshotPartition
	notBefore time.Time
}

// newSnapshotWatcher must be called before the tables are written.
func (a *Applier) newSnapshotWatcher(clients *kafkaClients) *snapshotWatcher {
	w := &snapshotWatcher{applier: a, clients: clients, arrived: make(chan struct{}, 1), waiting: map[string]*waitingSnapshot{}}
	a.env.OnSnapshotEnd = w.add
	return w
}

func (w *snapshotWatcher) add(end tablewriter.SnapshotEnd) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting[end.Topic] = &waitingSnapshot{position: end.Position}
	select {
	case w.arrived <- struct{}{}:
	default:
	}
}

func (w *snapshotWatcher) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.arrived:
		}
		for w.lookAtAll(ctx) {
			if retry.Sleep(ctx, snapshotPollInterval) != nil {
				return
			}
		}
	}
}

// lookAtAll reports whether some snapshot still waits.
func (w *snapshotWatcher) lookAtAll(ctx context.Context) (someWait bool) {
	w.mu.Lock()
	waiting := maps.Clone(w.waiting)
	w.mu.Unlock()
	for topic, snapshot := range waiting {
		options := w.applier.env.Config.TableFor(topic)
		table := naming.TableTopics{Ref: naming.RefOf(options.Name), Options: options, Topics: []string{topic}}
		err := w.look(ctx, table, snapshot)
		if errors.Is(err, errNotYet) || ctx.Err() != nil {
			someWait = true
			continue
		}
		if err != nil {
			w.logFailure(options.Name, err)
		}
		w.mu.Lock()
		if w.waiting[topic] == snapshot {
			delete(w.waiting, topic)
		}
		w.mu.Unlock()
	}
	return someWait
}

func (w *snapshotWatcher) logFailure(table string, err error) {
	level := zap.WarnLevel
	if errors.Is(err, control.ErrRefused) {
		level = zap.InfoLevel
	}
	w.applier.env.Log.Log(level, "a snapshot has ended, and whether the table has rows that it did not contain is not known", zap.String("table", table), zap.Error(err))
}

// look returns errNotYet while the snapshot has to wait. Until the group has passed it, only Kafka is asked.
func (w *snapshotWatcher) look(ctx context.Context, table naming.TableTopics, snapshot *waitingSnapshot) error {
	// During a rebuild, the group's commits may still be those of the table before it.
	isRebuilding := w.clients.requests.Requests(table.Options.Name).IsRebuilding()
	if isRebuilding || time.Now().Before(snapshot.notBefore) {
		return errNotYet
	}
	p := w.applier.newPruner(w.clients, table)
	if err := p.listPartitions(ctx); err != nil {
		return err
	}
	if snapshot.ends == nil {
		snapshot.ends = p.partitions
	}
	for i, end := range snapshot.ends {
		if i < len(p.partitions) && p.partitions[i].commit < end.To {
			return errNotYet
		}
	}
	isFirst, err := p.opensTopic(ctx, snapshot.position)
	if isFirst || err != nil {
		return err
	}

	plan, err := p.plan(ctx)
	if errors.Is(err, errNotYet) {
		snapshot.ends = nil
		snapshot.notBefore = time.Now().Add(snapshotRetryPause)
	}
	if err != nil {
		return err
	}
	name := table.Options.Name
	w.applier.env.Monitor.Count(name, func(m *metrics.Table) { m.RowsToPrune = plan.Lacking })
	if plan.Lacking > 0 {
		w.applier.env.Log.Warn("the table has rows that its latest snapshot did not contain; unless that snapshot was filtered, the source no longer has them, so prune them",
			zap.String("table", name), zap.Int64("rows", plan.Lacking), zap.Stringer("snapshot", plan.Snapshot), zap.String("command", "tailrace table prune "+name))
	}
	return nil
}

// opensTopic reports whether the topic has had no event before the snapshot at the given position. It
// reads one record of each partition, and does not ask the destination.
func (p *pruner) opensTopic(ctx context.Context, position cdc.Position) (bool, error) {
	var firstRecords []kafkaconn.Range
	for _, partition := range p.partitions {
		if partition.From > 0 {
			return false, nil
		}
		if partition.To > 0 {
			firstRecords = append(firstRecords, kafkaconn.Range{TopicPartition: partition.TopicPartition, To: 1})
		}
	}
	// Compaction may have taken a partition's first record, so only one that is read counts.
	notEarlier := 0
	err := p.readEvents(ctx, firstRecords, func(event Translation) error {
		if event.Stamp.Position.Compare(position) >= 0 {
			notEarlier++
		}
		return nil
	})
	return notEarlier == len(firstRecords), err
}
