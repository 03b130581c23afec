package main

import (
	"context"
	"flag"
	"runtime/debug"
	"slices"
	"strings"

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
		return withDestination(ctx, cfg, log, func(dest destinations.Destination) error {
			a := applier.New(cfg, dest, log)
			if cfg.Admin.Addr != "" {
				server, err := admin.Start(cfg, a, version(), log)
				if err != nil {
					return err
				}
				defer server.Close()
			}
			return a.Run(ctx, options)
		})
	}
}

// limitMemory has the garbage collector work harder as the heap nears what the buffer accounts for,
// rather than let it double. The limit is soft, and the user's own stands.
func limitMemory(cfg config.Config, environ []string) {
	if !slices.ContainsFunc(environ, func(pair string) bool { return strings.HasPrefix(pair, "GOMEMLIMIT=") }) {
		debug.SetMemoryLimit(cfg.BufferBytes + max(cfg.BufferBytes/4, 64<<20))
	}
}
