package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"tailrace/destinations"
	"tailrace/typing"
)

func prepareSQL(flags *flag.FlagSet) action {
	asJSON := flags.Bool("json", false, "print a JSON object for each row")
	return func(ctx context.Context, p process, arguments []string) error {
		if len(arguments) != 1 || strings.TrimSpace(arguments[0]) == "" {
			return usagef(`sql takes one statement, in quotes: tailrace sql "SELECT * FROM orders"`)
		}
		cfg, log, err := p.settings(nil)
		if err != nil {
			return err
		}
		var out interface {
			destinations.RowWriter
			Flush() error
		} = textRows{tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)}
		if *asJSON {
			out = &jsonRows{Writer: bufio.NewWriter(p.stdout)}
		}
		return withDestination(ctx, cfg, log, func(dest destinations.Destination) error {
			err := dest.Query(ctx, arguments[0], out)
			return errors.Join(err, out.Flush())
		})
	}
}

type jsonRows struct {
	*bufio.Writer
	names []string
}

func (w *jsonRows) Columns(names []string) error {
	for _, name := range names {
		w.names = append(w.names, string(typing.NewString(name).AppendJSON(nil)))
	}
	return nil
}

func (w *jsonRows) Row(values []typing.Value) error {
	line := append(w.AvailableBuffer(), '{')
	for i, v := range values {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(line, w.names[i]...)
		line = append(line, ':')
		line = forJSONLine(v).AppendJSON(line)
	}
	_, err := w.Write(append(line, '}', '\n'))
	return err
}

// forJSONLine returns a value that prints as valid JSON on one line, and loses no digit when read.
func forJSONLine(v typing.Value) typing.Value {
	switch v.Kind() {
	case typing.Decimal: // as a number, most readers would round it
		return typing.NewString(v.Text())
	case typing.JSON:
		var oneLine bytes.Buffer
		if err := json.Compact(&oneLine, []byte(v.Raw())); err != nil {
			return typing.NewString(v.Raw())
		}
		return typing.NewJSON(oneLine.String())
	}
	return v
}

type textRows struct{ *tabwriter.Writer }

func (w textRows) Columns(names []string) error {
	cells := make([]string, len(names))
	for i, name := range names {
		cells[i] = printable(name)
	}
	_, err := io.WriteString(w, strings.Join(cells, "\t")+"\n")
	return err
}

func (w textRows) Row(values []typing.Value) error {
	cells := make([]string, len(values))
	for i, v := range values {
		cells[i] = v.Text()
		if !v.IsSet() {
			cells[i] = "NULL"
		}
	}
	return w.Columns(cells)
}

// printable keeps a value from moving the cursor or breaking the table.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
