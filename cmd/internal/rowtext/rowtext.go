// Package rowtext prints the result of a query, as `tailrace sql` shows it.
package rowtext

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"tailrace/destinations"
	"tailrace/typing"
)

// Printer has printed all of its rows only after Flush.
type Printer interface {
	destinations.RowWriter
	Flush() error
}

// New returns a Printer of aligned columns, or of a JSON object for each row.
func New(out io.Writer, asJSON bool) Printer {
	if asJSON {
		return &jsonRows{Writer: bufio.NewWriter(out)}
	}
	return textRows{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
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
		cells[i] = Printable(name)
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

// Printable keeps a value from moving the cursor or breaking the table.
func Printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
