//go:build e2e

// Command bench measures the built binary against real servers on loopback. Run it with `make bench`.
// A missed target is printed; only a wrong table or a failure makes it exit 1.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"tailrace/integration/internal/stack"
)

const (
	tailrace = "bin/tailrace"
	toolsDir = ".tools"

	allParts = "throughput,scaling,debezium,slow,idle,stream-debezium,stream-bigquery,stream-cpu,stream-view,duckdb-tables,duckdb-growth"
)

type bench struct {
	servers  *stack.Stack
	kafka    *stack.Kafka
	postgres *stack.Postgres
	runs     int
	// shrink divides the length of each timed load, and the sizes in stream mode.
	shrink int
	names  int
}

func (b *bench) scaled(d time.Duration) time.Duration { return d / time.Duration(b.shrink) }

func (b *bench) name(stem string) string {
	b.names++
	return fmt.Sprint(stem, b.names)
}

func main() {
	parts := flag.String("parts", allParts, "the measurements to make")
	runs := flag.Int("runs", 3, "how often to repeat each measurement that is not a latency")
	shrink := flag.Int("shrink", 1, "for a quick try, divides the length of each timed load, and the sizes in stream mode")
	flag.Parse()
	var err error
	if peers[flag.Arg(0)] != nil {
		err = runPeer(context.Background(), flag.Arg(0), flag.Arg(1))
	} else {
		b := &bench{runs: max(*runs, 1), shrink: max(*shrink, 1)}
		err = b.run(context.Background(), strings.Split(*parts, ","))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, parts []string) (err error) {
	known := map[string]func(context.Context) error{
		"throughput":      b.throughput,
		"scaling":         b.scaling,
		"debezium":        b.throughDebezium,
		"slow":            b.slowDestination,
		"idle":            b.idle,
		"stream-debezium": b.streamThroughDebezium,
		"stream-bigquery": b.streamToBigQuery,
		"stream-cpu":      b.streamCPU,
		"stream-view":     b.streamView,
		"duckdb-tables":   b.duckDBTables,
		"duckdb-growth":   b.duckDBGrowth,
	}
	if slices.ContainsFunc(parts, func(part string) bool { return known[part] == nil }) {
		return errors.New("the parts are " + allParts)
	}
	if b.servers, err = stack.New(toolsDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.servers.Close()) }()
	if b.kafka, err = b.servers.StartKafka(ctx); err != nil {
		return err
	}
	if b.postgres, err = b.servers.StartPostgres(ctx); err != nil {
		return err
	}
	for _, part := range parts {
		if err := known[part](ctx); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	return nil
}

func atMost(what string, value, target float64) {
	judge(what, value, "at most", target, value <= target)
}

func atLeast(what string, value, target float64) {
	judge(what, value, "at least", target, value >= target)
}

func judge(what string, value float64, bound string, target float64, met bool) {
	fmt.Printf("    %-38s %7.2f  target %s %v%s\n", what, value, bound, target, map[bool]string{false: ": MISSED"}[met])
}
