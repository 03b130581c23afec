package dlq

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	t      *testing.T
	cfg    config.Config
	broker kgo.Opt
	client *kgo.Client
}

func newFixture(t *testing.T, partitions int32) *fixture {
	cfg, _, err := config.Load(nil)
	must(t, err)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, cfg.DLQTopic), kfake.SeedTopics(1, cfg.DLQStateTopic()))
	must(t, err)
	t.Cleanup(cluster.Close)
	f := &fixture{t: t, cfg: cfg, broker: kgo.SeedBrokers(cluster.ListenAddrs()...)}
	f.client, err = kgo.NewClient(f.broker)
	must(t, err)
	t.Cleanup(f.client.Close)
	return f
}

func (f *fixture) open() *Store {
	s, err := OpenStore(f.cfg, f.broker)
	must(f.t, err)
	f.t.Cleanup(s.Close)
	return s
}

func (f *fixture) produce(records ...*kgo.Record) {
	must(f.t, f.client.ProduceSync(f.t.Context(), records...).FirstErr())
}

func (f *fixture) letter(table string, offset int64, reason Reason) *kgo.Record {
	original := &kgo.Record{Topic: "shop." + table, Offset: offset, Key: fmt.Append(nil, offset), Value: []byte("value")}
	return Letter{Original: original, Table: table, Reason: reason, Cause: errors.New("cause")}.record(f.cfg.DLQTopic, f.cfg.Kafka.Group)
}

// listed reads two entries at a time.
func listed(t *testing.T, s *Store, filter Filter) string {
	t.Helper()
	var ids []string
	for after, more := "", true; more; more = after != "" {
		entries, next, err := s.List(t.Context(), filter, after, 2)
		must(t, err)
		for _, e := range entries {
			ids = append(ids, strings.TrimPrefix(e.ID, "shop."))
		}
		after = next
	}
	return strings.Join(ids, " ")
}

func TestFiltersAndPaging(t *testing.T) {
	f := newFixture(t, 3)
	hourAgo := time.Now().Add(-time.Hour)
	early, foreign := f.letter("a", 2, NoKey), Letter{Original: &kgo.Record{Topic: "shop.a", Offset: 7}, Table: "a", Reason: NoKey, Cause: errors.New("")}.record(f.cfg.DLQTopic, "another group")
	early.Timestamp = hourAgo.Add(-time.Hour)
	f.produce(f.letter("b", 1, BadValue), f.letter("a", 10, BadValue), early, f.letter("a", 9, BadValue), f.letter("b", 1, BadValue), f.letter("b", 5, NoKey),
		foreign, &kgo.Record{Topic: f.cfg.DLQTopic, Value: []byte("not a letter")}, &kgo.Record{Topic: f.cfg.DLQStateTopic(), Value: []byte("not a state")})
	s := f.open()
	if n, err := s.Discard(t.Context(), Filter{Table: "b"}, true); n != 2 || err != nil {
		t.Fatal(n, err)
	}
	if n, err := s.Discard(t.Context(), Filter{IDs: []string{"shop.b:0:5"}}, false); n != 1 || err != nil {
		t.Fatal(n, err)
	}
	restarted := f.open()
	for _, c := range []struct {
		filter Filter
		want   string
	}{
		{Filter{}, "a:0:2 a:0:9 a:0:10 b:0:1"},
		{Filter{State: "all", Topic: "shop.b"}, "b:0:1 b:0:5"},
		{Filter{State: Discarded}, "b:0:5"},
		{Filter{Table: "A", Reason: BadValue}, "a:0:9 a:0:10"},
		{Filter{Until: hourAgo}, "a:0:2"},
		{Filter{Since: hourAgo, Table: "a"}, "a:0:9 a:0:10"},
		{Filter{IDs: []string{"shop.b:0:5", "shop.a:0:9", "shop.a:0:7"}}, "a:0:9 b:0:5"},
		{Filter{IDs: []string{}}, ""},
	} {
		if got := listed(t, restarted, c.filter); got != c.want {
			t.Errorf("%+v gives %q, want %q", c.filter, got, c.want)
		}
	}
	for _, wrong := range []Filter{{State: "open"}, {Reason: "bad_value"}, {IDs: []string{"7"}}} {
		if _, err := s.Discard(t.Context(), wrong, false); !errors.Is(err, ErrBadRequest) {
			t.Errorf("%+v gives %v", wrong, err)
		}
	}
	if job, err := s.Replay(t.Context(), Filter{State: Discarded}, true); job.Matched != 1 || err != nil {
		t.Errorf("a discard cannot be taken back: %+v, %v", job, err)
	}
}

func TestNewestComeFirstAcrossPages(t *testing.T) {
	f := newFixture(t, 3)
	start := time.Now().Add(-time.Hour)
	for offset, minute := range []int{3, 1, 1, 7, 0, 1, 5, 9} {
		letter := f.letter([]string{"a", "b"}[offset%2], int64(offset), BadValue)
		letter.Timestamp = start.Add(time.Duration(minute) * time.Minute)
		f.produce(letter)
	}
	s := f.open()
	for table, want := range map[string]string{"": "b:0:7 b:0:3 a:0:6 a:0:0 a:0:2 b:0:5 b:0:1 a:0:4", "a": "a:0:6 a:0:0 a:0:2 a:0:4"} {
		var ids []string
		for after, more := "", true; more; more = after != "" {
			entries, next, err := s.ListNewest(t.Context(), Filter{Table: table}, after, 2)
			must(t, err)
			for _, e := range entries {
				ids = append(ids, strings.TrimPrefix(e.ID, "shop."))
			}
			after = next
		}
		total, err := s.Count(Filter{Table: table})
		if got := strings.Join(ids, " "); got != want || total != len(ids) || err != nil {
			t.Errorf("table %q: got %q of %d (%v), want %q", table, got, total, err, want)
		}
	}
	if _, _, err := s.ListNewest(t.Context(), Filter{}, "shop.a:0:2", 2); !errors.Is(err, ErrBadRequest) {
		t.Errorf("the next of the other order gives %v", err)
	}
}

func TestOriginalComesBackByteForByte(t *testing.T) {
	f := newFixture(t, 1)
	// The original is itself a dead letter, so that it has headers like ours.
	original := f.letter("inner", 1, NoKey)
	original.Topic, original.Partition, original.Offset, original.Timestamp, original.Value = "shop.a", 3, 4, time.UnixMilli(1e12), nil
	original.Key = []byte{0xff, 0}
	f.produce(Letter{Original: original, Table: "a", Reason: Undecodable, Cause: errors.New("cause")}.record(f.cfg.DLQTopic, f.cfg.Kafka.Group))
	entry, got, err := f.open().Get(t.Context(), "shop.a:3:4")
	must(t, err)
	if diff := cmp.Diff(original, got, cmp.AllowUnexported(kgo.RecordAttrs{})); diff != "" || entry.Reason != Undecodable || entry.Table != "a" {
		t.Errorf("%+v\n%s", entry, diff)
	}
}

func TestDeletedLettersLeaveTheList(t *testing.T) {
	f := newFixture(t, 1)
	f.produce(f.letter("a", 1, NoKey), f.letter("a", 2, NoKey))
	s := f.open()
	before := listed(t, s, Filter{})
	var cut kadm.Offsets
	cut.AddOffset(f.cfg.DLQTopic, 0, 1, -1)
	_, err := kadm.NewClient(f.client).DeleteRecords(t.Context(), cut)
	must(t, err)
	if after := listed(t, s, Filter{}); before != "a:0:1 a:0:2" || after != "a:0:2" {
		t.Errorf("before %q, after %q", before, after)
	}
}

// The records are spelled out, because later releases must read them.
func TestFormat1IsRead(t *testing.T) {
	f := newFixture(t, 1)
	letter := &kgo.Record{Topic: f.cfg.DLQTopic, Timestamp: time.UnixMilli(5000)}
	for _, h := range []string{"format=1", "topic=shop.a", "partition=2", "offset=3", "timestamp=4000", "group=tailrace", "table=a", "reason=no-key", "error=first"} {
		name, value, _ := strings.Cut(h, "=")
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: "tailrace." + name, Value: []byte(value)})
	}
	f.produce(letter)
	for _, value := range []string{
		`"job":{"id":"j","matched":1}`, `"tally":{"job":"j","part":"shop.a:2:3","applied":0,"stale":0,"failed":1,"need_snapshot":0}`,
		`"mark":{"id":"shop.a:2:3","letter":{"partition":0,"offset":0,"time":5000},"state":"pending","reason":"bad-value","error":"second"}`,
	} {
		f.produce(&kgo.Record{Topic: f.cfg.DLQStateTopic(), Value: []byte(`{"tailrace":1,"group":"tailrace",` + value + "}")})
	}
	s := f.open()
	entry, _, err := s.Get(t.Context(), "shop.a:2:3")
	must(t, err)
	job, err := s.Job(t.Context(), "j")
	if entry.Reason != BadValue || entry.Error != "second" || job != (Job{"j", 1, Outcomes{Failed: 1}, true}) || err != nil {
		t.Errorf("got %+v, %+v, %v", entry, job, err)
	}

	f.produce(&kgo.Record{Topic: f.cfg.DLQStateTopic(), Value: []byte(`{"tailrace":2}`)})
	if _, _, err := s.List(t.Context(), Filter{}, "", 1); err == nil || !strings.Contains(err.Error(), "upgrade Tailrace") {
		t.Errorf("a newer format gives %v", err)
	}
}

func TestAHundredThousandEntriesTakeLittleMemory(t *testing.T) {
	const entries = 100_000
	f := newFixture(t, 1)
	payload, cause := []byte(strings.Repeat("payload ", 128)), strings.Repeat("each error is long and its own. ", 10)
	for first := int64(0); first < entries; first += 5000 {
		var records []*kgo.Record
		for offset := first; offset < first+5000; offset++ {
			original := &kgo.Record{Topic: "shop.a", Offset: offset, Value: payload}
			records = append(records, Letter{Original: original, Table: "a", Reason: BadValue, Cause: fmt.Errorf("%d: %s", offset, cause)}.record(f.cfg.DLQTopic, f.cfg.Kafka.Group))
		}
		f.produce(records...)
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools take two
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, s, count := heap(), f.open(), 0
	for after, more := "", true; more; more = after != "" {
		page, next, err := s.List(t.Context(), Filter{}, after, 1000)
		must(t, err)
		count, after = count+len(page), next
	}
	grown := heap() - before
	t.Logf("%d entries take %d MiB", count, grown>>20)
	if count != entries || grown > 48<<20 {
		t.Errorf("listed %d entries in %d MiB", count, grown>>20)
	}
	if entry, _, err := s.Get(t.Context(), "shop.a:0:99999"); err != nil || entry.Error != "99999: "+cause {
		t.Errorf("the whole error is not shown: %q, %v", entry.Error, err)
	}
}

func TestTopicThatWasJustMadeIsNotTakenForMissing(t *testing.T) {
	f := newFixture(t, 1)
	f.cfg.DLQTopic = "late"
	s, err := OpenStore(f.cfg, f.broker, kgo.MetadataMinAge(2*time.Second))
	must(t, err)
	defer s.Close()
	must(t, s.Sync(t.Context()))
	_, err = kadm.NewClient(f.client).CreateTopic(t.Context(), 1, 1, nil, f.cfg.DLQTopic)
	must(t, err)
	f.produce(f.letter("orders", 1, BadValue))
	if entries, _, err := s.List(t.Context(), Filter{}, "", 10); err != nil || len(entries) != 1 {
		t.Errorf("got %v, %v", entries, err)
	}
}
