package bigquery

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	day = 24 * time.Hour
	// smallWrite is the minimum for the fence, the mirror and its deletes.
	smallWrite = 3 * minimumBilled
	noBudget   = 1 << 62
)

// quotas are from BigQuery's page "Quotas and limits". A name with a colon counts per method or table.
var quotas = map[string]rate{
	"requests:":      {100, time.Second},
	"DML:":           {25, 10 * time.Second},
	"metadata:":      {5, 10 * time.Second},
	"modifications:": {1500, day},
	"loads":          {100_000, day},
}

// meter answers every request at once with success, and counts it against the quotas.
type meter struct {
	t *testing.T
	// cost is what a write to each table is billed, beyond the minimum.
	cost map[string]int64

	mu     sync.Mutex
	counts map[string][]time.Time
	writes map[string]int
	billed int64
}

// count refuses a call beyond the quota. DML counts as a metadata update, but is never refused as one.
func (m *meter) count(quota, of string, enforced bool) {
	times, limit := append(m.counts[quota+of], time.Now()), quotas[quota]
	m.counts[quota+of] = times
	if n := len(times) - limit.calls - 1; enforced && n >= 0 && time.Since(times[n]) < limit.within && !m.t.Failed() {
		m.t.Errorf("%s %s: more than %d in %s", quota, of, limit.calls, limit.within)
	}
}

func (m *meter) RoundTrip(r *http.Request) (*http.Response, error) {
	var body struct{ Labels map[string]string }
	if r.Body != nil {
		text, _ := io.ReadAll(r.Body)
		// Skipping the SQL keeps a simulated day quick.
		if _, labels, found := strings.Cut(string(text), `"labels":`); found {
			_ = json.NewDecoder(strings.NewReader(labels)).Decode(&body.Labels)
		}
	}
	table, work := body.Labels["tailrace_table"], body.Labels["tailrace"]
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count("requests:", r.Method+" "+work, true)
	var billed int64
	switch work {
	case "write", "sweep":
		m.count("DML:", table, true)
		m.count("metadata:", table, false)
		if billed = minimumBilled; work == "write" {
			billed = smallWrite + m.cost[table]
			m.writes[table]++
		}
	case "evolve":
		m.count("metadata:", table, true)
		m.count("modifications:", table, true)
	case "load":
		m.count("loads", "", true)
	}
	m.billed += billed
	reply := fmt.Sprintf(`{"jobComplete": true, "rows": [{"f": [{"v": "0"}, {"v": "1"}]}], "totalBytesBilled": "%d"}`, billed)
	if work == "load" || r.Method == http.MethodGet {
		reply = `{"jobReference": {"jobId": "j"}, "configuration": {"load": {}}, "status": {"state": "DONE"}, "statistics": {"load": {"outputRows": "1"}}}`
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

// load is an instance whose tables always have changes. Each sweeps and gets two columns, t0 every
// hour and the others, to keep a simulated day quick, every twelve.
type load struct {
	tables                int
	interval, length      time.Duration
	dailyBytes, bulkBytes int64
	cost                  map[string]int64
}

func (l load) run(t *testing.T, check func(m *meter, logs *observer.ObservedLogs)) {
	synctest.Test(t, func(t *testing.T) {
		m := &meter{t: t, cost: l.cost, counts: map[string][]time.Time{}, writes: map[string]int{}}
		core, logs := observer.New(zap.WarnLevel)
		cfg := config.BigQuery{Project: "p", Dataset: "d", Endpoint: "http://127.0.0.1:1", DailyBytes: l.dailyBytes, BulkBytes: l.bulkBytes, StatementTimeout: time.Minute}
		d, err := connect(t.Context(), cfg, &http.Client{Transport: m}, zap.New(core))
		if err != nil {
			t.Fatal(err)
		}
		var workers sync.WaitGroup
		for i := range l.tables {
			workers.Go(func() {
				if err := l.writeTable(t, d, fmt.Sprint("t", i)); err != nil {
					t.Error(err)
				}
			})
		}
		workers.Wait()
		check(m, logs)
	})
}

func (l load) writeTable(t *testing.T, d *destination, name string) error {
	table := schemaevo.Table{Name: name, Key: []string{"id"}, Columns: []schemaevo.Column{column("id", typing.Int)}}
	batch := destinations.Batch{Table: table, Rows: []cdc.Row{row(cdc.Upsert, typing.NewInt(1))}}
	upkeep := 12 * time.Hour
	if name == "t0" {
		upkeep = time.Hour
	}
	for start, due := time.Now(), upkeep; time.Since(start) < l.length; {
		result, err := d.Write(t.Context(), batch)
		if err == nil && time.Since(start) > due {
			due += upkeep
			err = d.ForgetDeletes(t.Context(), table, start)
			for i := 0; i < 2 && err == nil; i++ {
				err = d.alter(t.Context(), d.addColumns(name, table.Columns))
			}
		}
		if err != nil {
			return err
		}
		time.Sleep(max(l.interval, result.Pause))
	}
	return nil
}

func TestDayOfFiftyTablesKeepsTheBudget(t *testing.T) {
	t.Parallel()
	const budget = 2 << 40
	l := load{tables: 50, interval: 2 * time.Second, length: day, dailyBytes: budget, bulkBytes: 1 << 20, cost: map[string]int64{}}
	for i := range 49 {
		l.cost[fmt.Sprint("t", i)] = 1 << 30
	}
	l.run(t, func(m *meter, logs *observer.ObservedLogs) {
		t.Logf("billed %d GiB; a table of 1 GiB was written %d times, and a small one %d", m.billed>>30, m.writes["t0"], m.writes["t49"])
		if m.billed > budget || m.billed < budget*9/10 {
			t.Errorf("the day was billed %d bytes, want just under %d", m.billed, budget)
		}
		if m.writes["t49"] < 20*m.writes["t0"] {
			t.Error("the expensive tables did not bear the stretching")
		}
		if logs.FilterField(zap.String("table", "t0")).Len() == 0 {
			t.Error("the stretching was not logged")
		}
	})
}

func TestExpensiveTableDoesNotSlowACheapOne(t *testing.T) {
	t.Parallel()
	l := load{tables: 2, interval: 2 * time.Minute, length: day, dailyBytes: 2 << 40, bulkBytes: 1 << 20, cost: map[string]int64{"t0": 20 << 30}}
	l.run(t, func(m *meter, _ *observer.ObservedLogs) {
		if m.billed > l.dailyBytes || m.writes["t1"] < 718 {
			t.Errorf("billed %d GiB, and the cheap table was written %d times, want at most 2048 and a write every two minutes", m.billed>>30, m.writes["t1"])
		}
	})
}

func TestTwoSecondFlushesFitTheQuotasUnslowed(t *testing.T) {
	t.Parallel()
	// An hour has more flushes than any quota of a table allows in a day.
	for _, l := range []load{{tables: 1, length: time.Hour}, {tables: 50, length: 20 * time.Second}} {
		l.interval, l.dailyBytes, l.bulkBytes = 2*time.Second, noBudget, 1<<20
		l.run(t, func(m *meter, _ *observer.ObservedLogs) {
			if want := int(l.length/l.interval) * 99 / 100; m.writes["t0"] < want || len(m.counts["loads"]) > 0 {
				t.Errorf("%d tables: %d writes each and %d loads, want %d and none", l.tables, m.writes["t0"], len(m.counts["loads"]), want)
			}
		})
	}
}

func TestWritersThatIgnorePausesArePaced(t *testing.T) {
	t.Parallel()
	for _, tables := range []int{1, 150} {
		l := load{tables: tables, interval: time.Millisecond, length: 12 * time.Second, dailyBytes: noBudget, bulkBytes: 1 << 20}
		l.run(t, func(m *meter, _ *observer.ObservedLogs) {
			if m.writes["t0"] < 3 {
				t.Errorf("one of %d tables was written only %d times", tables, m.writes["t0"])
			}
		})
	}
}

func TestBacklogFitsTheDailyLoads(t *testing.T) {
	t.Parallel()
	l := load{tables: 10, interval: time.Second, length: 14 * time.Minute, dailyBytes: noBudget}
	l.run(t, func(m *meter, _ *observer.ObservedLogs) {
		if daily := len(m.counts["loads"]) * int(day/l.length); daily == 0 || daily > quotas["loads"].calls {
			t.Errorf("a day like this has %d loads", daily)
		}
	})
}

func TestWritersLeaveGapsForEachOther(t *testing.T) {
	p := newPacer(noBudget, zap.NewNop())
	if alone := p.pauseAfterWrite("t", 3*time.Second, smallWrite, nil); alone != time.Second {
		t.Errorf("a lone writer pauses %s after 3s, want 1s", alone)
	}
	p.pauseAfterWrite("t", time.Second, 0, errConflict)
	if shared := p.pauseAfterWrite("t", 3*time.Second, smallWrite, nil); shared < 3*time.Second {
		t.Errorf("after a conflict a writer pauses %s, which leaves no room for another's 3s", shared)
	}
}
