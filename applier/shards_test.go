package applier

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/dlq"
	"tailrace/internal/conformance"
)

const (
	// otherShard feeds the same table as orders.
	otherShard = "west.public.orders"
	bothShards = "KAFKA_TOPICS=" + orders + "," + otherShard
	sharing    = "SHARED_TABLES=orders"
	byShard    = "SOURCE_COLUMN=shard"
)

// inShard moves records to a topic's first partition.
func inShard(topic string, records ...*kgo.Record) []*kgo.Record { return to(topic, 0, records) }

func truncateAtLSN(lsn int) *kgo.Record {
	return &kgo.Record{Topic: orders, Value: fmt.Appendf(nil, `{"source":{"lsn":%d},"op":"t"}`, lsn)}
}

// shardModel is one database behind its own connector. It knows nothing of the others, or of the ordering rule.
type shardModel struct {
	random *rand.Rand
	topic  string
	lsn    int
	// rows are the live ones. deleted has the keys that have lost a row.
	rows      map[int]shardRow
	deleted   map[int]bool
	truncates int
	// sent has a transaction an entry, and next is the first that is still to be delivered.
	sent    [][]*kgo.Record
	next    int
	offsets [2]int64
}

type shardRow struct {
	n    int
	body string
}

func (s *shardModel) event(op string, id int, body string) *kgo.Record {
	after := fmt.Sprintf(`{"id":%d,"n":%d,"body":%s}`, id, s.lsn, body)
	if body == "" {
		after = "null"
	}
	r := s.tombstone(id)
	r.Value = fmt.Appendf(nil, `{"after":%s,"op":%q,"source":{"connector":"postgresql","db":%q,"table":"orders","lsn":%d}}`, after, op, s.topic[:1], s.lsn)
	return r
}

func (s *shardModel) tombstone(id int) *kgo.Record {
	r := tombstone(id)
	r.Topic = s.topic
	r.Partition = int32(id % 2)
	return r
}

func (s *shardModel) remove(id int) {
	delete(s.rows, id)
	s.deleted[id] = true
}

func (s *shardModel) transaction() []*kgo.Record {
	s.lsn += 10
	id := s.random.IntN(10)
	otherID := (id + 2) % 10
	row, exists := s.rows[id]
	_, otherExists := s.rows[otherID]
	fresh := shardRow{s.lsn, fmt.Sprint(s.topic[:1], s.lsn)}
	switch choice := s.random.IntN(100); {
	case choice < 4:
		for id := range s.rows {
			s.remove(id)
		}
		s.truncates++
		truncate := s.event("t", 0, "")
		truncate.Key = nil
		return []*kgo.Record{truncate}
	case !exists:
		s.rows[id] = fresh
		return []*kgo.Record{s.event("c", id, `"`+fresh.body+`"`)}
	case choice < 15:
		s.remove(id)
		return []*kgo.Record{s.event("d", id, ""), s.tombstone(id)}
	case choice < 20:
		s.remove(id)
		return []*kgo.Record{s.event("d", id, "")}
	case choice < 40 && !otherExists:
		s.remove(id)
		s.rows[otherID] = shardRow{s.lsn, row.body}
		deletion := s.event("d", id, "")
		creation := s.event("c", otherID, unchanged)
		deletion.Headers = []kgo.RecordHeader{{Key: "__debezium.newkey", Value: creation.Key}}
		creation.Headers = []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: deletion.Key}}
		return []*kgo.Record{deletion, s.tombstone(id), creation}
	case choice < 75:
		s.rows[id] = shardRow{s.lsn, row.body}
		return []*kgo.Record{s.event("u", id, unchanged)}
	}
	s.rows[id] = fresh
	return []*kgo.Record{s.event("u", id, `"`+fresh.body+`"`)}
}

// deliver feeds some new transactions. Now and then the connector first repeats its latest ones.
func (s *shardModel) deliver(f *feeder) {
	if s.random.IntN(6) == 0 {
		s.next = max(s.next-s.random.IntN(6), 0)
	}
	for range s.random.IntN(6) {
		s.sent = append(s.sent, s.transaction())
	}
	for _, sent := range slices.Concat(s.sent[s.next:]...) {
		record := *sent
		record.Offset = s.offsets[record.Partition]
		s.offsets[record.Partition]++
		must(f.t, f.feed.Add(f.t.Context(), &record))
	}
	s.next = len(s.sent)
}

func TestShardsEqualTheirSimulatedSources(t *testing.T) {
	for _, c := range []struct{ deletes, writeMode, suffix string }{
		{"hard", "merge", ""}, {"soft", "merge", ""}, {"hard", "stream", "__live"}, {"soft", "stream", "__live"},
	} {
		t.Run(c.deletes+" "+c.writeMode, func(t *testing.T) {
			f := newFeeder(t, sharing, byShard, "HISTORY=beside", "DELETE_MODE="+c.deletes, "WRITE_MODE="+c.writeMode)
			random := rand.New(rand.NewPCG(conformance.Seed(t), 0))
			var shards []*shardModel
			// Two logs overlap, and the third is far ahead.
			for i, lsn := range []int{100, 100, 1_000_000} {
				topic := fmt.Sprintf("%c.public.orders", 'a'+i)
				shards = append(shards, &shardModel{random: random, topic: topic, lsn: lsn, rows: map[int]shardRow{}, deleted: map[int]bool{}})
			}
			expect := func(query string, want []string) {
				t.Helper()
				got := strings.Fields(f.query(query))
				if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
					t.Fatalf("TEST_SEED=%d, %s (-sources +table):\n%s", conformance.Seed(t), query, diff)
				}
			}
			for range 3 {
				for range 12 {
					shards[random.IntN(len(shards))].deliver(f)
					if random.IntN(5) == 0 {
						must(t, f.feed.Flush(t.Context()))
					}
				}
				must(t, f.feed.Flush(t.Context()))

				var live, deleted, truncates []string
				for _, s := range shards {
					for id, row := range s.rows {
						live = append(live, fmt.Sprintf("%s,%d,%d,%s", s.topic, id, row.n, row.body))
						delete(s.deleted, id)
					}
					for id := range s.deleted {
						deleted = append(deleted, fmt.Sprintf("%s,%d", s.topic, id))
					}
					truncates = append(truncates, slices.Repeat([]string{s.topic}, s.truncates)...)
				}
				query := "SELECT shard, id, n, body FROM orders" + c.suffix
				if c.deletes == "soft" {
					query += " WHERE NOT _cdc_deleted"
					expect("SELECT shard, id FROM orders"+c.suffix+" WHERE _cdc_deleted", deleted)
				}
				expect(query, live)
				expect("SELECT shard FROM orders__history"+c.suffix+" WHERE _cdc_op = 't'", truncates)
				if random.IntN(2) == 0 {
					must(t, f.feed.Finish(t.Context()))
					f.restart()
				}
			}
			f.expectBad()
		})
	}
}

func TestSourceColumnGoesOnlyToSharedTablesAndOutlastsInclude(t *testing.T) {
	f := newFeeder(t, byShard, "SHARED_TABLES=orders,clicks", "APPEND_TOPICS=clicks", tableFile(t, "include: [id]"))
	f.apply(inShard(orders, change("c", 1, 1, `"n":1`))...)
	f.apply(inShard(otherShard, change("c", 1, 1, `"n":1`), change("c", 2, 2, ""))...)
	f.restart()
	f.apply(inShard(otherShard, tombstone(1))...)
	f.expect("SELECT shard, id FROM orders ORDER BY id", orders+",1 "+otherShard+",2")

	f.apply(inShard("shop.public.users", change("c", 1, 1, `"shard":7`))...)
	f.expect("SELECT shard FROM users", "7")

	for _, topic := range []string{"a.clicks", "b.clicks"} {
		f.apply(&kgo.Record{Topic: topic, Value: []byte(`{"n":1}`), Headers: []kgo.RecordHeader{{Key: "id", Value: []byte("same")}}})
	}
	f.expect("SELECT shard, _cdc_event_id FROM clicks ORDER BY 1", "a.clicks,a.clicks:same b.clicks,b.clicks:same")
}

func TestSourceColumnIsRefusedWithItsCause(t *testing.T) {
	plain := change("c", 1, 1, "")
	for name, c := range map[string]struct {
		setting string
		record  *kgo.Record
		want    string
	}{
		"source has it": {"TRUNCATE=apply", change("c", 1, 1, `"SHARD":1`), `the source has a column "SHARD"`},
		"mask":          {"MASK_COLUMNS=orders=Shard", plain, `mask names "shard", which is the source column`},
		"exclude":       {"EXCLUDE_COLUMNS=*=shard", plain, `exclude names "shard"`},
		"key":           {"KEY_COLUMNS=orders=id,shard", plain, `key names "shard"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, sharing, byShard, "MASK_KEY=sixteen bytes or more", c.setting)
			wantError(t, f.try(new(*c.record)), c.want)
			f.expect("SELECT count(*) FROM duckdb_tables()", "0")
		})
	}
}

func TestTruncateOfARoutedShardIsRefused(t *testing.T) {
	f := newFeeder(t, sharing, byShard)
	f.apply(sourced("c", 0, `"lsn":1,"db":"one","table":"orders"`), sourced("c", 0, `"lsn":2,"db":"two","table":"orders"`))
	wantError(t, f.try(truncateAtLSN(3)), "carries several source tables")
	f.expect("SELECT count(*) FROM orders", "1")
}

func TestResetIsJudgedWithinItsShard(t *testing.T) {
	f := newFeeder(t, sharing, byShard)
	at := func(topic, op string, second, lsn int) *kgo.Record {
		return inShard(topic, sourced(op, second, postgresSource("false", lsn, lsn)))[0]
	}
	f.apply(at(orders, "c", 0, 800), at(orders, "t", 1, 900))
	f.apply(at(otherShard, "c", 200, 500))
	f.expectBad()

	f.restart() // only the rows and the truncate remain to show a reset
	f.apply(at(orders, "c", 300, 100), at(otherShard, "u", 300, 100))
	f.expectBad("3 position-reset", "4 position-reset")

	f.restart("EPOCHS=" + orders + ":0:5=1")
	f.apply(at(orders, "t", 400, 110), at(orders, "c", 401, 120), at(otherShard, "u", 402, 510))
	f.expect("SELECT shard, second FROM orders ORDER BY 1", orders+",401 "+otherShard+",402")
}

func TestShardsRefillARebuiltTableAndKeepTheirTruncates(t *testing.T) {
	w := newWorld(t, 2, otherShard)
	w.produce(to(orders, 1, inserts(1, 2))...)
	w.produce(truncateAtLSN(5), change("c", 3, 6, `"n":1`))
	w.produce(inShard(otherShard, inserts(1, 1)...)...)
	in := w.serve(bothShards, sharing, byShard)
	w.awaitCommitted(orders, 4)
	w.awaitCommitted(otherShard, 1)
	_, err := in.tryControl("prune", true)
	wantError(t, err, "has a source column")

	w.trim(0, 1) // only the table metadata still has the truncate
	w.query("UPDATE orders SET n = 99")
	in.control("rebuild")
	in.awaitRebuilt()
	w.expect("SELECT shard, id, n FROM orders ORDER BY 1", orders+",3,1 "+otherShard+",1,1")
}

func TestAnotherSourceColumnTakesARebuild(t *testing.T) {
	for name, c := range map[string]struct{ from, to, columns string }{
		"added":   {"off", "shard", "id,BIGINT n,BIGINT shard,VARCHAR"},
		"changed": {"shard", "origin", "id,BIGINT n,BIGINT origin,VARCHAR"},
		"removed": {"shard", "off", "id,BIGINT n,BIGINT"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.produce(to(orders, 1, inserts(1, 2))...)
			w.produce(truncateAtLSN(5), change("c", 3, 6, `"n":1`))
			must(t, w.catchUp(sharing, "SOURCE_COLUMN="+c.from))
			wantError(t, w.catchUp(sharing, "SOURCE_COLUMN="+c.to), "source column", "tailrace table rebuild")

			w.trim(0, 1)
			in := w.serve(sharing, "SOURCE_COLUMN="+c.to, stopTable)
			wantWarning(t, in.control("rebuild"), "its source column changes")
			in.awaitRebuilt()
			w.expect(columnTypes, c.columns)
			w.expect("SELECT id FROM orders", "3")
		})
	}
}

func TestHistoryUnderAnotherSourceColumnIsRefused(t *testing.T) {
	f := newFeeder(t, sharing, "HISTORY=beside")
	f.apply(inserts(1, 1)...)
	f.query("DROP TABLE orders")
	f.restart(byShard)
	wantError(t, f.try(inserts(2, 2)...), `history table "orders__history" was built under another source_column`)
}

func TestReplayLandsInItsShard(t *testing.T) {
	w := newWorld(t, 1, otherShard)
	w.query("CREATE TABLE orders (id BIGINT, shard VARCHAR, n INTEGER CHECK (n < 1000), day DATE)")
	w.produce(change("c", 1, 900, ""), truncateAtLSN(910), change("c", 1, 920, `"n":1`))
	w.produce(inShard(otherShard, change("c", 1, 10, `"n":2000`))...)
	in := w.serve(bothShards, sharing, byShard)
	w.awaitCommitted(orders, 3)
	w.awaitCommitted(otherShard, 1)
	w.query("CREATE OR REPLACE TABLE orders AS FROM orders") // without the check
	in.expectReplay(dlq.Outcomes{Applied: 1})
	w.expect("SELECT shard, n FROM orders ORDER BY 1", orders+",1 "+otherShard+",2000")
}

func TestNoShardDropsAColumn(t *testing.T) {
	f := newFeeder(t, sharing, byShard, "DROP_COLUMNS_AFTER=1ns")
	withSchema := func(topic string, lsn int, hasNote bool) *kgo.Record {
		fields, row := `{"field":"id","type":"int32"}`, `"id":1`
		if hasNote {
			fields += `,{"field":"note","type":"string"}`
			row += `,"note":"kept"`
		}
		value := fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[%s]}]},`+
			`"payload":{"op":"u","after":{%s},"source":{"lsn":%d}}}`, fields, row, lsn)
		return inShard(topic, message(`{"id":1}`, value))[0]
	}
	f.apply(withSchema(orders, 900, true))
	f.apply(withSchema(orders, 910, false))
	f.apply(withSchema(orders, 920, false))
	f.apply(withSchema(otherShard, 10, true))
	f.expect("SELECT note FROM orders ORDER BY shard", "<null> kept")
}
