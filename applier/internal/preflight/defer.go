package preflight

import (
	"context"
	"time"

	"tailrace/internal/naming"
)

// patience is how long one table's admission may keep the others waiting, if tables can fail alone.
const patience = 10 * time.Second

// Admit admits the tables that can go on now. It returns the topics of the others, which
// Restart must admit later: those that are paused or being rebuilt and, if tables can fail alone, those that
// are refused or slow.
func (g *Gate) Admit(ctx context.Context, s Survey, topics []string) (deferred []string, err error) {
	var running []naming.TableTopics
	for _, table := range naming.GroupByTable(*g.env.Config, topics) {
		if g.awaitsRestart(table.Options.Name) {
			deferred = append(deferred, table.Topics...)
		} else {
			running = append(running, table)
		}
	}
	if !g.env.Config.StopFailedTable {
		// One call has one error, whose value for TAILRACE_ACCEPT_GAPS covers all tables.
		_, err := g.admit(ctx, s, topicsOfTables(running))
		return deferred, err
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

func (g *Gate) awaitsRestart(table string) bool {
	requests := g.requests(table)
	return requests.Paused || requests.IsRebuilding()
}

func topicsOfTables(tables []naming.TableTopics) (topics []string) {
	for _, table := range tables {
		topics = append(topics, table.Topics...)
	}
	return topics
}
