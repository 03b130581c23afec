package main

import (
	"context"
	"flag"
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
			var background sync.WaitGroup
			defer background.Wait()
			whileRunning, stopBackground := context.WithCancel(ctx)
			defer stopBackground()
			background.Go(func() { p.reloadOnHangup(whileRunning, hangups, a, log) })
			background.Go(func() { p.limitMemory(whileRunning, cfg.BufferBytes, a.Monitor().TableCount) })
			return a.Run(ctx, options)
		})
	}
}
