//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// remembered is how many messages the connector can go back.
const remembered = 4000

// fate is what must become of a record.
type fate int

const (
	applied fate = iota
	// A hopeless record is dead-lettered, and stays pending.
	hopeless
	// A fixable record is dead-lettered, and a replay takes it once its column has been altered.
	fixable
	// A repeat of a fixable record is dead-lettered only if it is read before that.
	fixableRepeat
)

// message is all that the connector sends for one statement.
type message struct {
	table   *table
	records []record
	fate    fate
}

type record struct {
	*kgo.Record
	// change is nil if the source made none.
	change *change
}

// connector publishes the source's changes, and misbehaves when told to.
type connector struct {
	site *site
	fail context.CancelCauseFunc
	// changes counts the source's statements. records includes tombstones and repeats.
	changes, records atomic.Int64

	// mu guards the source too.
	mu       sync.Mutex
	source   *source
	producer *kgo.Client
	// partitions has as many for each table as the producer knows of.
	partitions map[*table]int
	recent     []message
	// fixableKeys have had a fixable event, in some table.
	fixableKeys map[string]bool

	takenMu sync.Mutex
	// ends has the offsets after those of the records that the broker has taken.
	ends map[*table]map[int32]int64
	// bad has the bad ones among those records, by the ids of their dead letters.
	bad map[string]message
}

func newConnector(s *site, database *source, tables []*table, fail context.CancelCauseFunc) (*connector, error) {
	c := &connector{
		site: s, fail: fail, source: database, partitions: map[*table]int{}, fixableKeys: map[string]bool{},
		ends: map[*table]map[int32]int64{}, bad: map[string]message{},
	}
	for _, t := range tables {
		c.partitions[t] = t.partitions
		c.ends[t] = map[int32]int64{}
	}
	return c, c.connect()
}

// connect makes a producer that knows of the partitions that there are now.
func (c *connector) connect() (err error) {
	c.producer, err = kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(1<<20), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(250*time.Millisecond))
	return err
}

// round gives all changes that do makes one commit time, and waits until the broker has their records. So no record
// reaches Kafka after one with a later time, and the run keeps within the watermark's margin even when the broker crashes.
func (c *connector) round(ctx context.Context, do func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.source.now = time.Now().Truncate(time.Millisecond)
	do()
	return c.producer.Flush(ctx)
}

// publish, sendFirst and send are for use within a round.
func (c *connector) publish(t *table, f fate, changes ...*change) {
	c.changes.Add(1)
	m := message{table: t, fate: f}
	for _, change := range changes {
		for _, v := range t.views {
			v.versions.add(change, f)
		}
		for _, r := range change.records(t.topic) {
			m.records = append(m.records, record{r, change})
		}
	}
	c.sendFirst(m)
}

func (c *connector) sendFirst(m message) {
	c.recent = append(c.recent, m)
	if len(c.recent) > remembered {
		c.recent = c.recent[1:]
	}
	if m.fate == fixable {
		c.fixableKeys[string(m.records[0].Key)] = true
	}
	c.send(m)
}

func (c *connector) send(m message) {
	for _, r := range m.records {
		c.records.Add(1)
		fresh := &kgo.Record{Topic: r.Topic, Partition: c.partitionOf(m.table, r.Key), Key: r.Key, Value: r.Value, Headers: r.Headers}
		c.producer.Produce(context.Background(), fresh, func(sent *kgo.Record, err error) {
			if err != nil {
				c.fail(fmt.Errorf("produce: %w", err))
				return
			}
			c.taken(m, r.change, sent)
		})
	}
}

// keyPartitioner hashes a key as Kafka's own producer does.
var keyPartitioner = kgo.StickyKeyPartitioner(nil).ForTopic("")

func (c *connector) partitionOf(t *table, key []byte) int32 {
	if key == nil {
		return int32(c.source.random.IntN(c.partitions[t]))
	}
	return int32(keyPartitioner.Partition(&kgo.Record{Key: key}, c.partitions[t]))
}

func (c *connector) taken(m message, change *change, sent *kgo.Record) {
	c.takenMu.Lock()
	defer c.takenMu.Unlock()
	c.ends[m.table][sent.Partition] = sent.Offset + 1
	if m.fate != applied {
		c.bad[fmt.Sprintf("%s:%d:%d", sent.Topic, sent.Partition, sent.Offset)] = m
		return
	}
	for _, v := range m.table.views {
		v.versions.delivered(change, sent.Partition, sent.Offset)
	}
}

func (c *connector) endsOf(t *table) map[int32]int64 {
	c.takenMu.Lock()
	defer c.takenMu.Unlock()
	return maps.Clone(c.ends[t])
}

// rewind sends everything again from some earlier point, as a restarted connector does.
func (c *connector) rewind(ctx context.Context) error {
	return c.round(ctx, func() {
		for _, m := range c.recent[c.source.random.IntN(len(c.recent)):] {
			if m.fate == fixable {
				m.fate = fixableRepeat
			}
			c.send(m)
		}
	})
}

// repeatRange sends old messages without those that followed them, so only the ordering rule keeps the
// rows right. It spares keys with a dead letter to replay, which by the rule never beats a later offset.
func (c *connector) repeatRange(ctx context.Context) error {
	hasDeadLetter := func(r record) bool { return c.fixableKeys[string(r.Key)] }
	return c.round(ctx, func() {
		quarter := len(c.recent) / 4
		for _, m := range c.recent[:1+quarter+c.source.random.IntN(1+quarter)] {
			if !isAltered(m.table.design) || !slices.ContainsFunc(m.records, hasDeadLetter) {
				c.send(m)
			}
		}
	})
}

// sendHopeless follows a change with copies of it that are cut short, not text, or without a key.
func (c *connector) sendHopeless(ctx context.Context, t *table) error {
	return c.round(ctx, func() {
		change := t.source.changeRow(t.source.pickKey())
		c.publish(t, applied, change)
		good := change.records(t.topic)[0]
		for _, r := range []*kgo.Record{
			{Topic: t.topic, Key: good.Key, Value: good.Value[:len(good.Value)-1-c.source.random.IntN(100)]},
			{Topic: t.topic, Key: good.Key, Value: []byte("\xff\xfe not an event")},
			{Topic: t.topic, Value: good.Value},
		} {
			c.sendFirst(message{table: t, records: []record{{Record: r}}, fate: hopeless})
		}
	})
}

// sendMisfits makes an integer column text at the source, and puts words in it. Later changes
// overtake some of those, and not others.
func (c *connector) sendMisfits(ctx context.Context, t *table, columnName string) error {
	return c.round(ctx, func() {
		t.source.alter(t.source.indexOf(columnName), func(c *column) { c.kind = text })
		for sent := 0; sent < 60; {
			if misfit := t.source.misfit(columnName); misfit != nil {
				c.publish(t, fixable, misfit)
				sent++
			}
			for range 10 {
				c.publish(t, applied, t.source.next()...)
			}
		}
	})
}

// truncate has changes on both sides of it, which other partitions get.
func (c *connector) truncate(ctx context.Context, t *table) error {
	someChanges := func() {
		for range 50 {
			c.publish(t, applied, t.source.next()...)
		}
	}
	return c.round(ctx, func() {
		someChanges()
		c.publish(t, applied, t.source.truncate())
		someChanges()
	})
}

// addPartition has most keys move. The new partition gets the first record after that, in a millisecond of its own,
// since moves while it is empty, or within one millisecond, are documented exceptions.
func (c *connector) addPartition(ctx context.Context, t *table) error {
	c.mu.Lock()
	added := int32(c.partitions[t])
	c.mu.Unlock()
	if err := c.site.growTopic(ctx, t.topic, int(added)+1); err != nil {
		return err
	}
	var connectErr error
	err := c.round(ctx, func() {
		time.Sleep(2 * time.Millisecond)
		c.producer.Close()
		if connectErr = c.connect(); connectErr != nil {
			return
		}
		c.partitions[t]++
		id := t.source.pickKeyThat(func(id int) bool { return c.partitionOf(t, messageKey(strconv.Itoa(id))) == added })
		c.publish(t, applied, t.source.changeRow(id))
	})
	return errors.Join(connectErr, err)
}

// growTopic returns once the topic has that many partitions, and all have a leader.
func (s *site) growTopic(ctx context.Context, topic string, partitions int) error {
	admin := kadm.NewClient(s.producer) // which caches metadata only briefly
	return await(ctx, patience, "the new partitions of "+topic, func(ctx context.Context) error {
		grown, err := admin.UpdatePartitions(ctx, partitions, topic)
		if err = errors.Join(err, grown.Error()); err != nil && !errors.Is(err, kerr.InvalidPartitions) { // it has them already
			return err
		}
		ends, err := admin.ListEndOffsets(ctx, topic)
		if err == nil && len(ends[topic]) < partitions {
			return fmt.Errorf("it has %d", len(ends[topic]))
		}
		return errors.Join(err, ends.Error())
	})
}
