package applier

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/barrier"
	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/control"
	"tailrace/applier/internal/preflight"
	"tailrace/applier/internal/replay"
	"tailrace/applier/internal/tablewriter"
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
)

// RunOptions adjust Run.
type RunOptions struct {
	// UntilCaughtUp ends Run once the group has committed the end offsets seen at its start,
	// and the tables in stream mode are merged. If a table is paused or has failed, Run then returns an error.
	// It waits up to two of TAILRACE_WATERMARK_MARGIN more, if that moves the watermark on.
	// It does not wait for records behind a Kafka transaction that stays open, but logs a warning.
	UntilCaughtUp bool
}

var errInterrupted = errors.New("stopped before the group had caught up")

// Run consumes as a member of the group until ctx ends or something fails permanently. When ctx ends
// it writes and commits what it holds, leaves the group and returns nil, unless it was to catch up
// and has not.
func (a *Applier) Run(ctx context.Context, options RunOptions) error {
	clients, err := a.openKafka()
	if err != nil {
		return err
	}
	defer clients.close()

	caughtUp, err := a.run(ctx, clients, options)
	if err == nil && options.UntilCaughtUp && !caughtUp {
		return errInterrupted
	}
	return err
}

func (a *Applier) run(ctx context.Context, clients *kafkaClients, options RunOptions) (caughtUp bool, err error) {
	survey, deferred, err := a.prepare(ctx, clients, options)
	if err == nil && options.UntilCaughtUp {
		err = a.awaitTransactions(ctx, clients, &survey)
	}
	if ctx.Err() != nil {
		return false, nil
	}
	if err != nil {
		return false, err
	}

	parts := memberParts{admin: clients.admin, deadLetter: clients.deadLetters.Write, store: clients.store, connect: consumer.Connect(clients.connection)}
	parts.topics = a.barriers(clients)
	parts.gate = clients.gate
	parts.requests = clients.requests
	if options.UntilCaughtUp {
		parts.catchUp = consumer.CatchUp{Ends: clients.gate.CatchUpTo(survey), Tables: naming.GroupByTable(*a.env.Config, survey.Topics), Deferred: deferred}
		parts.catchUp.Merge = a.mergeTables
	}
	snapshotEnds := a.newSnapshotWatcher(clients)
	member, replayer, err := a.join(ctx, parts)
	if err != nil {
		return false, err
	}
	a.env.Log.Info("consuming", zap.String("group", a.env.Config.Kafka.Group), zap.Stringer("destination", a.env.Destination))

	heartbeats := consumer.NewHeartbeatWatcher(member)
	deadLetters := deadLetterWatcher{store: clients.store, log: a.env.Log}
	tables := tableWatcher{cfg: a.env.Config, log: a.env.Log, admin: kadm.NewClient(clients.admin), store: clients.requests, member: member}
	a.env.Monitor.Present(func(s *metrics.Status) {
		deadLetters.fillStatus(s)
		member.FillStatus(s)
		heartbeats.FillStatus(s)
		tables.fillStatus(s)
	})
	a.running.Store(&running{clients: clients, tables: tables})
	defer a.running.Store(nil)

	progress := &progressReader{cfg: a.env.Config, clients: clients, member: member, topics: a.barriers(clients)}
	publisher := a.newPublisher(progress.read, member.Leads)

	watchGroup := func(ctx context.Context) (err error) {
		caughtUp, err = member.WatchGroup(ctx)
		return err
	}
	err = member.Consume(ctx, watchGroup, replayer.Serve, member.WatchEnds, member.WatchOverview, member.WatchWatermark, heartbeats.Watch, deadLetters.watch, tables.watch, snapshotEnds.watch, publisher.Watch, a.logProgress)
	if caughtUp {
		publisher.Finish(ctx)
		err = errors.Join(leftBehindError(parts.catchUp.Tables, member.LeftBehind()), err)
	}
	a.logStats("stopped", a.Stats())
	if caughtUp {
		a.warnOfHeldBackRecords(survey)
	}
	return caughtUp, a.explainGap(ctx, clients.admin, err)
}

// memberParts are a member's ways to Kafka. The simulation puts its models in their place.
type memberParts struct {
	connect    func(*consumer.Consumer) (consumer.Client, error)
	admin      *kgo.Client
	topics     consumer.Topics
	gate       *preflight.Gate
	deadLetter func(context.Context, []dlq.Letter) error
	store      replay.Store
	requests   consumer.Requests
	catchUp    consumer.CatchUp
}

// join makes the group's member and its replayer, which share the tables' writers.
func (a *Applier) join(ctx context.Context, parts memberParts) (*consumer.Consumer, *replay.Replayer, error) {
	cfg := a.env.Config
	writers := a.env.NewPool(tablewriter.BadEventPolicy{Halt: cfg.HaltOnBadEvent, MaxConsecutive: cfg.DLQMaxConsecutive})
	newWriter := func(options config.Table) consumer.TableWriter {
		a.env.Monitor.AddTable(options.Name)
		return writers.Renew(options)
	}
	member, err := consumer.New(ctx, consumer.Options{
		Config:      cfg,
		Log:         a.env.Log,
		Admin:       parts.admin,
		Gate:        parts.gate,
		Kafka:       a.kafkaRetrier(),
		Topics:      parts.topics,
		Requests:    parts.requests,
		NewWriter:   newWriter,
		SharedFault: a.env.SharedFault,
		DeadLetter:  parts.deadLetter,
		OnAssigned:  parts.store.Nudge,
		CatchUp:     parts.catchUp,
	}, parts.connect)
	if err != nil {
		return nil, nil, err
	}
	return member, &replay.Replayer{Env: a.env, Writers: writers, Store: parts.store, Kafka: a.kafkaRetrier(), Owned: member.Owned}, nil
}

func (a *Applier) barriers(clients *kafkaClients) barrier.Kafka {
	return barrier.Kafka{Admin: clients.admin, Connection: clients.connection, FetchCommits: clients.gate.FetchCommits, Retrier: a.kafkaRetrier()}
}

func (a *Applier) kafkaRetrier() kafkaconn.Retrier {
	return kafkaconn.Retrier{
		Retries:  retry.Retrier{Budget: a.env.Config.RetryBudget, Log: a.env.Log},
		Security: a.env.Config.Kafka.Security,
		OnRetry:  a.env.Monitor.CountKafkaRetry,
	}
}

// kafkaClients are those of one Run, apart from the group's member.
type kafkaClients struct {
	connection  []kgo.Opt
	admin       *kgo.Client
	gate        *preflight.Gate
	deadLetters *dlq.Writer
	store       *dlq.Store
	requests    *control.Store
}

func (a *Applier) openKafka() (*kafkaClients, error) {
	cfg := *a.env.Config
	if err := cfg.Kafka.Check(); err != nil {
		return nil, err
	}
	connection, err := a.connect(cfg.Kafka)
	if err != nil {
		return nil, err
	}
	deadLetters, err := dlq.NewWriter(cfg, connection...)
	if err != nil {
		return nil, fmt.Errorf("set up the dead-letter producer: %w", err)
	}
	admin, err := kgo.NewClient(connection...)
	if err != nil {
		deadLetters.Close()
		return nil, fmt.Errorf("set up the Kafka client: %w", err)
	}
	store, err := dlq.OpenStore(cfg, connection...)
	if err != nil {
		admin.Close()
		deadLetters.Close()
		return nil, fmt.Errorf("set up the dead-letter reader: %w", err)
	}
	requests, err := control.Open(cfg, connection, store.Prepare)
	if err != nil {
		store.Close()
		admin.Close()
		deadLetters.Close()
		return nil, fmt.Errorf("set up the reader of the state topic: %w", err)
	}
	gate := preflight.NewGate(a.env, admin, a.kafkaRetrier(), requests)
	return &kafkaClients{connection: connection, admin: admin, gate: gate, deadLetters: deadLetters, store: store, requests: requests}, nil
}

func (k *kafkaClients) close() {
	k.requests.Close()
	k.store.Close()
	k.admin.Close()
	k.deadLetters.Close()
}
