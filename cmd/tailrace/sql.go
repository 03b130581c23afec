package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"strings"

	"tailrace/cmd/internal/rowtext"
)

func prepareSQL(flags *flag.FlagSet) action {
	asJSON := flags.Bool("json", false, "print a JSON object for each row")
	address := holderFlag(flags)
	return func(ctx context.Context, p process, arguments []string) error {
		if len(arguments) != 1 || strings.TrimSpace(arguments[0]) == "" {
			return usagef(`sql takes one statement, in quotes: tailrace sql "SELECT * FROM orders"`)
		}
		cfg, log, err := p.settings(nil)
		if err != nil {
			return err
		}
		dest, openErr := openDestination(ctx, cfg, log)
		if openErr == nil {
			out := rowtext.New(p.stdout, *asJSON)
			err := dest.Query(ctx, arguments[0], out)
			return errors.Join(err, out.Flush(), dest.Close())
		}

		holder, err := reachHolder(ctx, cfg, *address, openErr)
		if err != nil {
			return err
		}
		output, err := holder.SQL(ctx, arguments[0], *asJSON)
		if err != nil {
			return err
		}
		_, err = io.WriteString(p.stdout, output)
		return err
	}
}
