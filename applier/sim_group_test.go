package applier

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/applier/internal/barrier"
	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/control"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
)

// modelKafka is a broker, its group coordinator and their clients, with no protocol in between.
// Rebalances are cooperative: a partition moves once its owner has given it up or been expelled.
type modelKafka struct {
	sim *simulation
	mu  sync.Mutex
	// changed is closed and replaced whenever there is something new to poll or to rebalance.
	changed        chan struct{}
	logs           [][]*kgo.Record
	offsets        []kmsg.OffsetFetchResponseGroupTopicPartition
	members        []*modelMember
	owners         []*modelMember
	generation     int
	letters        map[place]*dlq.Entry
	lettersWritten int
}

func newModelKafka(s *simulation) simKafka {
	n := len(s.source.logs)
	k := &modelKafka{sim: s, changed: make(chan struct{}), logs: make([][]*kgo.Record, n), owners: make([]*modelMember, n), letters: map[place]*dlq.Entry{}}
	for partition := range int32(n) {
		k.offsets = append(k.offsets, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: partition})
	}
	return k
}

func (k *modelKafka) change(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
	close(k.changed)
	k.changed = make(chan struct{})
}

func (k *modelKafka) produce(r *kgo.Record) {
	r.Timestamp = time.Now()
	k.change(func() { k.logs[r.Partition] = append(k.logs[r.Partition], r) })
}

func (k *modelKafka) committed() (sum int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, o := range k.offsets {
		sum += o.Offset
	}
	return sum
}

// remove needs k.mu.
func (k *modelKafka) remove(m *modelMember) {
	k.members = slices.DeleteFunc(k.members, func(other *modelMember) bool { return other == m })
	for partition, owner := range k.owners {
		if owner == m {
			k.owners[partition] = nil
		}
	}
	k.generation++
}

func (k *modelKafka) run(ctx context.Context, p *process, a *Applier) error {
	m := &modelMember{
		modelKafka: k, p: p, dice: k.sim.dice("member", p.id), polling: make(chan struct{}, 1), left: make(chan struct{}),
		positions: map[int32]int64{}, paused: map[int32]bool{},
	}
	m.store = &modelLetters{modelKafka: k, p: p, requested: make(chan struct{}, 1)}
	connect := func(*consumer.Consumer) (consumer.Client, error) { return m, nil }
	member, replayer, err := a.join(ctx, memberParts{connect: connect, topics: neverGrown{}, requests: noRequests{}, deadLetter: m.store.Write, store: m.store})
	if err != nil {
		return err
	}
	m.c = member
	p.fellSilent = func() {
		k.sim.stragglers.Go(func() {
			if time.Sleep(k.sim.pace.session); p.crashed.Load() || p.frozenFor() > 0 {
				k.change(func() {
					p.expelled.Store(slices.Contains(k.owners, m))
					k.remove(m)
				})
			}
		})
	}
	var session context.Context
	session, m.leave = context.WithCancel(context.Background())
	go m.keepSession(session)
	untilStopped := func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	}
	return m.c.Consume(ctx, untilStopped, replayer.Serve)
}

// modelMember is one process's consuming client.
type modelMember struct {
	*modelKafka
	p     *process
	c     *consumer.Consumer
	store *modelLetters
	dice  *rand.Rand
	leave context.CancelFunc
	left  chan struct{}
	// polling keeps partitions from being taken between a poll and AllowRebalance. It is a lock
	// for which the fake clock does not stand still.
	polling chan struct{}
	polled  bool

	// positions has the next offset of each partition that the member believes it owns.
	positions map[int32]int64
	paused    map[int32]bool
	// sent and landed number its commits, which the broker takes in order.
	sent, landed int
}

func (m *modelMember) keepSession(ctx context.Context) {
	defer close(m.left)
	for heartbeat := m.sim.dice("heartbeat", m.p.id); retry.Sleep(ctx, upTo(heartbeat, m.sim.pace.session/8)) == nil && m.p.awake() == nil; {
		m.mu.Lock()
		changed, inGroup := m.changed, slices.Contains(m.members, m)
		var giving, taking []int32
		for partition, owner := range m.owners {
			due := inGroup && m.members[partition%len(m.members)] == m
			if _, held := m.positions[int32(partition)]; held && !due {
				giving = append(giving, int32(partition))
			} else if due && owner == nil {
				taking, m.owners[partition] = append(taking, int32(partition)), m
			}
		}
		m.mu.Unlock()
		switch {
		case !inGroup:
			m.giveUp(giving, m.c.Lost)
			m.p.expelled.Store(false)
			m.change(func() { m.members, m.generation = append(m.members, m), m.generation+1 })
		case len(giving)+len(taking) > 0:
			m.giveUp(giving, m.c.Revoked)
			m.take(taking)
		default:
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

func (m *modelMember) giveUp(partitions []int32, callback func(context.Context, *kgo.Client, map[string][]int32)) {
	if len(partitions) == 0 {
		return
	}
	m.polling <- struct{}{}
	defer func() { <-m.polling }()
	m.change(func() {
		maps.DeleteFunc(m.positions, func(partition int32, _ int64) bool { return slices.Contains(partitions, partition) })
	})
	_ = m.p.pass(stepRevoke) // after a crash the callback can do nothing
	callback(context.Background(), nil, map[string][]int32{orders: partitions})
	if m.p.awake() == nil {
		m.change(func() {
			for _, partition := range partitions {
				if m.owners[partition] == m {
					m.owners[partition], m.generation = nil, m.generation+1
				}
			}
		})
	}
}

func (m *modelMember) take(partitions []int32) {
	if len(partitions) == 0 {
		return
	}
	topic := kmsg.OffsetFetchResponseGroupTopic{Topic: orders}
	m.change(func() {
		for _, partition := range partitions {
			topic.Partitions = append(topic.Partitions, m.offsets[partition])
		}
	})
	if m.p.pass(stepAssign) != nil {
		return
	}
	topics := []kmsg.OffsetFetchResponseGroupTopic{topic}
	if m.p.id%2 == 0 { // beside an idle table, a full one is paused; alone, it stops the polling
		topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: "idle", Partitions: make([]kmsg.OffsetFetchResponseGroupTopicPartition, 1)})
	}
	response := &kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{{Topics: topics}}}
	if err := m.c.Assigned(context.Background(), nil, response); err != nil {
		m.sim.failf("process %d refused its partitions: %v", m.p.id, err)
	}
	m.change(func() {
		for _, o := range topic.Partitions {
			m.positions[o.Partition] = o.Offset
		}
	})
}

func (m *modelMember) PollRecords(ctx context.Context, limit int) kgo.Fetches {
	for ctx.Err() == nil {
		m.polling <- struct{}{}
		m.mu.Lock()
		changed, topic := m.changed, kgo.FetchTopic{Topic: orders}
		for partition, log := range m.logs {
			if from, held := m.positions[int32(partition)]; held && !m.paused[int32(partition)] && int(from) < len(log) {
				end := min(len(log), int(from)+1+m.dice.IntN(min(limit/len(m.logs)+1, 8)))
				fetched := kgo.FetchPartition{Partition: int32(partition), LastStableOffset: int64(len(log))}
				for _, record := range log[from:end] {
					fetched.Records = append(fetched.Records, new(*record))
				}
				topic.Partitions, m.positions[int32(partition)] = append(topic.Partitions, fetched), int64(end)
			}
		}
		m.mu.Unlock()
		if m.polled = len(topic.Partitions) > 0; m.polled {
			if m.p.pass(stepPoll) != nil {
				return nil
			}
			return kgo.Fetches{{Topics: []kgo.FetchTopic{topic}}}
		}
		<-m.polling
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func (m *modelMember) AllowRebalance() {
	if m.polled {
		m.polled = false
		<-m.polling
	}
}

func (m *modelMember) PauseFetchPartitions(ids map[string][]int32) map[string][]int32 {
	m.sim.note(m.p, stepPoll, pausedByBudget)
	m.setPaused(ids, true)
	return ids
}

func (m *modelMember) ResumeFetchPartitions(ids map[string][]int32) { m.setPaused(ids, false) }

func (m *modelMember) SetOffsets(offsets map[string]map[int32]kgo.EpochOffset) {
	m.sim.failf("process %d rewound to %v, though the model has no barriers", m.p.id, offsets)
}

// neverGrown stands for topics whose keys have never moved. The schedules on the real client have barriers.
type neverGrown struct{}

func (neverGrown) CountPartitions(context.Context, []string) (map[string]barrier.Count, error) {
	return nil, nil
}

func (n neverGrown) NewFinder(string) barrier.Finder { return n }

func (neverGrown) Look(context.Context, int32, bool) (barrier.Limits, bool, error) {
	return barrier.Limits{}, false, nil
}

func (m *modelMember) setPaused(ids map[string][]int32, paused bool) {
	m.change(func() {
		for _, partition := range ids[orders] {
			m.paused[partition] = paused
		}
	})
}

func (m *modelMember) CloseAllowingRebalance() {
	m.leave()
	<-m.left
	m.giveUp(slices.Sorted(maps.Keys(m.positions)), m.c.Revoked)
	if m.p.awake() == nil {
		m.change(func() { m.remove(m) })
	}
}

// Commit, like a broker, asks only whether the member is of the group's generation.
func (m *modelMember) Commit(ctx context.Context, commits map[kafkaconn.TopicPartition]consumer.Commit) error {
	if err := m.p.awake(); err != nil {
		return err
	}
	ofOrders := map[int32]consumer.Commit{}
	for id, commit := range commits {
		if id.Topic == orders {
			ofOrders[id.Partition] = commit
			m.sim.checkCommit(id.Partition, commit.Offset.Offset)
		}
	}
	m.mu.Lock()
	m.sent++
	generation, number := m.generation, m.sent
	m.mu.Unlock()
	return m.p.do(ctx, stepCommit, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		switch {
		case !slices.Contains(m.members, m):
			return kerr.UnknownMemberID
		case generation != m.generation || number < m.landed:
			return kerr.IllegalGeneration
		}
		m.landed = number
		for partition, commit := range ofOrders {
			if m.owners[partition] != m {
				m.sim.failf("process %d committed partition %d, which it had given up", m.p.id, partition)
			}
			m.offsets[partition].Offset = commit.Offset.Offset
			m.offsets[partition].Metadata = new(commit.Metadata)
		}
		return nil
	})
}

// noRequests is a group whose operators ask nothing.
type noRequests struct{}

func (noRequests) Sync(context.Context) error                           { return nil }
func (noRequests) Requests(string) control.Requests                     { return control.Requests{} }
func (noRequests) Reports() map[kafkaconn.TopicPartition]control.Report { return nil }
