package applier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/tablewriter"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/cost"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
	"tailrace/internal/tablesize"
)

// A change of the workload has 500 bytes: an integer key and six texts.
const (
	workloadTexts     = 6
	workloadTextBytes = 82
	changesPerSecond  = 100
	simulatedDay      = 24 * time.Hour
)

// workload is tables that each have 100 changes a second on scattered keys. The real consumer, table writers and
// BigQuery destination run it on a fake clock. One event stands for all of a table's changes in a period.
type workload struct {
	t       *testing.T
	cfg     config.Config
	period  time.Duration
	started time.Time
	topics  []string
	// events gives a topic's records of one period, which are equally many in each.
	events func(period int) []*kgo.Record
	// alongside, unless nil, gives a process more work to do while it consumes.
	alongside func(*Applier) func(context.Context)
	*pricedBigQuery

	mu        sync.Mutex
	committed map[string]consumer.Commit
}

// newWorkload has some tables of 1 GiB, and one of 100 GiB.
func newWorkload(t *testing.T, smallTables int, period time.Duration, pairs ...string) *workload {
	sizes := map[string]float64{"large": 100 << 30}
	for i := range smallTables {
		sizes[fmt.Sprint("small", i)] = 1 << 30
	}
	w := &workload{t: t, period: period, started: time.Now(), events: oneUpdate, committed: map[string]consumer.Commit{}}
	for _, table := range slices.Sorted(maps.Keys(sizes)) {
		w.topics = append(w.topics, "shop.public."+table)
	}
	w.cfg = settings(t, slices.Concat(pricedSettings, pairs, []string{"KAFKA_BROKERS=127.0.0.1:9092", "KAFKA_TOPICS=" + strings.Join(w.topics, ",")})...)
	w.pricedBigQuery = startPricedBigQuery(t, sizes, changesPerSecond*period.Seconds())
	return w
}

var errKilled = errors.New("killed")

// runProcess starts Tailrace afresh, and kills it after the given time.
func (w *workload) runProcess(life time.Duration) { w.runProcessWith(w.open(w.cfg), life) }

func (w *workload) runProcessWith(dest destinations.Destination, life time.Duration) {
	defer synctest.Wait() // for the model, which may still be ending a request
	defer func() { must(w.t, dest.Close()) }()
	a := New(w.cfg, dest, zap.NewNop())
	ctx := w.t.Context()
	assignment := kmsg.OffsetFetchResponseGroup{}
	client := &workloadClient{workload: w, next: map[string]int64{}}
	for _, topic := range w.topics {
		// So does the gate, which needs a broker.
		must(w.t, a.env.NewWriter(w.cfg.TableFor(topic), tablewriter.BadEventPolicy{}).Describe(ctx, nil))
		commit := w.committed[topic]
		client.next[topic] = commit.Offset.Offset
		partition := kmsg.OffsetFetchResponseGroupTopicPartition{Offset: commit.Offset.Offset, Metadata: &commit.Metadata}
		assignment.Topics = append(assignment.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: topic, Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{partition}})
	}
	connect := func(*consumer.Consumer) (consumer.Client, error) { return client, nil }
	member, _, err := a.join(ctx, memberParts{connect: connect, topics: neverGrown{}, requests: noRequests{}, store: &modelLetters{}})
	must(w.t, err)
	must(w.t, member.Assigned(ctx, nil, &kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{assignment}}))
	var background []func(context.Context)
	if w.alongside != nil {
		background = append(background, w.alongside(a))
	}
	err = member.Consume(ctx, func(ctx context.Context) error { return errors.Join(retry.Sleep(ctx, life), errKilled) }, background...)
	if !errors.Is(err, errKilled) {
		w.t.Fatalf("the process ended with %v", err)
	}
}

// workloadColumns are the texts of a change.
func workloadColumns() string {
	var columns []string
	for i := range workloadTexts {
		columns = append(columns, fmt.Sprintf(`"text%d":"%s"`, i, strings.Repeat("x", workloadTextBytes)))
	}
	return strings.Join(columns, ",")
}

func oneUpdate(period int) []*kgo.Record {
	return []*kgo.Record{change("u", 1_000_000+period, period+1, workloadColumns())}
}

// workloadClient gives each topic its events in the middle of each period.
type workloadClient struct {
	consumer.Client
	*workload
	next map[string]int64
}

func (c *workloadClient) PollRecords(ctx context.Context, _ int) kgo.Fetches {
	perPeriod := int64(len(c.events(0)))
	producedAt := func(offset int64) time.Time {
		return c.started.Add(c.period/2 + time.Duration(offset/perPeriod)*c.period)
	}
	earliest := slices.Min(slices.Collect(maps.Values(c.next)))
	if retry.Sleep(ctx, time.Until(producedAt(earliest))) != nil {
		return nil
	}
	var fetch kgo.Fetch
	for _, topic := range c.topics {
		var partition kgo.FetchPartition
		for ; !producedAt(c.next[topic]).After(time.Now()); c.next[topic]++ {
			offset := c.next[topic]
			r := c.events(int(offset / perPeriod))[offset%perPeriod]
			r.Topic = topic
			r.Offset = offset
			r.Timestamp = producedAt(offset)
			partition.Records = append(partition.Records, r)
		}
		partition.LastStableOffset = c.next[topic]
		fetch.Topics = append(fetch.Topics, kgo.FetchTopic{Topic: topic, Partitions: []kgo.FetchPartition{partition}})
	}
	return kgo.Fetches{fetch}
}

func (*workloadClient) AllowRebalance()         {}
func (*workloadClient) CloseAllowingRebalance() {}

func (c *workloadClient) Commit(_ context.Context, commits map[kafkaconn.TopicPartition]consumer.Commit) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, commit := range commits {
		c.committed[id.Topic] = commit
	}
	return nil
}

// jobsSince returns the jobs of one kind for a table, or with empty texts for any.
func (w *workload) jobsSince(from time.Duration, table, work string) []pricedJob {
	return slices.DeleteFunc(slices.Clone(w.jobs), func(j pricedJob) bool {
		return j.at.Sub(w.started) < from || table != "" && j.table != table || work != "" && j.work != work
	})
}

func billedFor(jobs []pricedJob) (sum float64) {
	for _, j := range jobs {
		sum += float64(j.billed)
	}
	return sum
}

func meanInterval(jobs []pricedJob) time.Duration {
	return jobs[len(jobs)-1].at.Sub(jobs[0].at) / time.Duration(len(jobs)-1)
}

func TestAWeekOfStreamingIntoBigQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const days = 7
		w := newWorkload(t, 50, 30*time.Minute, "WRITE_MODE=stream")
		w.runProcess(days * simulatedDay)

		appends := w.appended * dollarsPerByteWritten / days
		queried := billedFor(w.jobs) / days
		merges := queried * dollarsPerByteQueried
		small := meanInterval(w.jobsSince(simulatedDay, "small0", "merge script"))
		large := meanInterval(w.jobsSince(simulatedDay, "large", "merge script"))
		t.Logf("$%.2f a day for appends and $%.2f for merges; a small table merges every %s, and the large one every %s; %d connections",
			appends, merges, small.Round(time.Minute), large.Round(time.Minute), w.mostConnections)
		if appends+merges > 20 || queried > float64(w.cfg.BigQuery.DailyBytes) {
			t.Error("that is over $20, or over the budget")
		}
		if small > 3*time.Hour || large > 18*time.Hour || w.mostConnections > 16 {
			t.Error("the merges are too rare, or the connections too many")
		}
		for _, topic := range w.topics {
			if produced := int64(days * simulatedDay / w.period); w.committed[topic].Offset.Offset != produced {
				t.Errorf("%s is committed up to %d of %d", topic, w.committed[topic].Offset.Offset, produced)
			}
			w.checkJobsAreAtMerges(w.cfg.TableFor(topic).Name)
		}
		w.checkEstimate(appends+merges, small, large)
	})
}

// checkJobsAreAtMerges also checks that no change has waited for over a day.
func (w *workload) checkJobsAreAtMerges(table string) {
	merges := w.jobsSince(0, table, "merge script")
	for _, job := range w.jobsSince(2*time.Hour, table, "") {
		isNear := func(merge pricedJob) bool { return job.at.Sub(merge.at).Abs() < 3*time.Minute }
		wasCutShort := time.Since(job.at) < 3*time.Minute
		if !slices.ContainsFunc(merges, isNear) && !wasCutShort {
			w.t.Fatalf("a job between merges: %+v", job)
		}
		if job.waited > simulatedDay {
			w.t.Fatalf("a change waited too long: %+v", job)
		}
	}
}

// checkEstimate holds what `tailrace check` would say against the simulation.
func (w *workload) checkEstimate(dollars float64, small, large time.Duration) {
	var tables []cost.Table
	for _, topic := range w.topics {
		options := w.cfg.TableFor(topic)
		size := tablesize.Size{Bytes: int64(w.mirrorBytes[options.Name]), Rows: int64(w.tables[options.Name].rows)}
		target := cost.Target{Size: size, KeyBytes: 8, ChangeBytes: w.tables[options.Name+"__changes"].width()}
		tables = append(tables, cost.Table{Options: options, Partitions: 1, ChangesPerSecond: changesPerSecond, Targets: []cost.Target{target}})
	}
	warehouse, _ := cost.For(w.cfg)
	estimate := warehouse.Estimate(tables)
	wantNear := func(what string, estimated, simulated, margin float64) {
		w.t.Logf("%s: estimated %.3g, simulated %.3g", what, estimated, simulated)
		if math.Abs(estimated/simulated-1) > margin {
			w.t.Errorf("they are more than %.0f%% apart", margin*100)
		}
	}
	wantNear("dollars a day", estimate.Dollars, dollars, 0.1)
	wantNear("hours between merges of the large table", estimate.Tables[0].Interval.Hours(), large.Hours(), 0.2)
	wantNear("hours between merges of a small table", estimate.Tables[1].Interval.Hours(), small.Hours(), 0.2)
}

func TestBudgetSurvivesACrashLoop(t *testing.T) {
	for mode, work := range map[string]string{"merge": "write", "stream": "merge script"} {
		t.Run(mode, func(t *testing.T) {
			// spend returns the bytes billed a day, and how many writes or merges there were.
			spend := func(life time.Duration) (billed float64, jobs int) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorkload(t, 4, 5*time.Minute, "WRITE_MODE="+mode, "BIGQUERY_DAILY_BYTES=600GiB")
					for time.Since(w.started) < simulatedDay {
						w.runProcess(life)
					}
					billed = billedFor(w.jobs)
					jobs = len(w.jobsSince(0, "", work))
				})
				return billed, jobs
			}
			calm, calmJobs := spend(simulatedDay)
			crashing, crashingJobs := spend(10 * time.Minute)
			t.Logf("%.0f GiB a day and %d jobs with 144 restarts a day; %.0f GiB and %d with none", crashing/(1<<30), crashingJobs, calm/(1<<30), calmJobs)
			if crashing > calm*1.1 {
				t.Error("the restarts cost over a tenth more")
			}
			if crashingJobs < calmJobs*2/3 {
				t.Error("the restarts held the tables back")
			}
		})
	}
}
