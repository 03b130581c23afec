package applier

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/dlq"
)

// printedEpochs returns the setting in an error, in the form that the tests' settings take.
func printedEpochs(t *testing.T, message string) string {
	t.Helper()
	found := regexp.MustCompile(`TAILRACE_(EPOCHS=\S+)`).FindStringSubmatch(message)
	if found == nil {
		t.Fatalf("there is no setting in: %s", message)
	}
	return found[1]
}

// from makes the record one of the given connector's.
func from(connector string, r *kgo.Record) *kgo.Record {
	r.Value = []byte(strings.Replace(string(r.Value), `"source":{`, fmt.Sprintf(`"source":{"name":%q,`, connector), 1))
	return r
}

func TestPrintedSettingRecoversEveryTableOfTheSource(t *testing.T) {
	const items, users, otherShop = "shop.public.items", "shop.public.users", "shop.eu.public.refunds"
	w := newWorld(t, 2, items, users, otherShop)
	topics := "KAFKA_TOPICS=" + strings.Join([]string{orders, items, users, otherShop}, ",")
	inForce := "EPOCHS=" + items + ":0:0=1," + items + ":1:0=1"
	// Each partition has one row, whose n is the second of its latest change.
	send := func(connector, topic string, partition int32, second, lsn int) {
		w.produce(to(topic, partition, []*kgo.Record{from(connector, at(second, change("u", int(partition), lsn, fmt.Sprintf(`"n":%d`, second))))})...)
	}
	send("shop", orders, 0, 0, 1000)
	send("shop", orders, 1, 10, 1100)
	send("shop", users, 0, 20, 1200)
	send("shop", users, 1, 30, 1300)
	send("shop", items, 0, 40, 1400)
	send("shop", items, 1, 50, 1500)
	send("shop.eu", otherShop, 0, 0, 50)
	must(t, w.catchUp(topics, inForce))

	// The source is restored. The first error comes from a partition that has neither the last old event nor the first new one.
	send("shop", orders, 0, 200, 120)
	setting := printedEpochs(t, w.catchUp(topics, inForce, "ON_BAD_EVENT=halt").Error())
	if !strings.HasPrefix(setting, inForce+",shop@") {
		t.Fatalf("%s lacks the entries in force", setting)
	}
	send("shop", items, 0, 100, 100)
	send("shop", users, 1, 110, 110)
	send("shop", orders, 1, 300, 130)
	must(t, w.catchUp(topics, inForce))
	send("shop", items, 1, 310, 140)
	send("shop", users, 0, 400, 5000) // past all of the old positions
	send("shop.eu", otherShop, 0, 400, 60)

	expectRecovered := func() {
		t.Helper()
		w.expect("SELECT n FROM orders ORDER BY id", "200 300")
		w.expect("SELECT n FROM items ORDER BY id", "100 310")
		w.expect("SELECT n FROM users ORDER BY id", "400 110")
		w.expect("SELECT n, _cdc_position[1:8] FROM refunds", "400,00000000")
	}
	in := w.serve(topics, setting)
	for topic, records := range map[string]int64{orders: 4, items: 4, users: 4, otherShop: 2} {
		w.awaitCommitted(topic, records)
	}
	in.expectReplay(dlq.Outcomes{Applied: 4})
	must(t, in.stop())
	expectRecovered()

	must(t, w.catchUp(topics, setting, "KAFKA_GROUP=again", "ON_BAD_EVENT=halt"))
	expectRecovered()
}

func TestOldEventThatIsSentAgainKeepsItsEpoch(t *testing.T) {
	f := newFeeder(t, "EPOCHS=shop@2023-11-14T22:14:00Z=1")
	repeated := at(0, change("u", 1, 900, `"n":1`))
	repeated.Timestamp = time.Now()
	f.apply(at(0, change("u", 1, 900, `"n":1`)), at(60, change("u", 1, 10, `"n":2`)), repeated)
	f.expectBad()
	f.expect("SELECT n FROM orders", "2")
}

func TestTombstoneGetsTheEpochOfItsTimestamp(t *testing.T) {
	f := newFeeder(t, "EPOCHS=shop@2023-11-14T22:14:00Z=1")
	f.apply(at(60, truncate(10)), at(61, change("c", 1, 20, "")))
	compacted := tombstone(1)
	compacted.Timestamp = time.Unix(1_700_000_062, 0)
	f.apply(compacted)
	f.expect("SELECT count(*) FROM orders", "0")
}

func TestSecondResetAddsASecondEntry(t *testing.T) {
	f := newFeeder(t)
	f.apply(at(0, change("c", 1, 900, `"n":1`)), at(60, change("u", 1, 500, `"n":2`)))
	first := printedEpochs(t, f.causes[0].Error())
	f.restart(first)
	f.apply(at(70, change("u", 1, 510, `"n":3`)), at(200, change("u", 1, 20, `"n":4`)))
	second := printedEpochs(t, f.causes[1].Error())
	if !strings.HasPrefix(second, first+",") || !strings.HasSuffix(second, "=2") {
		t.Fatalf("%s does not add to %s", second, first)
	}
	f.restart(second)
	f.apply(at(200, change("u", 1, 20, `"n":4`)))
	f.expect("SELECT n FROM orders", "4")
}

func TestAlternatingPositionsAreNotTakenForAReset(t *testing.T) {
	alternating := func() []*kgo.Record {
		return []*kgo.Record{at(0, change("c", 1, 9000, "")), at(10, change("c", 2, 100, "")), at(20, change("c", 3, 9010, "")), at(30, change("c", 4, 110, ""))}
	}
	expectRemedy := func(t *testing.T, cause error) {
		t.Helper()
		wantError(t, cause, "several servers", "TAILRACE_ON_POSITION_RESET=ignore")
		if strings.Contains(cause.Error(), "TAILRACE_EPOCHS") {
			t.Errorf("it offers an epoch: %v", cause)
		}
	}
	t.Run("in one batch", func(t *testing.T) {
		f := newFeeder(t)
		f.apply(alternating()...)
		expectRemedy(t, f.causes[0])
	})
	t.Run("across commits", func(t *testing.T) {
		f := newFeeder(t)
		for _, record := range alternating() {
			f.apply(record)
			f.resume()
		}
		expectRemedy(t, f.causes[1])
	})
	t.Run("a reset after one that the source outran", func(t *testing.T) {
		f := newFeeder(t)
		f.apply(at(0, change("c", 1, 200, "")), at(10, change("c", 2, 100, "")), at(20, change("c", 3, 9000, "")), at(30, change("c", 4, 8000, "")))
		wantError(t, f.causes[1], "TAILRACE_EPOCHS=shop@2023-11-14T22:13:40Z/2023-11-14T22:13:50Z/")
	})
}
