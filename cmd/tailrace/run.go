package main

import (
	"context"
	"flag"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"tailrace/applier"
	"tailrace/cmd/internal/admin"
	"tailrace/config"
	"tailrace/destinations"
)

func prepareRun(flags *flag.FlagSet) action {
	var options applier.RunOptions
	flags.BoolVar(&options.UntilCaughtUp, "until-caught-up", false, "stop once the group has committed the end offsets seen at the start")
	return func(ctx context.Context, p process, _ []string) error {
		cfg, log, err := p.settings(func(cfg config.Config) error { return cfg.Kafka.Check() })
		if err != nil {
			return err
		}
		limitMemory(cfg, p.environ)
		hangups, release := catchHangups()
		defer release()
		return withDestination(ctx, cfg, log, func(dest destinations.Destination) error {
			a := applier.New(cfg, dest, log)
			if cfg.Admin.Addr != "" {
				server, err := admin.Start(cfg, a, dest, version(), log)
				if err != nil {
					return err
				}
				defer server.Close()
			}
			var reloads sync.WaitGroup
			defer reloads.Wait()
			whileRunning, stopReloads := context.WithCancel(ctx)
			defer stopReloads()
			reloads.Go(func() { p.reloadOnHangup(whileRunning, hangups, a, log) })
			return a.Run(ctx, options)
		})
	}
}

// limitMemory sets Go's soft memory limit a little above the buffer's size. Otherwise the garbage
// collector would let the heap grow to twice that. A GOMEMLIMIT that the user set is left alone.
func limitMemory(cfg config.Config, environ []string) {
	userSetLimit := slices.ContainsFunc(environ, func(pair string) bool { return strings.HasPrefix(pair, "GOMEMLIMIT=") })
	if !userSetLimit {
		debug.SetMemoryLimit(cfg.BufferBytes + max(cfg.BufferBytes/4, 64<<20))
	}
}
