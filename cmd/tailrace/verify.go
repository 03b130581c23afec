package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"

	"go.uber.org/zap"

	"tailrace/cmd/internal/verify"
	"tailrace/config"
)

func prepareVerify(flags *flag.FlagSet) action {
	var options verify.Options
	flags.IntVar(&options.Sample, "sample", 10, "how many `keys` of each kind to name for a table")
	flags.BoolVar(&options.Adopted, "adopted", false, "accept rows that no event wrote, as those of an adopted table")
	asJSON := flags.Bool("json", false, "print a JSON object for each table")
	return func(ctx context.Context, p process, tables []string) error {
		if options.Sample < 0 || options.Sample > 100_000 {
			return usagef("--sample must be from 0 to 100000")
		}
		cfg, log, err := p.settings(func(cfg config.Config) error { return cfg.Kafka.Check() })
		if err != nil {
			return err
		}
		dest, err := openUnchanged(ctx, cfg, log)
		if err != nil {
			return err
		}
		options.Tables = tables
		options.Progress = p.messages(zap.InfoLevel)
		var compared, failed int
		err = verify.Run(ctx, cfg, dest, options, func(table *verify.Table) error {
			compared++
			if !table.OK {
				failed++
			}
			if *asJSON {
				return json.NewEncoder(p.stdout).Encode(table)
			}
			_, err := fmt.Fprintln(p.stdout, table)
			return err
		})
		if errors.Is(err, verify.ErrNoTable) {
			err = usageError{err}
		} else if err == nil && failed > 0 {
			err = fmt.Errorf("%d of %d table(s) failed; docs/verify.md says what to do", failed, compared)
		}
		return errors.Join(err, dest.Close())
	}
}
