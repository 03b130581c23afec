package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"tailrace/cmd/internal/admin"
	"tailrace/cmd/internal/rowtext"
	"tailrace/dlq"
)

type dlqCommand struct {
	process
	client      *admin.Client
	request     admin.Request
	url         string
	limit       int
	all, asJSON bool
}

func prepareDLQ(flags *flag.FlagSet) action {
	c := &dlqCommand{}
	filter := &c.request.Filter
	filterFlag(flags, "topic", "only entries of this `topic`", &filter.Topic)
	filterFlag(flags, "table", "only entries of this `table`", &filter.Table)
	filterFlag(flags, "reason", "only entries with this `reason`, such as bad-value", &filter.Reason)
	filterFlag(flags, "state", "only entries in this `state`: pending, replaying, needs-snapshot, replayed, discarded or all", &filter.State)
	timeFlag(flags, "since", "only entries dead-lettered since this `time` (RFC 3339, or a UTC date) or within this duration, such as 2h", &filter.Since)
	timeFlag(flags, "until", "only entries dead-lettered before this `time`, given as for --since", &filter.Until)
	flags.Func("id", "only the entry with this `id`; the same as naming it after the action", func(id string) error {
		filter.IDs = append(filter.IDs, id)
		return nil
	})
	flags.BoolVar(&c.request.DryRun, "dry-run", false, "replay, discard: only count the entries")
	flags.BoolVar(&c.all, "all", false, "discard: confirm that no filter is meant")
	flags.IntVar(&c.limit, "limit", 0, "list: stop after this many entries")
	flags.BoolVar(&c.asJSON, "json", false, "print JSON, for list an object a line")
	flags.StringVar(&c.url, "url", "", "an instance's admin server; by default TAILRACE_ADMIN_ADDR")
	return c.run
}

// filterFlag refuses the empty value, which an unset shell variable gives and which would choose everything.
func filterFlag[T ~string](flags *flag.FlagSet, name, usage string, into *T) {
	flags.Func(name, usage, func(value string) error {
		if value == "" || *into != "" {
			return errors.New("give it once, with a value")
		}
		*into = T(value)
		return nil
	})
}

func timeFlag(flags *flag.FlagSet, name, usage string, into *time.Time) {
	flags.Func(name, usage, func(value string) (err error) {
		if ago, err := time.ParseDuration(value); err == nil {
			*into = time.Now().Add(-ago.Abs())
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if *into, err = time.Parse(layout, value); err == nil {
				return nil
			}
		}
		return errors.New("use a time such as 2030-01-31T12:00:00Z, a date, or a duration such as 2h")
	})
}

func (c *dlqCommand) run(ctx context.Context, p process, arguments []string) error {
	actions := map[string]func(context.Context) error{"list": c.list, "show": c.show, "replay": c.replay, "discard": c.discard}
	if len(arguments) == 0 || actions[arguments[0]] == nil {
		return usagef("dlq takes list, show, replay or discard; see `tailrace dlq --help`")
	}
	name := arguments[0]
	limitIsMisplaced := c.limit > 0 && name != "list"
	if c.limit < 0 || limitIsMisplaced {
		return usagef("--limit takes a positive number, and only with list")
	}
	c.process = p
	c.request.IDs = append(c.request.IDs, arguments[1:]...)
	cfg, _, err := p.settings(nil)
	if err != nil {
		return err
	}
	if c.client, err = admin.NewClient(cfg.Admin, c.url); err != nil {
		return usageError{err}
	}
	err = actions[name](ctx)
	if errors.Is(err, dlq.ErrBadRequest) {
		return usageError{err}
	}
	return err
}

func (c *dlqCommand) list(ctx context.Context) error {
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	encoder := c.encoder()
	count := 0
	err := c.client.List(ctx, c.request.Filter, c.limit, func(entries []dlq.Entry) error {
		for _, e := range entries {
			count++
			if c.asJSON {
				if err := encoder.Encode(e); err != nil {
					return err
				}
				continue
			}
			if count == 1 {
				_, _ = fmt.Fprintln(table, "ID\tSTATE\tTIME\tREASON\tERROR")
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", rowtext.Printable(e.ID), e.State, e.Time.Format(time.RFC3339), rowtext.Printable(string(e.Reason)), rowtext.Printable(e.Error))
		}
		return table.Flush()
	})
	if err == nil && count == 0 {
		_, _ = fmt.Fprintln(c.stderr, "No dead letters match.")
	}
	return err
}

func (c *dlqCommand) encoder() *json.Encoder {
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (c *dlqCommand) show(ctx context.Context) error {
	if len(c.request.IDs) != 1 {
		return usagef("show takes one id, as `tailrace dlq list` prints it")
	}
	d, err := c.client.Show(ctx, c.request.IDs[0])
	if err != nil {
		return err
	}
	lines := []string{"id: " + d.ID, "table: " + d.Table, "state: " + string(d.State), "time: " + d.Time.Format(time.RFC3339),
		"reason: " + string(d.Reason), "error: " + d.Error}
	for _, h := range d.Headers {
		lines = append(lines, payloadLine("header "+h.Name, h.Value, h.ValueBase64))
	}
	if d.Withheld != "" {
		lines = append(lines, "no payload: "+d.Withheld)
	} else {
		lines = append(lines, payloadLine("key", d.Key, d.KeyBase64), payloadLine("value", d.Value, d.ValueBase64))
	}
	for i := range lines {
		lines[i] = rowtext.Printable(lines[i])
	}
	return c.print(d, "%s", strings.Join(lines, "\n"))
}

func payloadLine(name string, text *string, raw []byte) string {
	switch {
	case text != nil:
		return name + ": " + *text
	case raw != nil:
		return fmt.Sprintf("%s (not UTF-8): %q", name, raw)
	}
	return name + " is null"
}

// print writes answer as JSON if --json was given, and otherwise the formatted text.
func (c *dlqCommand) print(answer any, format string, args ...any) error {
	if c.asJSON {
		return c.encoder().Encode(answer)
	}
	_, err := fmt.Fprintf(c.stdout, format+"\n", args...)
	return err
}

func (c *dlqCommand) replay(ctx context.Context) error {
	r, err := c.client.Replay(ctx, c.request, func(r admin.Replay) {
		_, _ = fmt.Fprintf(c.stderr, "replayed %d of %d\n", r.Applied+r.Stale+r.Failed, r.Matched)
	})
	switch {
	case err != nil:
		return err
	case r.DryRun:
		return c.print(r, "matched %d; this was a dry run, and nothing was replayed", r.Matched)
	}
	problems := []error{c.print(r, "matched %d, applied %d, stale %d, failed %d", r.Matched, r.Applied, r.Stale, r.Failed)}
	if r.Failed > 0 {
		problems = append(problems, fmt.Errorf("%d failed again, and `tailrace dlq list` shows what is still pending with its error", r.Failed))
	}
	if r.NeedSnapshot > 0 {
		problems = append(problems, fmt.Errorf("%d of the stale held values that their rows lack: see `tailrace dlq list --state needs-snapshot`", r.NeedSnapshot))
	}
	return errors.Join(problems...)
}

func (c *dlqCommand) discard(ctx context.Context) error {
	if c.request.Empty() && !c.all && !c.request.DryRun {
		return usagef("that would discard every pending dead letter: give ids or a filter, or --all if it is meant")
	}
	d, err := c.client.Discard(ctx, c.request)
	switch {
	case err != nil:
		return err
	case d.DryRun:
		return c.print(d, "matched %d; this was a dry run, and nothing was discarded", d.Matched)
	}
	return c.print(d, "discarded %d", d.Discarded)
}
