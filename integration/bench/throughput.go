//go:build e2e

package main

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

const usualEvents, usualKeys = 200_000, 50_000

// drain has Tailrace, or a peer, work through a backlog into an empty destination, and checks the result.
func (b *bench) drain(ctx context.Context, filled backlog, destination, peer string, runs int, settings ...string) (cost, error) {
	return median(runs, func() (cost, error) {
		in, err := b.newInstance(ctx, destination, filled.topics, settings...)
		if err != nil {
			return cost{}, err
		}
		cmd := in.command(ctx, "run", "--until-caught-up")
		if peer != "" {
			if cmd.Path, err = os.Executable(); err != nil {
				return cost{}, err
			}
			cmd.Args = []string{cmd.Path, peer, strconv.Itoa(filled.events)}
		}
		c, err := measure(cmd, filled.events)
		if err == nil && peer != "floor" {
			err = in.check(ctx, filled.workload, "")
		}
		if err == nil {
			_, err = b.postgres.Pool.Exec(ctx, "DROP SCHEMA "+in.group+" CASCADE")
		}
		return c, err
	})
}

func (b *bench) throughput(ctx context.Context) error {
	for _, compression := range []struct {
		name  string
		codec kgo.CompressionCodec
	}{{"lz4", kgo.Lz4Compression()}, {"uncompressed", kgo.NoCompression()}} {
		filled, err := b.fill(ctx, usualEvents, usualKeys, 1, compression.codec)
		if err != nil {
			return err
		}
		fmt.Printf("%d events of %d bytes on %d keys in 4 partitions, %s; median of %d\n", usualEvents, filled.messageBytes, usualKeys, compression.name, b.runs)
		var floor, postgres, duckDB, baseline cost
		for _, run := range []struct {
			name, destination, peer string
			cost                    *cost
			runs                    int
		}{
			{"Floor: fetch and scan", "postgres", "floor", &floor, b.runs},
			{"Tailrace into PostgreSQL", "postgres", "", &postgres, b.runs},
			{"Tailrace into DuckDB", "duckdb", "", &duckDB, b.runs},
			{"Plain baseline, one run", "postgres", "baseline", &baseline, 1},
		} {
			if *run.cost, err = b.drain(ctx, filled, run.destination, run.peer, run.runs); err != nil {
				return err
			}
			fmt.Printf("  %-26s %s\n", run.name, *run.cost)
		}
		atMost("CPU into PostgreSQL, times the floor", postgres.cpu.Seconds()/floor.cpu.Seconds(), 2)
		atMost("CPU into DuckDB, times the floor", duckDB.cpu.Seconds()/floor.cpu.Seconds(), 5)
		atLeast("Events a second, times the baseline", postgres.perSecond()/baseline.perSecond(), 5)
		atMost("Peak MiB into PostgreSQL", float64(postgres.peakMiB), 160)
	}
	return nil
}

func (b *bench) scaling(ctx context.Context) error {
	fmt.Printf("Ten times the work into PostgreSQL, lz4; the median of %d run(s)\n", b.runs)
	var usual cost
	for _, size := range []struct {
		name                 string
		events, keys, tables int
	}{
		{"As above", usualEvents, usualKeys, 1},
		{"Ten times the events", 10 * usualEvents, usualKeys, 1},
		{"Ten times events and keys", 10 * usualEvents, 10 * usualKeys, 1},
		{"The same, in ten tables", 10 * usualEvents, 10 * usualKeys, 10},
	} {
		filled, err := b.fill(ctx, size.events, size.keys, size.tables, kgo.Lz4Compression())
		if err != nil {
			return err
		}
		c, err := b.drain(ctx, filled, "postgres", "", b.runs)
		if err != nil {
			return err
		}
		if fmt.Printf("  %-26s %s\n", size.name, c); usual.events == 0 {
			usual = c
			continue
		}
		atMost("Times the CPU", c.cpu.Seconds()/usual.cpu.Seconds(), 11)
		atMost("Peak MiB", float64(c.peakMiB), 256)
	}
	return nil
}
