package watermark

import (
	"math/rand/v2"
	"testing"
	"time"
)

var shop = Log{Connector: "shop"}

func TestTableHasTheLeastOfAllItsPartitions(t *testing.T) {
	commits := ByTopic{
		"a":    {{Through: Through{Live: 9, Complete: 3}}, {Through: Through{Live: 8, Complete: 8}}},
		"b":    {{Through: Through{Live: 7, Complete: 7}}},
		"void": {{}},
	}
	for name, c := range map[string]struct {
		partitions     map[string]int32
		complete, live int64
	}{
		"two topics":         {map[string]int32{"a": 2, "b": 1}, 3, 7},
		"an added partition": {partitions: map[string]int32{"a": 3}},
		"a missing topic":    {partitions: map[string]int32{"a": 2, "c": 0}},
		"a void commit":      {partitions: map[string]int32{"void": 1}},
		"no topic":           {},
	} {
		if got, want := Of(commits, c.partitions), (Table{timeOf(c.complete), timeOf(c.live)}); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestOnlyAStreamedEventMovesItsLog(t *testing.T) {
	now := time.Unix(1000, 0)
	micros := now.UnixMicro()
	event := func(log Log, origin Origin, commitTime int64) Event {
		return Event{Log: log, Origin: origin, CommitTime: commitTime, Topic: "shop.public.orders", RecordTime: now}
	}
	for name, c := range map[string]struct {
		events []Event
		want   Source
	}{
		"a repeat":             {[]Event{event(shop, Streamed, 9), event(shop, Streamed, 5)}, Source{Log: shop, Streamed: 9}},
		"a snapshot":           {[]Event{event(shop, SnapshotRead, 9)}, Source{Log: shop, SnapshotUntil: 9}},
		"an incremental read":  {[]Event{event(shop, IncrementalRead, 9)}, Source{Log: shop, SnapshotUntil: micros + 3e6}},
		"a time in the future": {[]Event{event(shop, Streamed, micros+3600e6)}, Source{Log: shop}},
		"no source":            {[]Event{event(Log{}, Untold, 9)}, Source{}},
		"no name":              {[]Event{event(Log{}, Streamed, 9)}, Source{Log: Log{Connector: "shop.public.orders", Guessed: true}, Streamed: 9}},
		"a change of format":   {[]Event{event(Log{}, Streamed, 5), event(shop, Streamed, 7), event(Log{}, Streamed, 9)}, Source{Log: shop, Streamed: 9}},
		"two logs":             {[]Event{event(shop, Streamed, 5), event(Log{Connector: "crm"}, Streamed, 9), event(shop, Streamed, 7)}, Source{Unordered: true}},
		"another connector":    {[]Event{event(shop, Unordered, 9)}, Source{Unordered: true}},
	} {
		var got Source
		for _, e := range c.events {
			got.Observe(e, time.Second)
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTopicFollowsOnlyItsOwnLog(t *testing.T) {
	from := func(log Log, streamed int64) Partition {
		return Partition{Source: Source{Log: log, Streamed: streamed}}
	}
	heads := HeadsOf(ByTopic{
		"shop.public.orders": {from(shop, 5), {}, from(Log{Connector: "shop.public.orders", Guessed: true}, 3)},
		"routed":             {from(shop, 9)},
		"mixed":              {from(shop, 1), from(Log{Connector: "crm"}, 2)},
		"erp.east.dbo.bills": {from(Log{Connector: "erp", Database: "east"}, 7)},
	})
	for topic, want := range map[string]int64{
		"shop.public.orders": 9, "shop.public.empty": 9, "shop.eu.public.empty": 0, "shopping.public.empty": 0,
		"mixed": 0, "erp.east.dbo.empty": 7, "erp.west.dbo.empty": 0,
	} {
		if got := heads.For(topic).Time; got != want {
			t.Errorf("%s has the head %d, want %d", topic, got, want)
		}
	}
}

func TestRecordsBeforeTheEndCanVoidAHead(t *testing.T) {
	for _, shown := range []Source{{Log: Log{Connector: "crm"}}, {Unordered: true}, {Log: shop, SnapshotUntil: 10}} {
		var tracker Tracker
		tracker.Expect(Head{Log: shop, Time: 9}, 3)
		if got := tracker.Advance(Partition{Source: shown}, Progress{Next: 3}); got != (Through{}) {
			t.Errorf("with %+v, the partition claims %+v", shown, got)
		}
	}
}

// In this model the record at offset n was committed at time n+1, so a time must not exceed the count of records.
func TestTrackerNeverClaimsTooMuchAndStaysSmall(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tracker Tracker
		var p Partition
		var end, written, merged, merging int64
		var mergeBegan time.Time
		progress := Progress{Now: time.Unix(1, 0)}
		for range 5000 {
			progress.Now = progress.Now.Add(time.Duration(random.IntN(2)) * time.Second)
			switch roll := random.IntN(1000); {
			case roll < 600:
				end += 1 + random.Int64N(9)
				tracker.Expect(Head{Log: shop, Time: end}, end)
			case roll < 994:
				written = min(written+random.Int64N(9), end)
			case roll < 997:
				merging = written
				mergeBegan = progress.Now
			default:
				merged = merging
				progress.MergedBefore = mergeBegan
			}
			progress.Next = written
			progress.Unmerged = merged < written
			p.Through = tracker.Advance(p, progress)
			if p.Through.Live > written || p.Through.Complete > merged {
				t.Fatalf("seed %d: it claims %+v with %d written and %d merged", seed, p.Through, written, merged)
			}
			if size := max(len(tracker.written), len(tracker.merged)); size > maxSteps {
				t.Fatalf("seed %d: it remembers %d steps", seed, size)
			}
		}
		if p.Through.Live < written*9/10 || p.Through.Complete < merged/2 {
			t.Errorf("seed %d: it claims only %+v with %d written and %d merged", seed, p.Through, written, merged)
		}
		if got := tracker.Advance(p, Progress{Next: end}); got != (Through{Live: end, Complete: end}) {
			t.Errorf("seed %d: it ends at %+v, want %d", seed, got, end)
		}
	}
}
