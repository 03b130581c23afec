package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"tailrace/cmd/internal/rowtext"
	"tailrace/internal/metrics"
	"tailrace/internal/naming"
)

// list prints the named tables, or all.
func (c *tableCommand) list(ctx context.Context, names []string) error {
	status, err := c.client.Status(ctx)
	if err != nil {
		return err
	}
	if !status.GroupKnown {
		c.warn([]string{"the list may be incomplete: " + cmp.Or(status.KafkaProblem, "the instance has only just started")})
	}
	tables := status.Tables
	if len(names) > 0 {
		tables = nil
	}
	for _, name := range names {
		at := slices.IndexFunc(status.Tables, func(t metrics.Table) bool { return naming.RefOf(t.Name) == naming.RefOf(name) })
		if at < 0 {
			return fmt.Errorf("the group has no table %q", name)
		}
		tables = append(tables, status.Tables[at])
	}

	if !c.asJSON {
		return printTables(c.stdout, tables)
	}
	encoder := json.NewEncoder(c.stdout)
	for _, t := range tables {
		if err := encoder.Encode(t); err != nil {
			return err
		}
	}
	return nil
}

func printTables(out io.Writer, tables []metrics.Table) error {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(columns, "TABLE\tSTATE\tLAG\tDEAD LETTERS")
	for _, t := range tables {
		state := string(t.State)
		if t.Rebuilding {
			state += ", rebuilding"
		}
		lag := "unknown"
		if t.Group != nil {
			lag = time.Duration(t.Group.LagSeconds * float64(time.Second)).Round(time.Second).String()
		}
		_, _ = fmt.Fprintf(columns, "%s\t%s\t%s\t%d\n", rowtext.Printable(t.Name), state, lag, t.Pending+t.NeedSnapshot)
	}
	for _, t := range tables {
		if t.Failure != "" {
			_, _ = fmt.Fprintf(columns, "\n%s has failed: %s\n", rowtext.Printable(t.Name), rowtext.Printable(t.Failure))
		}
	}
	return columns.Flush()
}
