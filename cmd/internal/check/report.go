package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// report prints findings as they come, each once.
type report struct {
	// ctx ends the report: what fails after an interrupt is not a finding.
	ctx      context.Context
	out      io.Writer
	printed  map[string]bool
	counts   map[level]int
	writeErr error
}

type level string

const (
	passed  level = "ok"
	planned level = "plan"
	// estimated is a line of the estimate of cost.
	estimated level = "cost"
	// noted is a risk that only the user can rule out. It is no warning, since no setting would clear it.
	noted  level = "note"
	warned level = "WARN"
	failed level = "FAIL"
)

func (r *report) add(l level, subject, text string) {
	if r.ctx.Err() == nil {
		r.addEvenIfInterrupted(l, subject, text)
	}
}

func (r *report) addEvenIfInterrupted(l level, subject, text string) {
	line := fmt.Sprintf("%-4s  %s: %s", l, printable(subject), printable(text))
	if r.printed[line] {
		return
	}
	if r.printed == nil {
		r.printed = map[string]bool{}
		r.counts = map[level]int{}
	}
	r.printed[line] = true
	r.counts[l]++
	if _, err := fmt.Fprintln(r.out, line); err != nil {
		r.writeErr = err
	}
}

func (r *report) ok(subject, format string, args ...any) {
	r.add(passed, subject, fmt.Sprintf(format, args...))
}

func (r *report) warn(subject, format string, args ...any) {
	r.add(warned, subject, fmt.Sprintf(format, args...))
}

func (r *report) warnAll(subject string, warnings []string) {
	for _, warning := range warnings {
		r.add(warned, subject, warning)
	}
}

// fail takes each line of the error as a finding.
func (r *report) fail(subject string, err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		// A check does not retry, so this part of the message would be untrue.
		line, _, _ = strings.Cut(line, "; it lasted through TAILRACE_RETRY_BUDGET")
		r.add(failed, subject, line)
	}
}

func (r *report) conclude(effect string) error {
	switch {
	case r.ctx.Err() != nil:
		return errors.New("interrupted before the check was complete")
	case r.counts[failed] > 0:
		return fmt.Errorf("the check found %d failure(s) and %d warning(s)", r.counts[failed], r.counts[warned])
	}
	_, err := fmt.Fprintf(r.out, "No failures, %d warning(s). %s\n", r.counts[warned], effect)
	return errors.Join(r.writeErr, err)
}

// printable keeps a name from breaking its line or moving the cursor.
func printable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

// logger turns the applier's warnings into findings.
func (r *report) logger(subject string) *zap.Logger {
	return zap.New(findingCore{zapcore.WarnLevel, r, subject})
}

type findingCore struct {
	zapcore.LevelEnabler
	report  *report
	subject string
}

// With drops the fields, since the subject says as much.
func (c findingCore) With([]zapcore.Field) zapcore.Core { return c }

func (findingCore) Sync() error { return nil }

func (c findingCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c findingCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	details := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(details)
	}
	parts := []string{"run would log: " + entry.Message}
	for _, key := range slices.Sorted(maps.Keys(details.Fields)) {
		value, err := json.Marshal(details.Fields[key])
		if err != nil {
			return err
		}
		parts = append(parts, key+"="+string(value))
	}
	c.report.add(warned, c.subject, strings.Join(parts, " "))
	return nil
}
