package applier

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/progress"
	"tailrace/internal/naming"
	"tailrace/internal/watermark"
)

// publishRestlessly is the worst case: the instance leads, and each reading has something new.
func (w *workload) publishRestlessly(streamed bool) {
	read := func(context.Context) (progress.Reading, error) {
		now := time.Now()
		reading := progress.Reading{At: now, Rows: map[progress.Key]progress.Row{}, HasStreamedTables: streamed}
		for _, topic := range w.topics {
			reading.Rows[progress.Key{Schema: "s", Table: topic}] = progress.Row{Table: watermark.Table{CompleteThrough: now, LiveThrough: now}}
		}
		return reading, nil
	}
	w.alongside = func(a *Applier) func(context.Context) { return a.newPublisher(read, func() bool { return true }).Watch }
}

func TestProgressCostOnBigQuery(t *testing.T) {
	const life = 6 * time.Hour
	var mirrorWrites []int
	for _, publishes := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorkload(t, 0, 10*time.Minute)
			if publishes {
				w.publishRestlessly(false)
			}
			w.runProcess(life)
			mirrorWrites = append(mirrorWrites, len(w.jobsSince(0, "large", "write")))
			if !publishes {
				return
			}
			share := billedFor(w.jobsSince(0, naming.ProgressTable, "")) * float64(simulatedDay/life) / float64(w.cfg.BigQuery.DailyBytes)
			interval := meanInterval(w.jobsSince(0, naming.ProgressTable, "write"))
			t.Logf("a write every %s takes %.1f%% of the default budget", interval.Round(time.Second), 100*share)
			if share > 0.03 || interval > time.Minute {
				t.Error("want at most 3%, and a write each minute")
			}
		})
	}
	if mirrorWrites[1] < mirrorWrites[0] {
		t.Errorf("the mirror was written %d times beside the progress table, and %d times alone", mirrorWrites[1], mirrorWrites[0])
	}
}

// wakeUps returns when each of the warehouse's runs began, and how long its statements went on.
func wakeUps(requests []sqlRequest) (began []time.Time, longest time.Duration) {
	var last time.Time
	for _, request := range requests {
		if request.at.Sub(last) > autoSuspend {
			began = append(began, request.at)
		}
		last = request.at
		longest = max(longest, last.Sub(began[len(began)-1]))
	}
	return began, longest
}

func TestProgressCostOnSnowflake(t *testing.T) {
	for _, mode := range []string{"merge", "stream"} {
		t.Run(mode, func(t *testing.T) {
			run := func(publishes bool) (began []time.Time, longest time.Duration) {
				synctest.Test(t, func(t *testing.T) {
					w := &workload{t: t, period: 10 * time.Minute, started: time.Now(), events: oneUpdate, topics: []string{orders}, committed: map[string]consumer.Commit{}}
					w.cfg = settings(t, slices.Concat(meteredSettings, []string{"WRITE_MODE=" + mode, "MERGE_INTERVAL=20m", "KAFKA_BROKERS=127.0.0.1:9092", "KAFKA_TOPICS=" + orders})...)
					if publishes {
						w.publishRestlessly(mode == "stream")
					}
					service := startMeteredSnowflake(t)
					w.runProcessWith(service.open(w.cfg), 63*time.Minute)
					began, longest = wakeUps(service.requests)
					if publishes {
						must(t, service.checkProgressWasPublished(len(began), mode == "stream"))
					}
				})
				return began, longest
			}
			alone, longestAlone := run(false)
			beside, longestBeside := run(true)
			t.Logf("%d wake-ups, the longest with statements for %s; without the progress table, %d and %s", len(beside), longestBeside, len(alone), longestAlone)
			if !slices.EqualFunc(alone, beside, time.Time.Equal) {
				t.Errorf("the warehouse woke at %v, and without the progress table at %v", beside, alone)
			}
			if longestBeside > longestAlone+40*time.Second {
				t.Error("the progress table kept the warehouse awake too long")
			}
		})
	}
}

// checkProgressWasPublished keeps a publisher that does nothing from passing as a cheap one.
func (m *meteredSnowflake) checkProgressWasPublished(wakeUps int, streamed bool) error {
	var writes, merged int
	for _, request := range m.requests {
		if request.table != naming.ProgressTable {
			continue
		}
		merged += request.merged
		if request.action == "write" {
			writes++
		}
	}
	const appendsInAnHour = 250
	if writes < 2*wakeUps || streamed && merged < appendsInAnHour {
		return fmt.Errorf("in %d wake-ups the progress table had %d writes, and %d of its changes were merged", wakeUps, writes, merged)
	}
	return nil
}
