// Package preflight answers one question before anything is written: can this group safely resume writing to
// these tables? It refuses a start that would leave a table partial or shared, even for a topic that has
// nothing new. docs/gaps.md has the rules for events that were lost unread.
package preflight

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
)

// Requests tells what operators had asked of each table at the last Sync. control.Store implements it.
type Requests interface {
	Sync(ctx context.Context) error
	Requests(table string) control.Requests
}

// NoRequests is for a check that does not read the state topic.
type NoRequests struct{}

func (NoRequests) Sync(context.Context) error { return nil }

func (NoRequests) Requests(string) control.Requests { return control.Requests{} }

// Gate decides whether the group may go on, at the start and whenever it is given partitions. It is safe
// for concurrent use.
type Gate struct {
	env      *tablewriter.Environment
	admin    *kgo.Client
	kafka    kafkaconn.Retrier
	requests Requests

	mu sync.Mutex
	// admitted has the latest admission of each topic.
	admitted map[string]admission
}

// NewGate returns a Gate that has admitted no topic yet.
func NewGate(env *tablewriter.Environment, admin *kgo.Client, kafka kafkaconn.Retrier, requests Requests) *Gate {
	return &Gate{env: env, admin: admin, kafka: kafka, requests: requests, admitted: map[string]admission{}}
}

// verdict is a topic with its gaps, and the writer of its table.
type verdict struct {
	*topic
	gaps   []gap
	writer *tablewriter.Writer
}

// Check returns an error unless each table is the one that the group's offsets were committed for, and
// no topic has a gap that is not accepted. It changes nothing.
func (g *Gate) Check(ctx context.Context, s Survey) error {
	_, err := g.judge(ctx, s, s.Topics)
	return err
}

// CheckOffsets is the part of Check that needs no destination. Its error has no value for
// TAILRACE_ACCEPT_GAPS, since that depends on the table.
func (g *Gate) CheckOffsets(s Survey) error {
	var verdicts []*verdict
	for _, name := range s.Topics {
		t, err := g.topic(s, name)
		if err != nil {
			return err
		}
		if gaps := t.gapsInOffsets(); len(gaps) > 0 {
			return fmt.Errorf("%w: %s; check again for the remedies once the table can be read", ErrGap, t.describe(gaps[0]))
		}
		verdicts = append(verdicts, &verdict{topic: t})
	}
	return g.conclude(s, verdicts)
}

// admit is Check for a member that is about to consume. It stores the topics' ids and starts with their
// tables, and with them the gaps that are accepted.
func (g *Gate) admit(ctx context.Context, s Survey, topics []string) (map[string]admission, error) {
	verdicts, err := g.judge(ctx, s, topics)
	if err != nil {
		return nil, err
	}
	admissions := map[string]admission{}
	for _, v := range verdicts {
		start := v.startAfter(v.gaps, time.Now())
		if err := v.writer.StoreTopicStart(ctx, v.name, start); err != nil {
			return nil, err
		}
		// A table that gets no event has its view too.
		if err := v.writer.RefreshVersions(ctx); err != nil {
			return nil, err
		}
		admissions[v.name] = g.remember(v, start)
	}
	return admissions, nil
}

func (g *Gate) judge(ctx context.Context, s Survey, topics []string) ([]*verdict, error) {
	var verdicts []*verdict
	for _, table := range naming.GroupByTable(*g.env.Config, topics) {
		ofTable, err := g.judgeTable(ctx, s, table)
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, ofTable...)
	}
	return verdicts, g.conclude(s, verdicts)
}

func (g *Gate) judgeTable(ctx context.Context, s Survey, table naming.TableTopics) ([]*verdict, error) {
	if err := g.env.CheckWriteMode(table.Options); err != nil {
		return nil, err
	}
	writer := g.env.NewWriter(table.Options, tablewriter.BadEventPolicy{})
	var verdicts []*verdict
	// The writer checks the table against an empty batch at each partition's checkpoint.
	var batches []*events.Batch
	for _, name := range table.Topics {
		t, err := g.topic(s, name)
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, &verdict{topic: t, writer: writer})
		for _, p := range t.partitions {
			batches = append(batches, &events.Batch{TopicPartition: kafkaconn.TopicPartition{Topic: name, Partition: p.number}, Before: p.checkpoint})
		}
	}
	if err := writer.Describe(ctx, batches); err != nil {
		return nil, err
	}
	for _, v := range verdicts {
		v.table = writer.ExistingTable()
		v.lacksTable = writer.LacksTable()
		v.compacted = s.cleanups[v.name].compacted
		if err := g.findGaps(ctx, v, s.cleanups[v.name]); err != nil {
			return nil, err
		}
	}
	return verdicts, nil
}

// topic returns what the survey has of one topic, without what a rebuild has made void.
func (g *Gate) topic(s Survey, name string) (*topic, error) {
	t, err := s.topic(name)
	if err != nil {
		return nil, err
	}
	t.noteRebuild(g.requests.Requests(g.env.Config.TableFor(name).Name))
	return t, nil
}

func (g *Gate) findGaps(ctx context.Context, v *verdict, c cleanup) (err error) {
	if v.needsRows() {
		if err := g.readRows(ctx, v); err != nil {
			return err
		}
	}
	v.gaps = v.gapsInOffsets()
	if len(v.gaps) == 0 && c.compacted {
		v.gaps, err = g.compactionGaps(ctx, v.topic, c.deleteRetention)
	}
	return err
}

// readRows reads the table's highest offsets. Other members may have written past the surveyed ends
// meanwhile, so it asks for those again before it takes that for a gap.
func (g *Gate) readRows(ctx context.Context, v *verdict) (err error) {
	v.rows, err = v.writer.HighestOffsets(ctx)
	if err != nil {
		return err
	}
	if _, found := v.rowsBeyondEnd(); !found {
		return nil
	}
	later, err := g.survey(ctx, []string{v.name}, nil)
	if err != nil {
		return err
	}
	t, err := g.topic(later, v.name)
	if err != nil {
		return err
	}
	v.partitions = t.partitions
	return nil
}

// conclude returns the error for the gaps that are not accepted, and otherwise logs the warnings.
func (g *Gate) conclude(s Survey, verdicts []*verdict) error {
	if err := refusal(verdicts, g.env.Config.AcceptGaps); err != nil {
		return err
	}
	for _, v := range verdicts {
		log := g.env.Log.With(zap.String("topic", v.name))
		v.warnOfOffsets(log)
		g.warnOfCleanup(log, v.name, s.cleanups[v.name])
	}
	return nil
}

func (v *verdict) warnOfOffsets(log *zap.Logger) {
	for _, g := range v.gaps {
		log.Warn("going on past a gap that TAILRACE_ACCEPT_GAPS accepts; the table may lack changes and keep deleted rows",
			zap.String("gap", v.describe(g)))
	}
	warn := func(message string, applies func(partition) bool) {
		var numbers []int32
		for _, p := range v.partitions {
			if applies(p) {
				numbers = append(numbers, p.number)
			}
		}
		if len(numbers) > 0 {
			log.Warn(message, zap.Int32s("partitions", numbers))
		}
	}
	warn("the start of the topic was deleted before this group read it; the mirror is partial until you take a Debezium snapshot",
		func(p partition) bool {
			return !v.feedsTable() && (v.commitKind(p) == noCommit || p.predatesRebuild) && p.start > 0
		})
	warn("another program set the group's offsets; the mirror is partial unless it already holds the events before them",
		func(p partition) bool { return v.commitKind(p) == foreignCommit && p.commit.Offset > 0 })
	warn("the record after the table's last delete is gone, and is taken to be its tombstone; "+
		"if the connector has tombstones.on.delete=false, one event is lost, and the mirror needs a rebuild", v.presumesTombstone)
}

func (g *Gate) warnOfCleanup(log *zap.Logger, topic string, c cleanup) {
	if c.unknown != nil {
		log.Warn("the topic's configuration cannot be read, so deletes that compaction removes would go unnoticed; "+
			"grant DescribeConfigs on the topic", zap.Error(c.unknown))
	}
	if c.compacted && !g.env.Config.TableFor(topic).Append {
		log.Warn("the topic is compacted, which can remove the one update that held a large (TOAST) value before it is read; " +
			"with a PostgreSQL source, set REPLICA IDENTITY FULL or use Debezium's ReselectColumnsPostProcessor, or else set cleanup.policy=delete")
	}
}
