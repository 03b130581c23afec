package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"

	"go.uber.org/zap"

	"tailrace/applier"
	"tailrace/cmd/internal/verify"
	"tailrace/config"
)

func prepareVerify(flags *flag.FlagSet) action {
	var options verify.Options
	flags.IntVar(&options.Sample, "sample", 10, "how many `keys` of each kind to name for a table")
	flags.BoolVar(&options.Adopted, "adopted", false, "accept rows that no event wrote, as those of an adopted table")
	asJSON := flags.Bool("json", false, "print a JSON object for each table")
	repair := flags.Bool("repair", false, "write the right rows for what is found, and compare again")
	holderAddress := holderFlag(flags)
	return func(ctx context.Context, p process, tables []string) error {
		if options.Sample < 0 || options.Sample > verify.MaxSample {
			return usagef("--sample must be from 0 to %d", verify.MaxSample)
		}
		cfg, log, err := p.settings(func(cfg config.Config) error { return cfg.Kafka.Check() })
		if err != nil {
			return err
		}
		options.Tables = tables
		options.Progress = p.messages(zap.InfoLevel)
		var compared, failed int
		report := func(table *verify.Table) error {
			compared++
			if !table.OK {
				failed++
			}
			if *asJSON {
				return json.NewEncoder(p.stdout).Encode(table)
			}
			_, err := fmt.Fprintln(p.stdout, table)
			return err
		}
		err = verification{cfg, log, options, *repair, *holderAddress}.run(ctx, report)
		if errors.Is(err, verify.ErrNoTable) {
			err = usageError{err}
		} else if err == nil && failed > 0 {
			err = fmt.Errorf("%d of %d table(s) failed; docs/verify.md says what to do", failed, compared)
		}
		return err
	}
}

type verification struct {
	cfg           config.Config
	log           *zap.Logger
	options       verify.Options
	repair        bool
	holderAddress string
}

// run verifies in this process, or else in the instance that holds the destination's file.
func (v verification) run(ctx context.Context, report func(*verify.Table) error) error {
	open := openUnchanged
	if v.repair {
		open = openDestination
	}
	dest, openErr := open(ctx, v.cfg, v.log)
	if openErr != nil {
		holder, err := reachHolder(ctx, v.cfg, v.holderAddress, openErr)
		if err != nil {
			return err
		}
		return holder.Verify(ctx, v.options, v.repair, report)
	}
	if v.repair {
		v.options.Repairer = applier.New(v.cfg, dest, v.log)
	}
	err := verify.Run(ctx, v.cfg, dest, v.options, report)
	return errors.Join(err, dest.Close())
}
