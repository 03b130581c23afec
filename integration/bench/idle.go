//go:build e2e

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/internal/stack"
)

const (
	idleTables = 2000
	// idleFor is a whole number of rounds of each background loop, and Prometheus's default interval.
	idleFor = 60 * time.Second
	// idleStartLimit is long because creating the tables takes minutes on a busy machine.
	idleStartLimit = 15 * time.Minute
)

var processCPU = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)$`)

// idle measures an instance that has written one row to each of many tables, and has nothing more to do.
func (b *bench) idle(ctx context.Context) error {
	fmt.Printf("%d idle tables in PostgreSQL for %s, chosen by a pattern, with one scrape of /metrics\n", idleTables, b.scaled(idleFor))
	process, metricsURL, err := b.startIdleInstance(ctx)
	if err != nil {
		return err
	}
	defer process.Kill()

	before, err := scrape(ctx, metricsURL)
	if err != nil {
		return err
	}
	started := time.Now()
	time.Sleep(b.scaled(idleFor))
	elapsed := time.Since(started)
	after, err := scrape(ctx, metricsURL)
	if err != nil {
		return err
	}
	const scrapes = 5
	last := after
	for range scrapes {
		last, err = scrape(ctx, metricsURL)
		if err != nil {
			return err
		}
	}
	atMost("CPU, percent of a core", 100*(after.cpuSeconds-before.cpuSeconds)/elapsed.Seconds(), 2)
	fmt.Printf("    %-38s %7.2f\n", "CPU-seconds of a scrape", (last.cpuSeconds-after.cpuSeconds)/scrapes)
	fmt.Printf("    %-38s %7.2f\n", "/metrics, MB", float64(len(after.text))/1e6)
	fmt.Printf("    %-38s %7.2f\n", "/metrics as sent with gzip, MB", float64(after.sentBytes)/1e6)
	return nil
}

// startIdleInstance returns once every table has its row and its watermark.
func (b *bench) startIdleInstance(ctx context.Context) (process *stack.Process, metricsURL string, err error) {
	topics, err := b.newTopics(ctx, idleTables, 1)
	if err != nil {
		return nil, "", err
	}
	if _, err := b.produce(ctx, idleTables, kgo.Lz4Compression(), newWorkload(topics, idleTables).insert); err != nil {
		return nil, "", err
	}
	addrs, err := stack.FreeAddrs(1)
	if err != nil {
		return nil, "", err
	}
	prefix, _, _ := strings.Cut(topics[0], ".")
	in, err := b.newInstance(ctx, "postgres", nil,
		"TAILRACE_KAFKA_TOPICS_REGEX="+prefix+`\..*`,
		"TAILRACE_ADMIN_ADDR="+addrs[0].String(),
		"TAILRACE_WATERMARK_MARGIN=10s") // the default
	if err != nil {
		return nil, "", err
	}
	process, err = b.servers.Start("tailrace", in.command(ctx, "run"))
	if err != nil {
		return nil, "", err
	}
	err = process.AwaitWithin(ctx, idleStartLimit, "every table's watermark", func(ctx context.Context) error {
		var complete int
		query := "SELECT count(*) FROM " + in.group + "._tailrace_progress WHERE complete_through = (SELECT max(complete_through) FROM " + in.group + "._tailrace_progress)"
		if err := b.postgres.Pool.QueryRow(ctx, query).Scan(&complete); err != nil {
			return err
		}
		if complete < idleTables {
			return fmt.Errorf("%d of %d tables have it", complete, idleTables)
		}
		return nil
	})
	return process, "http://" + addrs[0].String() + "/metrics", err
}

// scraped is one answer of /metrics.
type scraped struct {
	text       []byte
	sentBytes  int
	cpuSeconds float64
}

// scrape asks for gzip, as Prometheus does.
func scrape(ctx context.Context, url string) (scraped, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return scraped{}, err
	}
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return scraped{}, err
	}
	defer response.Body.Close()
	sent, err := io.ReadAll(response.Body)
	if err != nil {
		return scraped{}, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(sent))
	if err != nil {
		return scraped{}, fmt.Errorf("%s answered %s: %w", url, response.Status, err)
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		return scraped{}, err
	}
	match := processCPU.FindSubmatch(text)
	if match == nil {
		return scraped{}, fmt.Errorf("%s does not tell the process's CPU time", url)
	}
	cpuSeconds, err := strconv.ParseFloat(string(match[1]), 64)
	return scraped{text: text, sentBytes: len(sent), cpuSeconds: cpuSeconds}, err
}
