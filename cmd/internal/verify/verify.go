package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
)

const (
	defaultSortBytes = 16 << 20
	// maxReads bounds how often a table is read again because it was altered meanwhile.
	maxReads = 4
)

// MaxSample bounds Options.Sample.
const MaxSample = 100_000

// ErrNoTable says that a table which was asked for is not among those that the topics feed.
var ErrNoTable = errors.New("no chosen topic feeds such a table")

// Options adjust Run.
type Options struct {
	// Tables limits the comparison to these and their histories, unless it is empty.
	Tables []string
	// Adopted accepts rows that no event wrote. Table metadata does not say whether a table was adopted with rows.
	Adopted bool
	// Repairer, if set, writes the right rows for what is found. The results are then those of a check after that.
	Repairer *applier.Applier
	// Sample is how many keys of each kind a table's result names.
	Sample   int
	Progress io.Writer
	// sortBytes is how much of a table's entries is sorted in memory.
	sortBytes int
	// repairsAtOnce is how many keys of a table are repaired between two checks.
	repairsAtOnce int
}

type verifier struct {
	Options
	cfg        config.Config
	dest       destinations.Destination
	connection []kgo.Opt
	client     *kgo.Client
	admin      *kadm.Client
	store      *dlq.Store
	progress   progress
	digester   *digester
}

// Run passes report each table's result. A table that cannot be compared has a fault in its result.
func Run(ctx context.Context, cfg config.Config, dest destinations.Destination, options Options, report func(*Table) error) error {
	connection, err := kafkaconn.Options(cfg.Kafka)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(connection...)
	if err != nil {
		return err
	}
	defer client.Close()
	v := &verifier{
		Options: options, cfg: cfg, dest: dest, progress: progress{out: options.Progress}, digester: newDigester(),
		connection: connection, client: client, admin: kadm.NewClient(client),
	}

	targets, err := v.chooseTargets(ctx)
	if err != nil {
		return err
	}
	v.store, err = dlq.OpenStore(cfg, connection...)
	if err != nil {
		return err
	}
	defer v.store.Close()

	for _, target := range targets {
		results, err := v.verifyAndRepair(ctx, target)
		if ctx.Err() != nil {
			return errors.New("interrupted before every table was compared")
		}
		if err != nil {
			results = []*Table{{Name: target.options.Name, Findings: []Finding{}, Faults: []string{"not compared: " + err.Error()}}}
		}
		for _, result := range results {
			result.finish(v.Adopted)
			if err := report(result); err != nil {
				return err
			}
		}
	}
	return nil
}

// comparison is what one reading of a target has found.
type comparison struct {
	// results and tables have an entry for the target's table, and one for its history if it has one.
	results []*Table
	tables  []*collector
	service *applier.Applier
}

// verify compares a target's tables with its topics. justRepaired has the keys of the repair before it, if any.
//
// It takes the commits, then the rows, then the events. Whatever the service does meanwhile, each
// row then holds all of its key's committed events, and none that is not read here.
func (v *verifier) verify(ctx context.Context, target target, justRepaired map[keyHash]bool) (*comparison, error) {
	if len(target.topics) == 0 {
		return nil, fmt.Errorf("topics %q do not exist, or Tailrace may not describe them", target.missingTopics)
	}
	cfg := v.cfg
	cfg.Kafka.Topics = target.topics
	cfg.Kafka.TopicsRegex = nil
	service := applier.New(cfg, v.dest, zap.NewNop())
	resumeErr := service.CheckResume(ctx, v.client, true)

	commits, err := v.fetchCommits(ctx)
	if err != nil {
		return nil, err
	}
	letters := &deadLetters{store: v.store, topics: target.topics}
	if err := letters.refresh(ctx); err != nil {
		return nil, err
	}

	translator := service.NewTranslator(target.options)
	tables, err := v.readRowsWithRetries(ctx, translator, target.options)
	if err != nil {
		return nil, err
	}
	defer closeAll(tables)

	partitions, err := v.listPartitions(ctx, target.topics, commits)
	if err != nil {
		return nil, err
	}
	isUnread := func(topic string) bool { return !slices.Contains(target.topics, topic) }
	for _, c := range tables {
		c.partitions = partitions
		c.deadLetters = letters
		c.hasUnreadTopic = slices.ContainsFunc(c.table.Topics, isUnread)
		if v.Repairer == nil {
			continue
		}
		settings, err := newSettingsCheck(c.table, tables[0].table, target.options, v.cfg.Tables)
		if err != nil {
			return nil, err
		}
		c.repairs = newRepairPlan(v.Options, settings, justRepaired, resumeErr)
	}
	if len(tables) > 1 {
		tables[1].linkToMirror(tables[0])
	}
	if err := v.readEvents(ctx, translator, partitions, tables); err != nil {
		return nil, err
	}
	// A dead letter is written after the rows of its batch, so the first listing may have missed some.
	if err := letters.refresh(ctx); err != nil {
		return nil, err
	}

	results := make([]*Table, len(tables))
	for i, c := range tables {
		results[i], err = c.result(ctx, v.Sample, &v.progress)
		if err != nil {
			return nil, err
		}
		if c.repairs != nil {
			c.repairs.finish()
		}
	}
	if resumeErr != nil {
		results[0].addFault("run would stop: %v", resumeErr)
	}
	return &comparison{results: results, tables: tables, service: service}, nil
}

func closeAll(tables []*collector) {
	for _, c := range tables {
		c.close()
	}
}

func (v *verifier) readRowsWithRetries(ctx context.Context, translator *applier.Translator, options config.Table) ([]*collector, error) {
	for reads := 1; ; reads++ {
		tables, err := v.readRows(ctx, translator, options)
		if err == nil {
			return tables, nil
		}
		closeAll(tables)
		worthRetrying := errors.Is(err, destinations.ErrTableChanged) || errors.Is(err, destinations.ErrTransient)
		if !worthRetrying || reads == maxReads {
			return nil, err
		}
	}
}

// readRows returns a collector with the rows of each table. The caller closes them, even after an error.
func (v *verifier) readRows(ctx context.Context, translator *applier.Translator, options config.Table) ([]*collector, error) {
	before, err := translator.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var tables []*collector
	for _, table := range before {
		c, err := newCollector(table, options, v.dest.Rules(), v.digester, cmp.Or(v.sortBytes, defaultSortBytes))
		if err != nil {
			return tables, err
		}
		tables = append(tables, c)
		v.progress.begin(table.Name, "reading rows", 0)
		err = v.dest.Read(ctx, table, destinations.Selection{}, func(row destinations.StoredRow) error {
			v.progress.advance(1)
			return c.addRow(row)
		})
		if err != nil {
			return tables, fmt.Errorf("read table %q: %w", table.Name, err)
		}
	}

	after, err := translator.Tables(ctx)
	for i, table := range after {
		altered := table.ID != before[i].ID || !slices.Equal(table.Columns, before[i].Columns)
		if altered {
			return tables, fmt.Errorf("%w while it was read, %d times: verify again when its columns have settled", destinations.ErrTableChanged, maxReads)
		}
		tables[i].table = table
	}
	return tables, err
}

func (v *verifier) readEvents(ctx context.Context, translator *applier.Translator, partitions partitions, tables []*collector) error {
	var total int64
	for _, p := range partitions {
		total += p.end - p.start
	}
	v.progress.begin(tables[0].table.Name, "reading events", total)

	return v.readPartitions(ctx, partitions, func(partitionIndex int, records []*kgo.Record) error {
		v.progress.advance(int64(len(records)))
		clear(tables[0].keyChanges.inBatch)
		err := translator.Translate(ctx, records, func(event applier.Translation) {
			tables[event.Table].addEvent(partitionIndex, event)
		})
		for _, c := range tables {
			err = cmp.Or(err, c.diskErr)
		}
		return err
	})
}
