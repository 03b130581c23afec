package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tailrace/cmd/internal/demo"
	"tailrace/destinations"
)

var demoSettings = []string{"TAILRACE_ADMIN_ADDR", "TAILRACE_WRITE_MODE", "TAILRACE_MERGE_INTERVAL"}

func prepareDemo(flags *flag.FlagSet) action {
	duration := flags.Duration("duration", 0, "stop after this long, such as 10s; by default, after ten minutes or at Ctrl-C")
	return func(ctx context.Context, p process, _ []string) error {
		if *duration < 0 {
			return usagef("--duration cannot be negative")
		}
		path, err := demoFile(p.environ)
		if err != nil {
			return err
		}
		// The user's other settings are for a real cluster and a real warehouse.
		p.environ = slices.DeleteFunc(slices.Clone(p.environ), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return !slices.Contains(demoSettings, name)
		})
		p.environ = append(p.environ, "TAILRACE_DUCKDB_PATH="+path, "TAILRACE_LOG_LEVEL=error")
		cfg, log, err := p.settings(nil)
		if err != nil {
			return err
		}
		err = withDestination(ctx, cfg, log, func(dest destinations.Destination) error {
			return demo.Run(ctx, demo.Options{Config: cfg, Destination: dest, Log: log, Out: p.stdout, Version: version(), Duration: *duration})
		})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(p.stdout, "\nQuery it:\n  TAILRACE_DUCKDB_PATH=%s %s sql \"SELECT status, count(*), sum(total) FROM %s GROUP BY status\"\n",
			shellQuote(path), shellQuote(os.Args[0]), demo.Latest(cfg, "orders"))
		return err
	}
}

// demoFile picks a file that does not exist, so that the demo never writes into real data.
func demoFile(environ []string) (string, error) {
	for _, pair := range slices.Backward(environ) {
		if path, found := strings.CutPrefix(pair, "TAILRACE_DUCKDB_PATH="); found && path != "" {
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				return "", usagef("the demo needs a new file, and TAILRACE_DUCKDB_PATH names %q, which exists: unset it or name another", path)
			}
			return path, nil
		}
	}
	folder, err := os.MkdirTemp("", "tailrace-demo-")
	return filepath.Join(folder, "shop.duckdb"), err
}

func shellQuote(text string) string {
	if !strings.ContainsAny(text, " \t\n'\"\\$&;|<>()*?[]`!#~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
