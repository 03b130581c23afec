//go:build e2e

package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	someTables, manyTables = 400, 2000
	rowsOfSmallTable       = 10
	// shutdownSeconds is the default TAILRACE_SHUTDOWN_TIMEOUT, and the time that leaving the group may take.
	shutdownSeconds = 15 + 5
)

var tablesMode = flag.String("tables-mode", "merge", "the write mode of duckdb-tables: merge or stream")

// startCosts are those of a run that makes and fills the tables, and of one that then finds nothing new.
type startCosts struct{ first, restart cost }

// duckDBTables measures the many tables only once, since that takes as long as all the rest.
func (b *bench) duckDBTables(ctx context.Context) error {
	w, err := b.fillSmallTables(ctx, someTables/b.shrink)
	if err != nil {
		return err
	}
	some, err := b.measureStarts(ctx, w, b.runs)
	if err != nil {
		return err
	}
	if *tablesMode == "merge" { // stream mode has only the targets for growth
		atMost("First run, CPU-seconds", some.first.cpu.Seconds(), 20)
		atMost("Idle restart, CPU-seconds", some.restart.cpu.Seconds(), 3)
		atMost("Peak MiB", float64(max(some.first.peakMiB, some.restart.peakMiB)), 400)
	}

	w, err = b.fillSmallTables(ctx, manyTables/b.shrink)
	if err != nil {
		return err
	}
	many, err := b.measureStarts(ctx, w, 1)
	if err != nil {
		return err
	}
	atMost("First run, times the CPU", many.first.cpu.Seconds()/some.first.cpu.Seconds(), 6)
	atMost("Idle restart, times the CPU", many.restart.cpu.Seconds()/some.restart.cpu.Seconds(), 6)
	return b.interruptFirstRun(ctx, w)
}

func (b *bench) fillSmallTables(ctx context.Context, tables int) (*workload, error) {
	topics, err := b.newTopics(ctx, tables, 1)
	if err != nil {
		return nil, err
	}
	w := newWorkload(topics, tables*rowsOfSmallTable)
	_, err = b.produce(ctx, w.keys, kgo.Lz4Compression(), w.insert)
	return w, err
}

func (b *bench) measureStarts(ctx context.Context, w *workload, runs int) (costs startCosts, err error) {
	fmt.Printf("%d tables of %d rows into DuckDB in %s mode, each with one partition; median of %d\n", len(w.topics), rowsOfSmallTable, *tablesMode, runs)
	var in instance
	catchUp := func() (cost, error) { return measure(in.command(ctx, "run", "--until-caught-up"), w.keys) }
	costs.first, err = median(runs, func() (cost, error) {
		in, err = b.newInstance(ctx, "duckdb", w.topics, "TAILRACE_WRITE_MODE="+*tablesMode)
		if err != nil {
			return cost{}, err
		}
		return catchUp()
	})
	if err != nil {
		return costs, err
	}
	costs.restart, err = median(runs, catchUp)
	if err != nil {
		return costs, err
	}
	printStart("First run", costs.first)
	printStart("Idle restart", costs.restart)
	return costs, b.checkSmallTables(ctx, in, w)
}

// interruptFirstRun sends SIGTERM as soon as something is committed, when most tables are still to be written.
func (b *bench) interruptFirstRun(ctx context.Context, w *workload) error {
	in, err := b.newInstance(ctx, "duckdb", w.topics, "TAILRACE_WRITE_MODE="+*tablesMode)
	if err != nil {
		return err
	}
	cmd := in.command(ctx, "run")
	process, err := b.servers.Start("tailrace", cmd)
	if err != nil {
		return err
	}
	defer process.Kill()
	if err := b.awaitCommitted(ctx, process, in.group, 1); err != nil {
		return err
	}
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", cmd.Process.Pid))
	if err != nil {
		return err
	}
	signalled := time.Now()
	code, err := process.Terminate(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("  SIGTERM in a first run: %d threads, exit code %d\n", len(threads), code)
	atMost("Seconds to exit", time.Since(signalled).Seconds(), shutdownSeconds)
	return nil
}

func printStart(name string, c cost) {
	fmt.Printf("  %-26s %6.2f CPU-s %4d MiB, in %s\n", name, c.cpu.Seconds(), c.peakMiB, c.wall.Round(100*time.Millisecond))
}

// checkSmallTables compares each table's keys and one column with the workload's. instance.check would
// start a process for each table.
func (b *bench) checkSmallTables(ctx context.Context, in instance, w *workload) error {
	db, err := b.open(in)
	if err != nil {
		return err
	}
	defer db.Close()
	for topic, live := range w.live {
		want := map[int]string{}
		for id, n := range live {
			want[id] = columns[0].shown(n)
		}
		got, err := readFirstColumn(ctx, db, tableOf(topic))
		if err != nil {
			return err
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the mirror of %s has %v, and the source %v", topic, got, want)
		}
	}
	return nil
}

func readFirstColumn(ctx context.Context, db *sql.DB, table string) (map[int]string, error) {
	rows, err := db.QueryContext(ctx, "SELECT id, "+columns[0].name+" FROM "+table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	byKey := map[int]string{}
	for rows.Next() {
		var id int
		var value string
		if err := rows.Scan(&id, &value); err != nil {
			return nil, err
		}
		byKey[id] = value
	}
	return byKey, rows.Err()
}
