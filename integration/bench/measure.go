//go:build e2e

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tailrace/integration/internal/stack"
)

// cost is what one process took to work through some events.
type cost struct {
	events    int
	wall, cpu time.Duration
	peakMiB   int64
}

func (c cost) perSecond() float64    { return float64(c.events) / c.wall.Seconds() }
func (c cost) perCPUSecond() float64 { return float64(c.events) / c.cpu.Seconds() }

func (c cost) String() string {
	return fmt.Sprintf("%8.0f events/s %8.0f events/CPU-s %6.2f CPU-s %4d MiB", c.perSecond(), c.perCPUSecond(), c.cpu.Seconds(), c.peakMiB)
}

// measure runs a command to its end. Peak memory is sampled from /proc, since the kernel's own count
// for a child starts at its parent's.
func measure(cmd *exec.Cmd, events int) (cost, error) {
	var log bytes.Buffer
	cmd.Stderr = &log
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return cost{}, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for c := (cost{events: events}); ; {
		select {
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(rest, &c.peakMiB)
				c.peakMiB >>= 10
			}
		case err := <-ended:
			if err != nil {
				return c, fmt.Errorf("%s: %w\n%s", cmd, err, &log)
			}
			c.wall, c.cpu = time.Since(started), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
			return c, nil
		}
	}
}

// median runs once the given number of times, and returns the run with the median CPU time.
func median(runs int, once func() (cost, error)) (cost, error) {
	var costs []cost
	for range runs {
		c, err := once()
		if err != nil {
			return c, err
		}
		costs = append(costs, c)
	}
	slices.SortFunc(costs, func(a, b cost) int { return int(a.cpu - b.cpu) })
	return costs[runs/2], nil
}

// instance is the settings of one consumer group, with an empty destination of its own.
type instance struct {
	group       string
	destination string
	duckDBPath  string
	env         []string
}

func (b *bench) newInstance(ctx context.Context, destination string, topics []string, more ...string) (instance, error) {
	group := b.name("mirror")
	dir, err := b.servers.Dir(group)
	if err == nil {
		_, err = b.postgres.Pool.Exec(ctx, "CREATE SCHEMA "+group)
	}
	duckDBPath := filepath.Join(dir, "mirror.duckdb")
	return instance{group, destination, duckDBPath, slices.Concat([]string{
		"TAILRACE_KAFKA_BROKERS=" + b.kafka.Addr, "TAILRACE_KAFKA_TOPICS=" + strings.Join(topics, ","), "TAILRACE_KAFKA_GROUP=" + group,
		"TAILRACE_DESTINATION=" + destination, "TAILRACE_DUCKDB_PATH=" + duckDBPath,
		"TAILRACE_POSTGRES_URL=" + b.postgresURL(), "TAILRACE_POSTGRES_SCHEMA=" + group, "TAILRACE_ADMIN_ADDR=127.0.0.1:0",
		"TAILRACE_WATERMARK_MARGIN=100ms", // a run that catches up would count the margin as work
	}, more)}, err
}

func (b *bench) postgresURL() string {
	return fmt.Sprintf("postgres://postgres@%s/postgres?sslmode=disable", b.postgres.Addr)
}

func (in instance) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, tailrace, args...)
	cmd.Env = in.env
	return cmd
}

// awaitCommitted returns once the group's offsets add up to the number of events.
func (b *bench) awaitCommitted(ctx context.Context, process *stack.Process, group string, events int) error {
	return process.Await(ctx, "the group to catch up", func(ctx context.Context) error {
		commits, err := b.kafka.Admin.FetchOffsets(ctx, group)
		if err != nil {
			return err
		}
		var committed int64
		for _, commit := range commits.Sorted() {
			committed += max(commit.At, 0)
		}
		if committed < int64(events) {
			return fmt.Errorf("%d of %d events are committed", committed, events)
		}
		return nil
	})
}

func tableOf(topic string) string { return topic[strings.LastIndex(topic, ".")+1:] }

// check compares every value of every table with the workload's. With a suffix, it compares their views.
func (in instance) check(ctx context.Context, w *workload, suffix string) error {
	names := "id"
	for _, c := range columns {
		names += ", " + c.name
	}
	for topic, live := range w.live {
		output, err := in.command(ctx, "sql", "--json", "SELECT "+names+" FROM "+tableOf(topic)+suffix).Output()
		if err != nil {
			return fmt.Errorf("read the mirror of %s: %w", topic, err)
		}
		seen := map[int]bool{}
		for lines := bufio.NewScanner(bytes.NewReader(output)); lines.Scan(); {
			var id int
			_, _ = fmt.Sscanf(lines.Text(), `{"id":%d`, &id)
			n, alive := live[id]
			if want := row(id, n, func(c column) func(int64) string { return c.shown }); !alive || seen[id] || lines.Text() != want {
				return fmt.Errorf("the mirror of %s has\n%s\nwhere the source has (alive: %t)\n%s", topic, lines.Text(), alive, want)
			}
			seen[id] = true
		}
		if len(seen) != len(live) {
			return fmt.Errorf("the mirror of %s has %d rows, and the source %d", topic, len(seen), len(live))
		}
	}
	return nil
}
