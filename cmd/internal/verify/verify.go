// Package verify compares a destination with what the topics imply, and changes neither.
// docs/verify.md has what it finds and what it cannot.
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
	"tailrace/schemaevo"
)

const (
	defaultSortBytes = 16 << 20
	// maxReads bounds how often a table is read again because it was altered meanwhile.
	maxReads = 4
)

// ErrNoTable says that a table which was asked for is not among those that the topics feed.
var ErrNoTable = errors.New("no chosen topic feeds such a table")

// Options adjust Run.
type Options struct {
	// Tables limits the comparison to these and their histories, unless it is empty.
	Tables []string
	// Adopted accepts rows that no event wrote. A table does not record whether it was adopted with them.
	Adopted bool
	// Sample is how many keys of each kind a table's result names.
	Sample   int
	Progress io.Writer
	// sortBytes is how much of a table's digests is sorted in memory.
	sortBytes int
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
}

// Run passes report each table's result. A table that cannot be compared has a fault in its result.
func Run(ctx context.Context, cfg config.Config, dest destinations.Destination, options Options, report func(*Table) error) (err error) {
	v := &verifier{Options: options, cfg: cfg, dest: dest, progress: progress{out: options.Progress}}
	if v.connection, err = kafkaconn.Options(cfg.Kafka); err != nil {
		return err
	}
	if v.client, err = kgo.NewClient(v.connection...); err != nil {
		return err
	}
	defer v.client.Close()
	v.admin = kadm.NewClient(v.client)
	feeds, err := v.feeds(ctx)
	if err != nil {
		return err
	}
	if v.store, err = dlq.OpenStore(cfg, v.connection...); err != nil {
		return err
	}
	defer v.store.Close()
	for _, f := range feeds {
		results, err := v.verify(ctx, f)
		if ctx.Err() != nil {
			return errors.New("interrupted before every table was compared")
		} else if err != nil {
			results = []*Table{{Name: f.options.Name, Findings: []Finding{}, Faults: []string{"not compared: " + err.Error()}}}
		}
		for _, result := range results {
			result.seal(v.Adopted)
			if err := report(result); err != nil {
				return err
			}
		}
	}
	return nil
}

// feed is a table's topics, and those of them that are listed but do not exist.
type feed struct {
	options        config.Table
	topics, absent []string
}

func (v *verifier) feeds(ctx context.Context) (feeds []*feed, err error) {
	existing, err := ask(ctx, "reach Kafka (`tailrace check` says more)", func(ctx context.Context) (kadm.TopicDetails, error) {
		if err := kafkaconn.Reach(ctx, v.cfg.Kafka); err != nil {
			return nil, err
		}
		return v.admin.ListTopics(ctx)
	})
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(existing.Names(), v.cfg.Subscribes) {
		return nil, errors.New("none of the chosen topics exists: check TAILRACE_KAFKA_TOPICS, or TAILRACE_KAFKA_TOPICS_REGEX, which must match a whole name")
	}
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(append(existing.Names(), v.cfg.Kafka.Topics...)))) {
		if !v.cfg.Subscribes(topic) {
			continue
		}
		options := v.cfg.TableFor(topic)
		at := slices.IndexFunc(feeds, func(f *feed) bool {
			return schemaevo.NormalizeName(f.options.Name) == schemaevo.NormalizeName(options.Name)
		})
		if at < 0 {
			at, feeds = len(feeds), append(feeds, &feed{options: options})
		}
		if existing.Has(topic) {
			feeds[at].topics = append(feeds[at].topics, topic)
		} else {
			feeds[at].absent = append(feeds[at].absent, topic)
		}
	}
	for _, name := range v.Tables {
		if !slices.ContainsFunc(feeds, func(f *feed) bool { return f.fills(name) }) {
			return nil, fmt.Errorf("%w: %q; give its name in the destination", ErrNoTable, name)
		}
	}
	return slices.DeleteFunc(feeds, func(f *feed) bool { return len(v.Tables) > 0 && !slices.ContainsFunc(v.Tables, f.fills) }), nil
}

func (f *feed) fills(table string) bool {
	own, table := schemaevo.NormalizeName(f.options.Name), schemaevo.NormalizeName(table)
	return table == own || f.options.History != config.HistoryOff && table == own+destinations.HistorySuffix
}

// verify takes the commits, then the rows, then the log to its end. Whatever the service does meanwhile,
// each row was thus written by all of its key's committed events, and by none that is not read.
func (v *verifier) verify(ctx context.Context, f *feed) ([]*Table, error) {
	if len(f.topics) == 0 {
		return nil, fmt.Errorf("topics %q do not exist, or Tailrace may not describe them", f.absent)
	}
	cfg := v.cfg
	cfg.Kafka.Topics, cfg.Kafka.TopicsRegex = f.topics, nil
	a := applier.New(cfg, v.dest, zap.NewNop())
	refusal := a.CheckResume(ctx, v.client, true)
	commits, err := v.commits(ctx)
	if err != nil {
		return nil, err
	}
	known := &letters{store: v.store, topics: f.topics}
	if err := known.refresh(ctx); err != nil {
		return nil, err
	}
	translator := a.NewTranslator(f.options)
	var ledgers []*ledger
	defer func() { closeAll(ledgers) }()
	var earlier []schemaevo.Table
	for reads := 1; ; reads++ {
		closeAll(ledgers)
		ledgers, earlier, err = v.readTables(ctx, translator, f.options)
		if reads == maxReads || !errors.Is(err, destinations.ErrTableChanged) && !errors.Is(err, destinations.ErrTransient) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	log, err := v.streams(ctx, f.topics, commits)
	if err != nil {
		return nil, err
	}
	for _, l := range ledgers {
		l.streams, l.letters = log, known
		l.foreign = slices.ContainsFunc(l.table.Topics, func(topic string) bool { return !slices.Contains(f.topics, topic) })
	}
	if err := v.readEvents(ctx, translator, ledgers); err != nil {
		return nil, err
	}
	// Only now, because a letter follows the write of its batch.
	if err := known.refresh(ctx); err != nil {
		return nil, err
	}
	results := make([]*Table, len(ledgers))
	for i, l := range ledgers {
		l.settleFloors(earlier[i].Floor)
		if results[i], err = v.conclude(ctx, l); err != nil {
			return nil, err
		}
	}
	if refusal != nil {
		results[0].Faults = append(results[0].Faults, "run would stop: "+refusal.Error())
	}
	return results, nil
}

func closeAll(ledgers []*ledger) {
	for _, l := range ledgers {
		l.close()
	}
}

// readTables also returns the tables as they were before. Each ledger has its table as it is afterwards.
func (v *verifier) readTables(ctx context.Context, translator *applier.Translator, options config.Table) (ledgers []*ledger, earlier []schemaevo.Table, err error) {
	if earlier, err = translator.Tables(ctx); err != nil {
		return nil, nil, err
	}
	for _, table := range earlier {
		l, err := newLedger(table, options, v.dest.Rules(), cmp.Or(v.sortBytes, defaultSortBytes))
		if err != nil {
			return ledgers, nil, err
		}
		ledgers = append(ledgers, l)
		v.progress.begin(table.Name, "reading rows", 0)
		err = v.dest.Read(ctx, table, destinations.Selection{}, func(row destinations.StoredRow) error {
			v.progress.advance(1)
			return l.addRow(row)
		})
		if err != nil {
			return ledgers, nil, fmt.Errorf("read table %q: %w", table.Name, err)
		}
	}
	tables, err := translator.Tables(ctx)
	for i, table := range tables {
		if table.ID != earlier[i].ID || !slices.Equal(table.Columns, earlier[i].Columns) {
			return ledgers, nil, fmt.Errorf("%w while it was read, %d times: verify again when its columns have settled", destinations.ErrTableChanged, maxReads)
		}
		ledgers[i].table = table
	}
	return ledgers, earlier, err
}

func (v *verifier) readEvents(ctx context.Context, translator *applier.Translator, ledgers []*ledger) error {
	log, total := ledgers[0].streams, int64(0)
	for _, s := range log {
		total += s.end - s.start
	}
	v.progress.begin(ledgers[0].table.Name, "reading events", total)
	return v.readLog(ctx, log, func(stream int, records []*kgo.Record) error {
		v.progress.advance(int64(len(records)))
		err := translator.Translate(ctx, records, func(t applier.Translation) { ledgers[t.Table].addEvent(stream, t) })
		return cmp.Or(err, ledgers[0].err, ledgers[len(ledgers)-1].err)
	})
}

func (v *verifier) conclude(ctx context.Context, l *ledger) (*Table, error) {
	total := (l.sorter.size + int64(len(l.sorter.pending))) / int64(l.sorter.width)
	if len(l.moves.sources) > 0 {
		total *= 2
	}
	v.progress.begin(l.table.Name, "comparing", total)
	result, err := l.conclude(ctx, v.Sample, func() { v.progress.advance(1) })
	if err != nil {
		return nil, err
	}
	var unseen int
	if result.DeadLetters, unseen = l.letters.tally(l.streams); unseen > 0 && !l.table.Log {
		result.Faults = append(result.Faults, fmt.Sprintf("%d dead letter(s) say that a row lacks values, and their events have left the log: "+
			"take a snapshot, then discard them", unseen))
	}
	if result.Notes = append(result.Notes, l.streams.notes()...); l.foreign {
		result.Notes = append(result.Notes, fmt.Sprintf("not all of the table's topics %q could be read, so rows without events cannot be verified", l.table.Topics))
	}
	return result, nil
}
