//go:build e2e

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"tailrace/integration/internal/stack"
)

const warmUp, measured = 15 * time.Second, 60 * time.Second

// longestDelay is how long the last change is awaited.
const longestDelay = 150 * time.Second

// targets are the most seconds that some percentiles may have.
type targets map[int]float64

// judge prints the percentiles of the delays.
func (want targets) judge(delays []time.Duration) {
	slices.Sort(delays)
	for _, percentile := range []int{50, 95, 99} {
		what := fmt.Sprintf("p%d, seconds", percentile)
		seconds := delays[len(delays)*percentile/100].Seconds()
		if target, hasTarget := want[percentile]; hasTarget {
			atMost(what, seconds, target)
		} else {
			fmt.Printf("    %-38s %7.2f\n", what, seconds)
		}
	}
}

// stopwatch times numbered changes of some streams from when they were sent to when they were seen.
type stopwatch struct {
	from time.Time

	mu      sync.Mutex
	waiting map[string][]sending
	delays  []time.Duration
}

type sending struct {
	number int64
	at     time.Time
}

func (s *stopwatch) sent(stream string, number int64, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting[stream] = append(s.waiting[stream], sending{number, at})
}

// seen takes the highest number that has arrived in each stream, and reports whether any is still awaited.
func (s *stopwatch) seen(highest map[string]int64) (awaited bool) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for stream, queue := range s.waiting {
		arrived, known := highest[stream]
		for ; known && len(queue) > 0 && queue[0].number <= arrived; queue = queue[1:] {
			if queue[0].at.After(s.from) {
				s.delays = append(s.delays, now.Sub(queue[0].at))
			}
		}
		s.waiting[stream], awaited = queue, awaited || len(queue) > 0
	}
	return awaited
}

// timeStream calls send a hundred times a second, catching up if it falls behind, and look as often as
// it may, until all that was sent has been seen. It prints the percentiles against their targets.
func (b *bench) timeStream(ctx context.Context, want targets, send func(*stopwatch) error, look func() (map[string]int64, error)) error {
	const tick = 10 * time.Millisecond
	warmUp, measured := b.scaled(warmUp), b.scaled(measured)
	started := time.Now()
	watch := &stopwatch{from: started.Add(warmUp), waiting: map[string][]sending{}}
	group, ctx := errgroup.WithContext(ctx)
	sending, allSent := context.WithCancel(ctx)
	group.Go(func() (err error) {
		defer allSent()
		for due := started; err == nil && ctx.Err() == nil && due.Sub(started) < warmUp+measured; due = due.Add(tick) {
			time.Sleep(time.Until(due))
			err = send(watch)
		}
		if late := time.Since(started) - warmUp - measured; err == nil && late > time.Second {
			err = fmt.Errorf("the load ran %s late, so the machine could not keep its rate", late)
		}
		return err
	})
	group.Go(func() error {
		for ; ctx.Err() == nil && time.Since(started) < warmUp+measured+longestDelay; time.Sleep(2 * tick) {
			finished := sending.Err() != nil
			highest, err := look()
			if err != nil || !watch.seen(highest) && finished {
				return err
			}
		}
		return errors.New("not every change arrived")
	})
	if err := group.Wait(); err != nil {
		return err
	}
	want.judge(watch.delays)
	return nil
}

// pipeline is a source table named orders on its way through Debezium into the PostgreSQL schema of an instance.
type pipeline struct {
	instance
	sourceTable string
	lastID      int64
	stop        func()
}

// startPipeline returns once the snapshot has arrived. After an error, its processes end with the servers.
func (b *bench) startPipeline(ctx context.Context, settings ...string) (*pipeline, error) {
	schema := b.name("source")
	_, err := b.postgres.Pool.Exec(ctx, fmt.Sprintf("CREATE SCHEMA %[1]s; CREATE TABLE %[1]s.orders (id bigint PRIMARY KEY, total numeric(12,2) DEFAULT 9.99, "+
		"note text DEFAULT md5(random()::text), placed_at timestamptz DEFAULT now()); INSERT INTO %[1]s.orders (id) VALUES (0)", schema))
	if err != nil {
		return nil, err
	}
	connector := stack.PostgresConnector(b.postgres, b.name("live"), schema, 1)
	delete(connector.Config, "poll.interval.ms")
	connector.Config["heartbeat.interval.ms"] = "10000"
	connector.Config["publication.autocreate.mode"] = "filtered"
	connect, err := b.servers.StartConnect(ctx, b.kafka, connector)
	if err != nil {
		return nil, err
	}
	if err := connect.AwaitStreaming(ctx, b.postgres); err != nil {
		return nil, err
	}
	p := &pipeline{sourceTable: schema + ".orders"}
	p.instance, err = b.newInstance(ctx, "postgres", []string{connector.Name + "." + p.sourceTable}, settings...)
	if err != nil {
		return nil, err
	}
	process, err := b.servers.Start("tailrace", p.command(ctx, "run"))
	if err != nil {
		return nil, err
	}
	p.stop = func() {
		process.Kill()
		connect.Kill()
	}
	return p, b.awaitCommitted(ctx, process, p.group, 1)
}

// insertTen returns a function that commits ten new rows at the source.
func (p *pipeline) insertTen(ctx context.Context, source *pgxpool.Pool) func(*stopwatch) error {
	return func(watch *stopwatch) error {
		p.lastID += 10
		watch.sent("orders", p.lastID, time.Now())
		_, err := source.Exec(ctx, "INSERT INTO "+p.sourceTable+" (id) SELECT generate_series($1::bigint - 9, $1)", p.lastID)
		return err
	}
}

func (b *bench) throughDebezium(ctx context.Context) error {
	fmt.Printf("Source commit to visible row: PostgreSQL, Debezium, Kafka, PostgreSQL; 1,000 changes a second for %s, defaults\n", b.scaled(measured))
	p, err := b.startPipeline(ctx)
	if err != nil {
		return err
	}
	defer p.stop()
	pool := b.postgres.Pool
	look := func() (map[string]int64, error) {
		var highest int64
		err := pool.QueryRow(ctx, "SELECT max(id) FROM "+p.group+".orders").Scan(&highest)
		return map[string]int64{"orders": highest}, err
	}
	return b.timeStream(ctx, targets{50: 1, 95: 2, 99: 5}, p.insertTen(ctx, pool), look)
}

// slowDown returns SQL that makes each transaction that writes to the tables take longer, however many statements it has.
func slowDown(schema string, by time.Duration, tables ...string) string {
	script := fmt.Sprintf(`CREATE FUNCTION %s.sleep_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
IF current_setting('bench.slept', true) IS DISTINCT FROM 'yes' THEN PERFORM set_config('bench.slept', 'yes', true), pg_sleep(%g); END IF; RETURN NULL; END $$`,
		schema, by.Seconds())
	for _, table := range tables {
		script += fmt.Sprintf("; CREATE TRIGGER slow AFTER INSERT ON %[1]s.%[2]s EXECUTE FUNCTION %[1]s.sleep_once()", schema, table)
	}
	return script
}

func (b *bench) slowDestination(ctx context.Context) error {
	const tables = 20
	fmt.Printf("Kafka to committed: %d tables whose writes each take a second, 10,000 events a second for %s, lz4\n", tables, b.scaled(measured))
	topics, err := b.newTopics(ctx, tables, 1)
	if err != nil {
		return err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(b.kafka.Addr), kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerLinger(50*time.Millisecond))
	if err != nil {
		return err
	}
	defer producer.Close()
	w := newWorkload(topics, usualKeys)
	in, err := b.newInstance(ctx, "postgres", topics, fmt.Sprint("TAILRACE_POSTGRES_CONNECTIONS=", tables+2))
	for i := 0; i < 20*tables && err == nil; i++ {
		err = producer.ProduceSync(ctx, w.next()).FirstErr()
	}
	if err == nil {
		_, err = measure(in.command(ctx, "run", "--until-caught-up"), 0)
	}
	var names []string
	for _, topic := range topics {
		names = append(names, tableOf(topic))
	}
	if err == nil {
		_, err = b.postgres.Pool.Exec(ctx, slowDown(in.group, time.Second, names...))
	}
	if err != nil {
		return err
	}
	process, err := b.servers.Start("tailrace", in.command(ctx, "run"))
	if err != nil {
		return err
	}
	defer process.Kill()
	offsets := map[string]int64{}
	ends, err := b.kafka.Admin.ListEndOffsets(ctx, topics...)
	for _, topic := range topics {
		offsets[topic] = ends[topic][0].Offset
	}
	if err == nil {
		err = b.timeStream(ctx, targets{50: 1.6, 95: 5, 99: 15}, func(watch *stopwatch) error {
			for range 100 {
				record := w.next()
				offsets[record.Topic]++
				watch.sent(record.Topic, offsets[record.Topic], time.Now())
				producer.Produce(ctx, record, nil) // one that fails is never seen
			}
			return nil
		}, func() (map[string]int64, error) {
			commits, err := b.kafka.Admin.FetchOffsets(ctx, in.group)
			highest := map[string]int64{}
			for topic, partitions := range commits {
				highest[topic] = partitions[0].At
			}
			return highest, err
		})
	}
	if err != nil {
		return err
	}
	return in.check(ctx, w, "")
}
