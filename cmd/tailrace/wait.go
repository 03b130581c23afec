package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"tailrace/applier"
	"tailrace/cmd/internal/rowtext"
	"tailrace/config"
)

func prepareWait(flags *flag.FlagSet) action {
	options := applier.WaitOptions{Through: time.Now()}
	flags.Func("through", "the source's commit `TIME` to wait for, in RFC 3339; by default, now", func(text string) (err error) {
		if options.Through, err = time.Parse(time.RFC3339, text); err != nil {
			return errors.New("give a time with its zone, such as 2026-01-31T00:00:00Z")
		}
		return nil
	})
	flags.DurationVar(&options.Timeout, "timeout", time.Hour, "when to give up, with exit code 1; 0 looks once")

	return func(ctx context.Context, p process, tables []string) error {
		if options.Timeout < 0 {
			return usagef("--timeout must not be negative")
		}
		cfg, log, err := p.settings(func(cfg config.Config) error { return cfg.Kafka.Check() })
		if err != nil {
			return err
		}
		options.Tables = tables
		options.OnWaiting = func(lines []string) {
			for _, line := range lines {
				log.Info("waiting: " + rowtext.Printable(line))
			}
		}
		lines, err := applier.Wait(ctx, cfg, options)
		if errors.Is(err, applier.ErrNoTable) {
			return usageError{err}
		}
		if err != nil {
			return err
		}
		for _, line := range lines {
			if _, err := fmt.Fprintln(p.stdout, rowtext.Printable(line)); err != nil {
				return err
			}
		}
		return nil
	}
}
