package main

import (
	"context"
	"errors"
	"flag"
	"net/url"
	"strings"

	"tailrace/cmd/internal/check"
	"tailrace/config"
	"tailrace/destinations"
)

func prepareCheck(flags *flag.FlagSet) action {
	var options check.Options
	flags.IntVar(&options.Sample, "sample", 200, "how many `records` of each topic to decode")
	connect := flags.String("connect-url", "", "Kafka Connect's `URL`, with any user and password, to review the Debezium connectors' settings")
	rehearse := flags.Bool("rehearse", false, "also write to throwaway tables in the destination, read them back, and remove them; Kafka is then optional")
	holderAddress := holderFlag(flags)
	return func(ctx context.Context, p process, _ []string) error {
		var problems []error
		if options.Sample < 0 || options.Sample > 100_000 {
			problems = append(problems, errors.New("--sample must be from 0 to 100000"))
		}
		if *connect != "" {
			address, err := parseConnectURL(*connect)
			options.Connect = address
			problems = append(problems, err)
		}
		cfg, log, err := p.settings(func(cfg config.Config) error {
			needsKafka := !*rehearse || len(cfg.Kafka.Brokers) > 0
			if needsKafka {
				problems = append(problems, cfg.Kafka.Check())
			}
			return errors.Join(problems...)
		})
		if err != nil {
			return err
		}
		options.Open = func() (destinations.Destination, error) {
			dest, openErr := openUnchanged(ctx, cfg, log)
			if openErr == nil {
				return dest, nil
			}
			holder, err := reachHolder(ctx, cfg, *holderAddress, openErr)
			if err != nil {
				return nil, err
			}
			return holder.Destination(), nil
		}
		if *rehearse {
			options.Rehearsal = newRehearsal(ctx, cfg, log)
		}
		return check.Run(ctx, cfg, options, p.stdout)
	}
}

func parseConnectURL(text string) (*url.URL, error) {
	invalid := errors.New("--connect-url must be like http://user:password@connect:8083, with any special characters percent-encoded")
	address, err := url.Parse(text)
	if err != nil {
		return nil, invalid // the parser's error would quote the password
	}
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	// A password with a raw / or # would be taken for a port or a path, and be printed as one.
	hasUnescapedPassword := strings.Contains(address.Path+address.RawQuery+address.Fragment, "@")
	if !isHTTP || address.Hostname() == "" || hasUnescapedPassword {
		return nil, invalid
	}
	return address, nil
}
