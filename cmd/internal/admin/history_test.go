package admin

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"tailrace/internal/metrics"
)

func statusAt(seconds int64, tables ...metrics.Table) metrics.Status {
	return metrics.Status{Started: time.Unix(0, 0), Now: time.Unix(seconds, 0), Tables: tables}
}

func tableWith(name string, lag float64, events int64) metrics.Table {
	return metrics.Table{Name: name, LagSeconds: lag, Events: metrics.Events{Applied: events - 1, Stale: 1}}
}

func plotsJSON(t *testing.T, p plots) string {
	t.Helper()
	text, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestHistoryTurnsCountsIntoRates(t *testing.T) {
	var h history
	if got, want := plotsJSON(t, h.plots([]string{"a"})), `{"times":[],"all":{"lag_seconds":[],"group_lag_seconds":[],"events_per_second":[]},"tables":{}}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	h.add(statusAt(2, tableWith("a", 0.123, 10)))
	known := statusAt(6, tableWith("a", 3, 30), tableWith("late", 7, 2))
	known.GroupKnown = true
	known.Tables[1].Group = &metrics.Progress{LagSeconds: 9}
	h.add(known)
	h.add(statusAt(6, tableWith("a", 0, 32), tableWith("late", 0, 2))) // the clock was set back
	want := `{"times":[2000,6000,6000],"all":{"lag_seconds":[0.12,7,0],"group_lag_seconds":[null,9,null],"events_per_second":[5,5.5,1]},` +
		`"tables":{"late":{"lag_seconds":[7,0],"group_lag_seconds":[9,null],"events_per_second":[0.5,0]}}}`
	if got := plotsJSON(t, h.plots([]string{"late", "unknown"})); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestHistoryOf500TablesStaysSmall(t *testing.T) {
	var h history
	tables, names := make([]metrics.Table, 500), make([]string, 500)
	const samples = 2 * samplesKept
	for n := range int64(samples) {
		for i := range tables {
			names[i] = "table_" + strconv.Itoa(i)
			tables[i] = tableWith(names[i], float64(n)/7, n*12345)
		}
		h.add(statusAt(2*(n+1), tables...))
	}
	var held int
	for _, kept := range h.tables {
		held += 4 * (cap(kept.Lag) + cap(kept.GroupLag) + cap(kept.Rate))
	}
	onePage := h.plots(names[:25])
	if sent := len(plotsJSON(t, onePage)); held > 1<<20 || sent > 96<<10 {
		t.Errorf("it holds %d bytes, and sends %d for one page of tables", held, sent)
	}
	if times := onePage.Times; len(times) != samplesKept || times[0] != 2000*(samplesKept+1) || times[samplesKept-1] != 2000*samples {
		t.Errorf("it kept the times %v", times)
	}
	h.add(statusAt(1000, tables[0]))
	if len(h.tables) != 1 {
		t.Errorf("it keeps %d tables, of which the status has one", len(h.tables))
	}
}
