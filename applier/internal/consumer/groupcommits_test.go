package consumer

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/preflight"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/watermark"
)

const storedWatermark = `{"tailrace":1,"through":{"live":2,"complete":1}}`

func offsetsOf(offsets ...kadm.Offset) kadm.OffsetResponses {
	all := kadm.OffsetResponses{}
	for _, offset := range offsets {
		all.Add(kadm.OffsetResponse{Offset: offset})
	}
	return all
}

func TestOnlyOurOwnValidCommitsHaveAWatermark(t *testing.T) {
	commits := ParseCommits(offsetsOf(
		kadm.Offset{Topic: "stored", Partition: 1, Metadata: storedWatermark},
		kadm.Offset{Topic: "void", At: -1, Metadata: storedWatermark},
		kadm.Offset{Topic: "foreign", Metadata: `{"through":{"live":2,"complete":1}}`},
		kadm.Offset{Topic: "damaged", Metadata: `{"tailrace":1,"through":{"live":2,"complete":"x"}}`},
	), nil)
	want := watermark.ByTopic{
		"stored":  {{}, {Through: watermark.Through{Live: 2, Complete: 1}}},
		"void":    {{}},
		"foreign": {{}},
		"damaged": {{}},
	}
	if diff := cmp.Diff(want, commits.Watermarks); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyChangedCommitsAreParsedAgain(t *testing.T) {
	idle := kadm.Offset{Topic: "idle", Metadata: storedWatermark}
	busy := kadm.Offset{Topic: "busy", Metadata: storedWatermark}
	first := ParseCommits(offsetsOf(idle, busy), nil)
	if ParseCommits(offsetsOf(idle, busy), first) != first {
		t.Error("the same commits were parsed again")
	}

	busy.Metadata = `{"tailrace":1,"through":{"live":5}}` // a watermark moves without its offset
	second := ParseCommits(offsetsOf(idle, busy), first)
	if &second.Checkpoints["idle"][0] != &first.Checkpoints["idle"][0] {
		t.Error("the idle topic was parsed again")
	}
	if live := second.Watermarks["busy"][0].Through.Live; live != 5 {
		t.Errorf("the busy topic is live through %d", live)
	}
	if third := ParseCommits(offsetsOf(busy), second); len(third.Watermarks) != 1 {
		t.Errorf("a deleted topic is left in %v", third.Watermarks)
	}
}

// caughtUpMember owns the group's one partition, and has just read the commits.
func caughtUpMember(t *testing.T) (*Consumer, *partition) {
	t.Helper()
	c := idleConsumer(t)
	p := &partition{TopicPartition: kafkaconn.TopicPartition{Topic: "orders"}, next: kgo.EpochOffset{Offset: 7}, end: 7}
	c.partitions[p.TopicPartition] = p
	c.membership.state = memberJoined
	c.overview = overview{at: time.Now(), partitions: map[kafkaconn.TopicPartition]*groupPartition{p.TopicPartition: {end: 7}}}
	c.lastFetch = fetchedCommits{commits: &GroupCommits{}, askedAt: time.Now()}
	return c, p
}

func TestCommitsAreFetchedAgainIfAnyoneMayHaveCommitted(t *testing.T) {
	later := time.Now().Add(time.Hour)
	for name, change := range map[string]func(*Consumer){
		"it has committed":         func(c *Consumer) { c.committedAt = later },
		"the group has rebalanced": func(c *Consumer) { c.membership.joinedAt = later },
		"a commit is to be replaced": func(c *Consumer) {
			c.partitions[kafkaconn.TopicPartition{Topic: "orders"}].resume(preflight.Resumption{ReplacesCommit: true})
		},
		"it has lost the group":     func(c *Consumer) { c.membership.state = memberLost },
		"a partition is another's":  func(c *Consumer) { clear(c.partitions) },
		"the partitions are unsure": func(c *Consumer) { c.overview.problem = "unreachable" },
	} {
		c, _ := caughtUpMember(t)
		if c.unchangedCommits() == nil {
			t.Fatal("an idle member that is alone would ask again")
		}
		change(c)
		if c.unchangedCommits() != nil {
			t.Errorf("%s, and it would not ask again", name)
		}
	}
}

func TestEndsAreListedUnlessThePartitionIsCaughtUp(t *testing.T) {
	for name, change := range map[string]func(*Consumer, *partition){
		"it has fetched more":     func(_ *Consumer, p *partition) { p.end++ },
		"it does not fetch":       func(_ *Consumer, p *partition) { p.state = partitionStopped },
		"a transaction was open":  func(_ *Consumer, p *partition) { p.transaction = &openTransaction{} },
		"the overview shows more": func(c *Consumer, p *partition) { c.overview.partitions[p.TopicPartition].end++ },
		"the overview lacks it":   func(c *Consumer, _ *partition) { clear(c.overview.partitions) },
		"the overview has failed": func(c *Consumer, _ *partition) { c.overview.problem = "unreachable" },
	} {
		c, p := caughtUpMember(t)
		if c.mayBeBehind(p) {
			t.Fatal("a partition that is caught up would be listed")
		}
		change(c, p)
		if !c.mayBeBehind(p) {
			t.Errorf("%s, and it would not be listed", name)
		}
	}
}

func TestOnlyALargeGroupWithNothingUnwrittenIsReadLessOften(t *testing.T) {
	for _, c := range []struct {
		partitions int32
		first      groupPartition
		problem    string
		want       time.Duration
	}{
		{partitions: 999, want: 5 * time.Second},
		{partitions: 1000, want: 10 * time.Second},
		{partitions: 9000, want: 20 * time.Second},
		{partitions: 2000, first: groupPartition{end: 1}, want: 5 * time.Second},
		{partitions: 2000, first: groupPartition{unlisted: true}, want: 5 * time.Second},
		{partitions: 2000, problem: "unreachable", want: 5 * time.Second},
	} {
		o := overview{at: time.Now(), problem: c.problem, partitions: map[kafkaconn.TopicPartition]*groupPartition{}}
		for number := range c.partitions {
			o.partitions[kafkaconn.TopicPartition{Partition: number}] = &groupPartition{}
		}
		o.partitions[kafkaconn.TopicPartition{}] = &c.first
		if got := o.interval(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
