// Package check tries what `tailrace run` needs, and changes nothing but the tables of a rehearsal.
// docs/check.md lists its findings.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"time"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/cost"
	"tailrace/internal/decode"
	"tailrace/internal/naming"
)

const (
	// stepTimeout bounds each exchange with Kafka, the registry or Connect.
	stepTimeout = 20 * time.Second
	// warehouseTimeout leaves time for a suspended warehouse to resume.
	warehouseTimeout = 90 * time.Second
	// tablesAtOnce bounds the samples in memory.
	tablesAtOnce = 16
)

// Options adjust Run.
type Options struct {
	// Sample is how many records of each topic to decode.
	Sample int
	// Connect is the address of Kafka Connect, or nil.
	Connect *url.URL
	// Open gives the destination, without creating it.
	Open func() (destinations.Destination, error)
	// Rehearsal is nil unless the check is to end with one. Kafka is then optional.
	Rehearsal *Rehearsal
}

type checker struct {
	*report
	cfg config.Config
	// dest is nil if it could not be opened.
	dest destinations.Destination
	// passedProbe says that dest can be asked about tables.
	passedProbe bool
	// prices is nil for a destination that has no estimate of cost.
	prices cost.Warehouse
}

// Run writes a line for each finding, goes on after failures, and returns an error if there were any.
func Run(ctx context.Context, cfg config.Config, options Options, out io.Writer) error {
	retryBudget := cfg.RetryBudget
	// A transient error is a finding too, and is not waited out.
	cfg.RetryBudget = time.Nanosecond
	c := &checker{report: &report{ctx: ctx, out: out}, cfg: cfg}
	c.ok("settings", "valid")
	dest, err := options.Open()
	if err != nil {
		c.fail("destination", err)
		c.warn("destination", "its tables and its limits on values are unknown, so events that it would refuse may pass below")
	} else {
		defer func() { _ = dest.Close() }()
		c.dest = dest
		c.passedProbe = c.probe(ctx, dest)
	}
	c.prices = c.findPrices(ctx)
	c.checkRegistry(ctx)
	var topics []string
	if options.Rehearsal != nil && len(cfg.Kafka.Brokers) == 0 {
		c.ok("brokers", "none are set, so Kafka is not tried")
	} else {
		topics = c.checkKafka(ctx, options.Sample)
	}
	if options.Connect != nil {
		c.checkConnectors(ctx, options.Connect, topics)
	}
	if options.Rehearsal == nil {
		return c.conclude("Nothing was changed.")
	}
	// The rehearsal goes ahead after a failed probe, since it shows what the probe only infers.
	if c.dest != nil && ctx.Err() == nil {
		c.rehearse(ctx, *options.Rehearsal, retryBudget)
	}
	return c.conclude("The rehearsal left nothing behind.")
}

// checkKafka returns the source topics that it found.
func (c *checker) checkKafka(ctx context.Context, sampleSize int) []string {
	k := c.connectToKafka(ctx)
	if k == nil {
		return nil
	}
	defer k.client.Close()
	topics := k.checkSourceTopics(ctx)
	k.checkHeartbeats(ctx, topics)
	k.checkDeadLetterTopics(ctx)
	k.checkGroup(ctx)
	if c.prices != nil && sampleSize > 0 {
		k.workload = &workload{}
	}
	for tables := range slices.Chunk(naming.GroupByTable(c.cfg, topics), tablesAtOnce) {
		k.preview(ctx, tables, sampleSize)
	}
	if k.workload != nil {
		c.reportCost(c.prices, *k.workload)
	}
	return topics
}

func (c *checker) probe(ctx context.Context, dest destinations.Destination) (passed bool) {
	prober, ok := dest.(destinations.Prober)
	if !ok {
		c.warn("destination", "the privileges in %s cannot be tried without writing", dest)
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, warehouseTimeout)
	defer cancel()
	warnings, err := prober.Probe(ctx)
	c.warnAll("destination", warnings)
	switch {
	case err != nil:
		c.fail("destination", fmt.Errorf("%s: %w", dest, err))
	case len(warnings) > 0:
		c.ok("destination", "%s answers", dest)
	default:
		c.ok("destination", "tables can be made in %s", dest)
	}
	return err == nil
}

func (c *checker) checkRegistry(ctx context.Context) {
	if len(c.cfg.Decoding.Registry.URLs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	switch err := decode.NewFactory(c.cfg.Decoding).Ping(ctx); {
	case errors.Is(err, decode.ErrRegistryUnreachable):
		c.fail("schema registry", fmt.Errorf("%w; check TAILRACE_SCHEMA_REGISTRY_URL, and the network", err))
	case err != nil:
		c.fail("schema registry", err)
	default:
		c.ok("schema registry", "answers")
	}
}
