// Package demo mirrors a generated shop through an embedded broker, and checks the result.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier"
	"tailrace/cmd/internal/admin"
	"tailrace/config"
	"tailrace/destinations"
)

const (
	partitions       = 3
	tick             = 100 * time.Millisecond
	changesPerTick   = 40
	ticksPerIncident = 15
	ticksPerReport   = 10
	// The broker keeps everything in memory, so a forgotten demo must end by itself.
	longestRun = 10 * time.Minute
	// catchUpLimit is far more than the applier needs for the last events.
	catchUpLimit = time.Minute
)

// Options say where the demo writes.
type Options struct {
	// Config has every setting but Kafka's, which the demo fills in.
	Config      config.Config
	Destination destinations.Destination
	Log         *zap.Logger
	Out         io.Writer
	Version     string
	// Duration is how long the shop sends events, unless ctx ends first. Zero means ten minutes.
	Duration time.Duration
}

type demo struct {
	Options
	client   *kgo.Client
	applier  *applier.Applier
	shop     *shop
	produced int64
	started  time.Time
}

// Run sends events until ctx ends or the duration has passed, and returns nil only if the mirror then
// equals the shop.
func Run(ctx context.Context, options Options) error {
	d := &demo{Options: options, shop: newShop(), started: time.Now()}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, d.shop.topics()...))
	if err != nil {
		return fmt.Errorf("start the embedded broker: %w", err)
	}
	defer cluster.Close()
	d.Config.Kafka.Brokers = cluster.ListenAddrs()
	d.Config.Kafka.Topics = d.shop.topics()
	if d.client, err = kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...)); err != nil {
		return err
	}
	defer d.client.Close()
	if d.Duration == 0 {
		d.Duration = longestRun
	}
	d.say("A generated shop sends Debezium events to a broker on %s, and Tailrace mirrors them into %s.\nPress Ctrl-C to stop and check the mirror, or wait %s.\n",
		cluster.ListenAddrs()[0], d.Destination, d.Duration)

	// Ctrl-C stops only the shop: the applier still has to catch up.
	finishing := context.WithoutCancel(ctx)
	applying, stopApplying := context.WithCancelCause(finishing)
	defer stopApplying(nil)
	d.Config.Admin.Token = config.NewSecret(strings.ToLower(rand.Text()))
	d.applier = applier.New(d.Config, d.Destination, d.Log)
	server, err := d.serve()
	if err != nil {
		return err
	}
	defer server.Close()
	ended := make(chan error, 1)
	go func() {
		err := d.applier.Run(applying, applier.RunOptions{})
		stopApplying(err)
		ended <- err
	}()
	err = d.sendEvents(applying, ctx.Done())
	if err == nil {
		err = d.awaitApplier(applying)
	}
	stopApplying(nil)
	if applierErr := <-ended; applierErr != nil {
		return applierErr
	}
	if err != nil {
		return err
	}
	return d.check(finishing)
}

// serve takes the usual address if it is free, and any port if not. Its token is the only secret
// that is ever printed: it was made up a moment ago, and guards made-up data.
func (d *demo) serve() (*admin.Server, error) {
	d.Config.Admin.Addr = cmp.Or(d.Config.Admin.Addr, "127.0.0.1:0") // the page is part of the demo
	server, err := admin.Start(d.Config, d.applier, d.Destination, d.Version, d.Log)
	if err != nil {
		d.Config.Admin.Addr = "127.0.0.1:0"
		server, err = admin.Start(d.Config, d.applier, d.Destination, d.Version, d.Log)
	}
	if err == nil {
		d.say("Status page: %s/#token=%s\nToken:       %[2]s\n", server.URL(), d.Config.Admin.Token.Reveal())
	}
	return server, err
}

func (d *demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.Out, format+"\n", args...) }

// sendEvents runs the shop until the duration has passed or interrupt is closed.
func (d *demo) sendEvents(ctx context.Context, interrupt <-chan struct{}) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	end := time.After(d.Duration)
	stopping := false
	// Even the shortest demo gets every incident: once it is stopping, they come without a pause.
	for ticks := 1; !stopping || d.shop.hasIncidents(); ticks++ {
		incidentIsDue := stopping || ticks%ticksPerIncident == 0
		if incidentIsDue && d.shop.hasIncidents() {
			d.say("        %s", d.shop.nextIncident())
		}
		for range changesPerTick {
			d.shop.change()
		}
		records := d.shop.takeRecords()
		if err := d.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("produce the shop's events: %w", err)
		}
		d.produced += int64(len(records))
		if ticks%ticksPerReport == 0 {
			d.showProgress()
		}
		if stopping {
			continue
		}
		select {
		case <-ticker.C:
		case <-interrupt:
			stopping = true
		case <-end:
			stopping = true
		}
	}
	return nil
}

func (d *demo) showProgress() {
	s := d.applier.Stats()
	d.say("%5.0fs  sent %-7d applied %-7d folded %-7d stale %-5d tombstones %-5d dead letters %-2d waiting %d",
		time.Since(d.started).Seconds(), d.produced, s.Applied, s.Folded, s.Stale, s.Ignored, s.Bad, d.produced-s.Total())
}

func (d *demo) awaitApplier(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, catchUpLimit, errors.New("the applier did not catch up"))
	defer cancel()
	for d.applier.Stats().Total() < d.produced {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(tick / 2):
		}
	}
	d.showProgress()
	return nil
}
