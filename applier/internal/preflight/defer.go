package preflight

import (
	"context"
	"time"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
)

// patience is how long one table's admission may keep the others waiting, if tables can fail alone.
const patience = 10 * time.Second

// Admit admits the tables that can go on now. It returns the topics of the others, which
// Restart must admit later: those that are paused or being rebuilt and, if tables can fail alone, those that
// are refused or slow.
func (g *Gate) Admit(ctx context.Context, s Survey, topics []string) (deferred []string, err error) {
	var running []runningTable
	for _, table := range naming.GroupByTable(*g.env.Config, topics) {
		requests := g.requests.Requests(table.Options.Name)
		if requests.Paused || requests.IsRebuilding() {
			deferred = append(deferred, table.Topics...)
		} else {
			running = append(running, runningTable{TableTopics: table, serial: requests.Serial})
		}
	}
	if !g.env.Config.StopFailedTable {
		overtaken, err := g.admitTogether(ctx, s, running)
		return append(deferred, overtaken...), err
	}

	for i, table := range running {
		limited, cancel := context.WithTimeout(ctx, patience)
		_, err := g.admit(limited, s, table.Topics)
		wasSlow := limited.Err() != nil
		cancel()
		if wasSlow { // the rest may be as slow
			return append(deferred, topicsOfTables(running[i:])...), ctx.Err()
		}
		if err != nil {
			deferred = append(deferred, table.Topics...)
		}
	}
	return deferred, nil
}

// runningTable is one that was neither paused nor being rebuilt, as of the request with that serial.
type runningTable struct {
	naming.TableTopics
	serial int64
}

// admitTogether admits all the tables in one call, so that its error gives one value of TAILRACE_ACCEPT_GAPS for all.
//
// Another member may rebuild a table during that call. The table then no longer matches the surveyed commits,
// and is refused. So after a refusal, admitTogether tries again without the tables that have got a new request.
// It returns the topics of those tables, for Restart to admit.
func (g *Gate) admitTogether(ctx context.Context, s Survey, tables []runningTable) (overtaken []string, err error) {
	for {
		_, refusal := g.admit(ctx, s, topicsOfTables(tables))
		if refusal == nil {
			return overtaken, nil
		}
		syncing, cancel := context.WithTimeout(ctx, kafkaconn.AttemptTimeout)
		_ = g.requests.Sync(syncing) // if it fails, the refusal stands
		cancel()

		var unchanged []runningTable
		for _, table := range tables {
			if g.requests.Requests(table.Options.Name).Serial == table.serial {
				unchanged = append(unchanged, table)
			} else {
				overtaken = append(overtaken, table.Topics...)
			}
		}
		if len(unchanged) == len(tables) {
			return nil, refusal
		}
		tables = unchanged
	}
}

func topicsOfTables(tables []runningTable) (topics []string) {
	for _, table := range tables {
		topics = append(topics, table.Topics...)
	}
	return topics
}
