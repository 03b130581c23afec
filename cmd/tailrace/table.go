package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"tailrace/applier"
	"tailrace/cmd/internal/admin"
	"tailrace/cmd/internal/rowtext"
)

type tableCommand struct {
	process
	client              *admin.Client
	url                 string
	dryRun, yes, asJSON bool
}

func prepareTable(flags *flag.FlagSet) action {
	c := &tableCommand{}
	flags.BoolVar(&c.dryRun, "dry-run", false, "prune, rebuild: only say what would be done")
	flags.BoolVar(&c.yes, "yes", false, "rebuild: do not ask first")
	flags.BoolVar(&c.asJSON, "json", false, "print JSON, for list an object a line")
	flags.StringVar(&c.url, "url", "", "an instance's admin server; by default TAILRACE_ADMIN_ADDR")
	return c.run
}

func (c *tableCommand) run(ctx context.Context, p process, arguments []string) error {
	if err := c.checkArguments(arguments); err != nil {
		return err
	}
	c.process = p
	cfg, _, err := p.settings(nil)
	if err != nil {
		return err
	}
	action, names := arguments[0], arguments[1:]
	connect := admin.NewClient
	if action == "list" {
		connect = admin.NewPublicClient
	}
	if c.client, err = connect(cfg.Admin, c.url); err != nil {
		return usageError{err}
	}
	if action == "list" {
		return c.list(ctx, names)
	}

	request := applier.TableRequest{Table: names[0], Action: action, DryRun: c.dryRun}
	mustAsk := action == "rebuild" && !c.dryRun && !c.yes
	var shown []string
	if mustAsk {
		if shown, err = c.confirm(ctx, request); err != nil {
			return err
		}
	}
	outcome, err := c.client.Control(ctx, request)
	if err != nil {
		return err
	}
	if c.asJSON {
		return json.NewEncoder(c.stdout).Encode(outcome)
	}
	c.warn(slices.DeleteFunc(outcome.Warnings, func(warning string) bool { return slices.Contains(shown, warning) }))
	_, err = fmt.Fprintln(c.stdout, rowtext.Printable(outcome.Message))
	return err
}

func (c *tableCommand) checkArguments(arguments []string) error {
	if len(arguments) == 0 || !slices.Contains([]string{"list", "pause", "resume", "merge", "prune", "rebuild"}, arguments[0]) {
		return usagef("table takes list, pause, resume, merge, prune or rebuild; see `tailrace table --help`")
	}
	action, names := arguments[0], arguments[1:]
	hasOneName := len(names) == 1 && names[0] != ""
	switch {
	case action != "list" && !hasOneName:
		return usagef("%s takes one table's name, as `tailrace table list` prints it", action)
	case c.dryRun && action != "prune" && action != "rebuild":
		return usagef("--dry-run goes only with prune and rebuild")
	case c.yes && action != "rebuild":
		return usagef("--yes goes only with rebuild")
	}
	return nil
}

// confirm shows what the request would do, and returns an error unless the user agrees. It also returns the warnings that it showed.
func (c *tableCommand) confirm(ctx context.Context, request applier.TableRequest) (shown []string, err error) {
	request.DryRun = true
	planned, err := c.client.Control(ctx, request)
	if err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintln(c.stderr, rowtext.Printable(planned.Message))
	c.warn(planned.Warnings)
	_, _ = fmt.Fprint(c.stderr, "Go on? [y/N] ")

	// A read cannot be cancelled, and Ctrl-C must not wait for it.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.stdin).ReadString('\n') // the end of the input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return planned.Warnings, nil
		}
	}
	return nil, errors.New("nothing was changed: answer y, or give --yes")
}

func (c *tableCommand) warn(warnings []string) {
	for _, warning := range warnings {
		_, _ = fmt.Fprintln(c.stderr, "Warning: "+rowtext.Printable(warning))
	}
}
