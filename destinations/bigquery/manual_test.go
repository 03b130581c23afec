package bigquery

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func wantInManual(t *testing.T, text string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/bigquery.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(manual), text) {
		t.Errorf("docs/bigquery.md should say %q", text)
	}
}

// settledPause is the pause of tables that are written in turn, for a day, as soon as they may be.
func settledPause(t *testing.T, tables int, billed int64) (pause time.Duration) {
	synctest.Test(t, func(*testing.T) {
		p := newPacer(2<<40, zap.NewNop())
		start := time.Now()
		for n := 0; time.Since(start) < day; n++ {
			name := fmt.Sprint("t", n%tables)
			time.Sleep(p.writePause(name))
			p.spend(name, billed)
			pause = p.pauseAfterWrite(name, 0, billed, nil)
		}
	})
	return pause
}

func TestManualHasThePacersIntervals(t *testing.T) {
	wantInManual(t, fmt.Sprintf("| 1 table, at 30 MiB a flush | %.1f s.", settledPause(t, 1, smallWrite).Seconds()))
	wantInManual(t, fmt.Sprintf("| 50 tables, at 30 MiB | %.0f s |", settledPause(t, 50, smallWrite).Seconds()))
	wantInManual(t, fmt.Sprintf("| 1 table, at 1 GiB | %.0f s |", settledPause(t, 1, 1<<30).Seconds()))
	wantInManual(t, fmt.Sprintf("| 1 table, at 100 GiB | %.0f min |", settledPause(t, 1, 100<<30).Minutes()))
}

func TestTooWideAViewIsRefusedWhereTheManualSays(t *testing.T) {
	s := newDataset("acme-analytics", "mirror", config.Routing{})
	table := schemaevo.Table{Name: "orders", Key: []string{"id"}, Columns: []schemaevo.Column{column("id", typing.Int)}, Streaming: schemaevo.Streamed}
	for i := range 2000 {
		table.Columns = append(table.Columns, column(fmt.Sprintf("%020d", i), typing.Int))
	}
	fits := s.columnsThatFit(table)
	wantInManual(t, fmt.Sprintf("about %d columns", fits/50*50))
	for _, width := range []int{fits + 1, fits} {
		table.Columns = table.Columns[:width]
		_, err := s.liveQuery(table, plannedColumns(table))
		isRefused := err != nil && strings.Contains(err.Error(), fmt.Sprintf("about %d of them: exclude", fits))
		if isRefused != (width > fits) {
			t.Errorf("%d columns, of which %d fit, gave %v", width, fits, err)
		}
	}
}
