//go:build e2e

package page

import (
	"fmt"
	"testing"
	"time"

	"tailrace/internal/metrics"
)

func rowOf(table string) string { return fmt.Sprintf("#tables tr[data-key=%q]", table) }

// wantOnScreen waits until the first element that matches lies wholly within the window.
func (b browser) wantOnScreen(selector string) {
	b.t.Helper()
	b.wantEqual(fmt.Sprintf("(r => r.height > 0 && r.top >= 0 && r.bottom <= innerHeight)(document.querySelector(%q).getBoundingClientRect())", selector), "true")
}

// TestTwoInstancesShowAHungWriteAndHoursOfLag has nothing amended: a lock hangs one mirror, and a trigger slows another.
func TestTwoInstancesShowAHungWriteAndHoursOfLag(t *testing.T) {
	t.Parallel()
	const hung, slow, quiet = "shop.public.hung", "shop.public.slow", "shop.public.quiet"
	first := newInstance(t, []string{hung, slow, quiet}, "TAILRACE_BATCH_ROWS=5", "TAILRACE_KAFKA_SESSION_TIMEOUT=6s")
	warehouse, err := first.servers.StartPostgres(t.Context())
	must(t, err)
	first.env = append(first.env, "TAILRACE_DESTINATION=postgres", "TAILRACE_POSTGRES_LOCK_TIMEOUT=4m",
		fmt.Sprintf("TAILRACE_POSTGRES_URL=postgres://postgres@%s/postgres?sslmode=disable", warehouse.Addr))
	for _, name := range []string{hung, slow, quiet} {
		first.insertAt(time.Now().Add(-7*24*time.Hour), name, 0, object{})
	}
	first.start()
	second := first.peer()
	second.start()
	b := startBrowser(t, first.servers)
	b.open(second.url)
	b.wantText("#verdict.good", "Every table keeps up")
	b.wantText("#tables", "an event of 7 days ago")

	_, err = warehouse.Pool.Exec(t.Context(), `
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); RETURN NEW; END';
		CREATE TRIGGER dawdle BEFORE INSERT ON slow FOR EACH ROW EXECUTE FUNCTION dawdle()`)
	must(t, err)
	lock, err := warehouse.Pool.Begin(t.Context())
	must(t, err)
	defer func() { must(t, lock.Rollback(t.Context())) }()
	_, err = lock.Exec(t.Context(), "LOCK TABLE hung")
	must(t, err)
	hoursAgo := time.Now().Add(-3 * time.Hour)
	first.insertAt(hoursAgo, hung, 1, object{})
	for id := range int64(1000) {
		first.insertAt(hoursAgo, slow, id+1, object{})
	}

	// Whichever instance owns a table, the other shows the same.
	for _, url := range []string{first.url, second.url} {
		b.open(url)
		b.wantText(rowOf("hung"), "behind", "3 h", "↗ falling behind")
		b.wantText(rowOf("slow"), "behind", "3 h", "↘ catching up, about")
		b.wantText("#tables tr:last-child", "quiet", "0 s")
		b.wantText("#all-lag", "3 h")
		b.wantEqual("document.title", "✖ 2 tables behind · Tailrace")
	}
	b.screenshot("behind")
	b.emulate("light", 360)
	b.wantText("#verdict.bad", "2 tables behind", "hung (3 h)", "slow (3 h)")
	b.wantOnScreen("#verdict")
	b.screenshot("behind-narrow")

	first.cluster.Close()
	b.wantText("#verdict.bad", "Kafka is unreachable")
	b.wantText("#all-lag strong", "unknown")
	b.wantText(rowOf("quiet")+" .state", "unknown")
	b.wantText(rowOf("quiet")+" [data-label=Lag]", "unknown")
	b.screenshot("no-kafka")
	b.wantNoComplaints()
}

func TestStoppedTablesSayWhy(t *testing.T) {
	const failure = `permission denied for table <b class="injected">d_failed</b>: grant it, and run tailrace table resume`
	tailrace := newInstance(t, []string{"shop.public.a_recovered", "shop.public.b_rebuilt", "shop.public.c_stalled", "shop.public.d_failed"})
	tailrace.start()
	address := tailrace.withStatus(func(s *metrics.Status) {
		s.Table("a_recovered").LastError = "the warehouse is busy"
		s.Table("a_recovered").LastErrorAt = s.Now
		s.Table("b_rebuilt").Rebuilding = true
		s.Table("b_rebuilt").RowsToPrune = 15
		s.Table("c_stalled").State = metrics.Stalled
		s.Table("c_stalled").Group = &metrics.Progress{LagSeconds: 10800, RecordsBehind: 1200, StuckSeconds: 600, Trend: metrics.FallingBehind}
		s.Table("d_failed").State = metrics.Failed
		s.Table("d_failed").Failure = failure
	})
	b := startBrowser(t, tailrace.servers)
	b.open(address)

	b.wantText("#tables tr:nth-child(1)", "d_failed", failure)
	b.wantText("#tables tr:nth-child(2)", "c_stalled", "1,200 waiting, and no progress for 10 min")
	b.wantText("#tables tr:nth-child(3)", "b_rebuilt", "Being rebuilt", "The latest snapshot lacks 15 rows")
	b.wantText("#verdict", "1 table with rows to prune: b_rebuilt")
	b.wantCount(rowOf("a_recovered")+" small", 0)
	b.wantEqual("document.title", "✖ 1 table failed, 1 table stalled · Tailrace")
	b.screenshot("stopped")
	b.click(rowOf("d_failed") + " button")
	b.wantText("#table-failure", failure)
	b.wantText(`#table-pause[aria-disabled="true"]`, "Resume")
	b.screenshot("failed")
	b.wantCount(".injected", 0)
	b.wantNoComplaints()
}
