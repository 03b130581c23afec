//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	mebibyte = 1 << 20
	// memoryBound is the most resident memory that an instance with the default buffer may have.
	memoryBound = 256 * mebibyte
	// shortSession would have a member that a stall had blocked out of the group well before the end.
	shortSession = "TAILRACE_KAFKA_SESSION_TIMEOUT=10s"
)

// shape is a load: tables of text columns beside their key.
type shape struct {
	tables, partitions, columns, valueBytes int
	// compressible values repeat a letter, and so make a fetch far larger than Kafka's limits suggest.
	compressible bool
}

func TestBounds(t *testing.T) {
	if !*full {
		stall(t, shape{1, 4, 1, 1_000_000, true}, 5*time.Second, 144*mebibyte, "TAILRACE_BUFFER_BYTES=16MiB")
		return
	}
	t.Run("slow table", slowTable) // alone, since it measures time
	t.Run("5 minutes", func(t *testing.T) {
		t.Parallel()
		stall(t, shape{1, 12, 10, 30, false}, 5*time.Minute, memoryBound, shortSession)
	})
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		memoryCases(t)
	})
}

// memoryCases try the shapes of table that take the most memory.
func memoryCases(t *testing.T) {
	for _, c := range []struct {
		name  string
		shape shape
	}{
		{"500 tables", shape{500, 1, 10, 30, false}},
		{"1000 columns", shape{1, 12, 999, 6, false}},
		{"8 MB rows", shape{1, 12, 1, 8_000_000, false}},
		{"8 MB rows that compress", shape{1, 12, 1, 8_000_000, true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			stall(t, c.shape, 30*time.Second, memoryBound, shortSession)
		})
	}
	for _, c := range []struct {
		name            string
		tables, deletes int
		settings        []string
	}{
		{"deletes of 1000 columns", 1, 100_000, nil},
		{"deletes of 1000 columns with history", 1, 20_000, []string{"TAILRACE_HISTORY=beside"}},
		{"deletes of 1000 columns in stream mode", 1, 20_000, []string{"TAILRACE_WRITE_MODE=stream"}},
		{"deletes of 1000 columns in 20 tables", 20, 20_000, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			startBehindDeletes(t, shape{c.tables, 4, 999, 6, false}, c.deletes, c.settings...)
		})
	}
}

// bench is one instance under a load of inserts.
type bench struct {
	*site
	t        *testing.T
	instance *instance
	shape    shape
	layout   *layout
	letters  string
	tables   []string
	// budget is the size of the buffer, and bound the most resident memory that the instance may have.
	budget, bound int64
	// sent counts the rows, and is the last one's key.
	sent int
}

// newBench returns once every table exists.
func newBench(t *testing.T, s shape, bound int64, settings ...string) *bench {
	b := &bench{t: t, shape: s, bound: bound}
	columns := []column{{name: "id", kind: integer}}
	for i := range s.columns {
		columns = append(columns, column{name: fmt.Sprint("c", i), kind: text})
	}
	letters := slices.Repeat([]byte{'a'}, s.valueBytes+mebibyte)
	for i := 0; i < len(letters) && !s.compressible; i++ {
		letters[i] += byte(rand.IntN(26))
	}
	for i := range s.tables {
		b.tables = append(b.tables, fmt.Sprint("t", i))
	}
	b.site, b.layout, b.letters = newSite(t, int32(s.partitions), s.valueBytes, b.tables...), newLayout(columns...), string(letters)

	b.start(settings)
	for i := range b.tables {
		b.insert(i)
	}
	b.settle()
	now, err := b.instance.status(t.Context())
	must(t, err)
	b.budget = now.BufferLimit
	return b
}

func (b *bench) start(settings []string) {
	var err error
	b.instance, err = b.startInstance(append(settings, "TAILRACE_RETRY_BUDGET=1h")...)
	must(b.t, err)
	b.t.Cleanup(b.instance.kill)
}

// insert returns the size of the record.
func (b *bench) insert(table int) int64 {
	b.sent++
	c := change{op: 'c', layout: b.layout, values: []string{strconv.Itoa(b.sent)}, lsn: int64(b.sent), committed: time.Now()}
	for range b.shape.columns {
		c.values = append(c.values, b.letters[rand.IntN(mebibyte):][:b.shape.valueBytes])
	}
	record := c.records(b.topics[table])[0]
	size := len(record.Value)
	b.produce(record)
	return int64(size)
}

func (b *bench) produce(record *kgo.Record) {
	b.producer.Produce(b.t.Context(), record, func(_ *kgo.Record, err error) {
		if err != nil && b.t.Context().Err() == nil {
			b.t.Error(err)
		}
	})
}

// flood sends the first tables twice what the instance may hold in memory, spread over the time.
func (b *bench) flood(tables int, over time.Duration) {
	backlog := 2 * b.bound
	for started, sent := time.Now(), int64(0); sent < backlog; {
		sent += b.insert(b.sent % tables)
		if ahead := time.Until(started.Add(time.Duration(float64(over) * float64(sent) / float64(backlog)))); ahead > 10*time.Millisecond {
			time.Sleep(ahead)
		}
	}
	must(b.t, b.producer.Flush(b.t.Context()))
	must(b.t, b.instance.Await(b.t.Context(), "the buffer to fill", func(ctx context.Context) error {
		now, err := b.instance.status(ctx)
		if err == nil && now.BufferBytes < b.budget/2 {
			return fmt.Errorf("it holds %d bytes of %d", now.BufferBytes, b.budget)
		}
		return err
	}))
}

// settle waits until the tables have every row.
func (b *bench) settle() {
	must(b.t, b.producer.Flush(b.t.Context()))
	must(b.t, b.catchUp(b.t.Context()))
	var rows int
	query := "SELECT count(*) FROM (SELECT FROM " + b.name + "." + strings.Join(b.tables, " UNION ALL SELECT FROM "+b.name+".") + ") every"
	must(b.t, postgres.Pool.QueryRow(b.t.Context(), query).Scan(&rows))
	if rows != b.sent {
		b.t.Fatalf("the tables have %d rows, want %d", rows, b.sent)
	}
}

func (b *bench) checkMemory(when string) {
	peak, err := b.instance.PeakResidentBytes()
	must(b.t, err)
	b.t.Logf("peak resident memory %s: %d MiB, with a buffer of %d MiB", when, peak/mebibyte, b.budget/mebibyte)
	if peak > b.bound {
		b.t.Errorf("that is over %d MiB", b.bound/mebibyte)
	}
}

// member returns the id of the group's one member. One that was expelled would come back with another.
func (b *bench) member() string {
	groups, err := kafka.Admin.DescribeGroups(b.t.Context(), b.name)
	must(b.t, errors.Join(err, groups.Error()))
	if members := groups[b.name].Members; len(members) != 1 {
		b.t.Fatalf("the group has %d members", len(members))
	}
	return groups[b.name].Members[0].MemberID
}

// stall locks every table while the load goes on, and then lets the instance catch up.
func stall(t *testing.T, s shape, length time.Duration, bound int64, settings ...string) {
	b := newBench(t, s, bound, settings...)
	member := b.member()
	lock, err := postgres.Pool.Begin(t.Context())
	must(t, err)
	defer func() { _ = lock.Rollback(context.Background()) }() // for a test that fails
	_, err = lock.Exec(t.Context(), "LOCK TABLE "+b.name+"."+strings.Join(b.tables, ", "+b.name+"."))
	must(t, err)
	started := time.Now()
	b.flood(s.tables, length)
	b.checkMemory(fmt.Sprintf("in a stall of %s, under %d rows", time.Since(started).Round(time.Second), b.sent))

	must(t, lock.Rollback(t.Context()))
	started = time.Now()
	b.settle()
	b.checkMemory(fmt.Sprintf("after catching up in %s", time.Since(started).Round(time.Second)))
	if b.member() != member {
		t.Error("the instance was out of its group meanwhile")
	}
}

// startBehindDeletes starts an instance that has deletes waiting, whose records do not show how wide the tables are.
func startBehindDeletes(t *testing.T, s shape, deletes int, settings ...string) {
	settings = append(settings, shortSession) // the second instance waits for the first one's session to end
	b := newBench(t, s, memoryBound, settings...)
	b.instance.kill()
	keyOnly := newLayout(b.layout.columns[0])
	for i := range deletes {
		key := b.sent + 1 + i
		c := change{op: 'd', layout: keyOnly, values: []string{strconv.Itoa(key)}, lsn: int64(key), committed: time.Now()}
		b.produce(c.records(b.topics[i%s.tables])[0])
	}
	must(t, b.producer.Flush(t.Context()))
	started := time.Now()
	b.start(settings)
	must(t, b.catchUp(t.Context()))
	b.checkMemory(fmt.Sprintf("after %d deletes in %s", deletes, time.Since(started).Round(time.Second)))
}

// slowTable has one table take seconds for each write, and gives it a backlog that fills the buffer.
func slowTable(t *testing.T) {
	b := newBench(t, shape{5, 4, 10, 30, false}, memoryBound)
	before := b.lagOfOthers()
	_, err := postgres.Pool.Exec(t.Context(), fmt.Sprintf(`
		CREATE FUNCTION %[1]s.dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(10); RETURN NULL; END';
		CREATE TRIGGER dawdle AFTER INSERT ON %[1]s.t0 EXECUTE FUNCTION %[1]s.dawdle()`, b.name))
	must(t, err)
	b.flood(1, 0)
	// One round of measuring can be over before the slow table's first write is.
	var during []time.Duration
	var written int
	for deadline := time.Now().Add(time.Minute); written < 2 && time.Now().Before(deadline); {
		during = append(during, b.lagOfOthers()...)
		must(t, postgres.Pool.QueryRow(t.Context(), "SELECT count(*) FROM "+b.name+".t0").Scan(&written))
	}
	slices.Sort(during)
	t.Logf("lag of the other tables: median %s and at most %s before; median %s and at most %s while the slow one wrote %d of %d rows",
		before[len(before)/2], slices.Max(before), during[len(during)/2], slices.Max(during), written, b.sent)
	if written < 2 || written > b.sent*9/10 {
		t.Error("the slow table must have been both writing and behind")
	}
	// The most is well under one of the slow table's writes.
	if during[len(during)/2] > before[len(before)/2]+500*time.Millisecond || slices.Max(during) > slices.Max(before)+3*time.Second {
		t.Error("the slow table held the others up")
	}
	b.checkMemory("beside a slow table")
}

// lagOfOthers returns, in order, how long it took some times for a row to reach each table but the first.
func (b *bench) lagOfOthers() (lags []time.Duration) {
	for range 15 {
		started, key := time.Now(), b.sent
		for table := 1; table < len(b.tables); table++ {
			b.insert(table)
		}
		for _, table := range b.tables[1:] {
			key++
			must(b.t, await(b.t.Context(), patience, "a row in "+table, func(ctx context.Context) error {
				return postgres.Pool.QueryRow(ctx, "SELECT id FROM "+b.name+"."+table+" WHERE id = $1", key).Scan(new(int))
			}))
		}
		lags = append(lags, time.Since(started).Round(10*time.Millisecond))
	}
	slices.Sort(lags)
	return lags
}
