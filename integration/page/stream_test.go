//go:build e2e

package page

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"tailrace/internal/metrics"
)

// withStatus serves the instance with its status amended, for states that take hours or BigQuery to reach.
func (i *instance) withStatus(amend func(*metrics.Status)) (address string) {
	i.t.Helper()
	target, err := url.Parse(i.url)
	must(i.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.Path != "/v1/status" {
			return nil
		}
		defer response.Body.Close()
		var status metrics.Status
		if err := json.NewDecoder(response.Body).Decode(&status); err != nil {
			return err
		}
		amend(&status)
		body, err := json.Marshal(status)
		response.Body = io.NopCloser(bytes.NewReader(body))
		response.Header.Del("Content-Length")
		return err
	}
	server := httptest.NewServer(proxy)
	i.t.Cleanup(server.Close)
	return server.URL
}

func TestMergeLagAndATooLowBudgetAreShown(t *testing.T) {
	tailrace := newInstance(t, []string{"shop.public.a_plain", "shop.public.b_merged", "shop.public.c_paused", "shop.public.d_overdue", "shop.public.e_costly"})
	tailrace.start()
	address := tailrace.withStatus(func(s *metrics.Status) {
		s.Table("b_merged").Stream = &metrics.Stream{MergeIntervalSeconds: 3600}
		paused := s.Table("c_paused")
		paused.Stream = &metrics.Stream{MergeLagSeconds: 10800, MergeIntervalSeconds: 3600, MergePauseSeconds: 14400, NextMerge: s.Now.Add(time.Hour)}
		paused.Merges = 3
		paused.LastMerge = time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC)
		s.Table("d_overdue").Stream = &metrics.Stream{MergeLagSeconds: 5400, MergeIntervalSeconds: 3600, NextMerge: s.Now.Add(-30 * time.Minute)}
		s.Table("e_costly").BudgetTooLow = true
	})
	b := startBrowser(t, tailrace.servers)
	b.open(address)

	// Trouble comes first.
	b.wantText("#tables tr:nth-child(1)", "e_costly", "budget is too low", "TAILRACE_WRITE_MODE=stream", "TAILRACE_BIGQUERY_DAILY_BYTES")
	b.wantText("#tables tr:nth-child(2) .merge.bad", "Merge lag 90 min, next merge due 30 min ago")
	b.wantText("#tables tr:nth-child(3)", "a_plain")
	b.wantCount("#tables tr:nth-child(3) small", 0)
	b.wantText("#tables tr:nth-child(4) .merge.quiet", "Nothing to merge")
	b.wantText("#tables tr:nth-child(5) .merge.quiet", "Merge lag 3 h, next merge in 60 min")
	b.screenshot("merges")

	b.click("#tables tr:nth-child(5) button")
	b.wantText("#table-facts", "Merge lag", "in 60 min", "4 h, for the budget", "3, last at 2026-03-01 09:00:00 UTC")
	b.click("#table-dialog .close")
	b.click("#tables tr:nth-child(1) button")
	b.wantText("#table-facts", "TAILRACE_WRITE_MODE=stream")
	b.wantEqual(`document.querySelector("#table-facts").innerText.includes("Merge lag")`, "false")
	b.click("#table-dialog .close")

	fitsANarrowDarkScreen(b)
	b.wantNoComplaints()
}

func TestMergeLagRisesWhileAChangeWaits(t *testing.T) {
	// With this interval, no tick falls within the test.
	tailrace := newInstance(t, []string{topic}, "TAILRACE_WRITE_MODE=stream", "TAILRACE_MERGE_INTERVAL=876000h")
	tailrace.insert(topic, 1, object{"amount": 5})
	tailrace.start()
	b := startBrowser(t, tailrace.servers)
	b.open(tailrace.url)

	b.wantText("#tables .merge.quiet", "Merge lag", "next merge in")
	b.wantEqual(`document.querySelector("#tables .merge").innerText.match(/lag ([\d.]+) s/)[1] > 1`, "true")
	b.click("#tables button")
	b.wantText("#table-facts", "1 applied", "Merge interval", "36500 days")
}
