package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"go.uber.org/zap"

	"tailrace/applier"
	"tailrace/config"
)

// catchHangups keeps SIGHUP from ending the process. One that comes while it starts up waits in the channel.
func catchHangups() (hangups <-chan os.Signal, release func()) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	return caught, func() { signal.Stop(caught) }
}

// reloadOnHangup reads the table file again at each SIGHUP, until ctx ends.
func (p process) reloadOnHangup(ctx context.Context, hangups <-chan os.Signal, a *applier.Applier, log *zap.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		}
		next, _, err := config.Load(p.environ) // its warnings are about the environment, and were logged at the start
		if err == nil {
			err = a.Reload(ctx, next)
		}
		if err != nil && ctx.Err() == nil {
			log.Error("SIGHUP changed nothing, and the earlier table options stay in force", zap.Error(err))
		}
	}
}
