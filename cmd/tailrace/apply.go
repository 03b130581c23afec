package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"tailrace/applier"
	"tailrace/cdc"
	"tailrace/cmd/internal/eventfile"
	"tailrace/destinations"
	"tailrace/dlq"
)

func prepareApply(flags *flag.FlagSet) action {
	table := flags.String("table", "", "the `table` to write to; needed for bare event values, and overrides the topic of kcat lines")
	key := flags.String("key", "", "the key's `columns`, separated by commas, in place of the message's key; needed for bare event values")
	return func(ctx context.Context, p process, files []string) error {
		if len(files) == 0 {
			return usagef("apply needs a file, or - for standard input")
		}
		options := applier.FeedOptions{Table: *table}
		for column := range strings.SplitSeq(*key, ",") {
			column = strings.TrimSpace(column)
			if column != "" && !slices.Contains(options.Key, column) {
				options.Key = append(options.Key, column)
			}
		}
		cfg, log, err := p.settings(nil)
		if err != nil {
			return err
		}
		// A mistyped name is reported before any file is applied.
		for _, name := range files {
			if name == "-" {
				continue
			}
			if _, err := os.Stat(name); err != nil {
				return usageError{err}
			}
		}
		return withDestination(ctx, cfg, log, func(dest destinations.Destination) error {
			a := applier.New(cfg, dest, log)
			configured := cfg.TableFor(*table)
			hasKey := len(options.Key) > 0 || len(configured.Key) > 0
			f := &fileApplier{process: p, options: options, acceptsBareValues: *table != "" && (hasKey || configured.Append)}
			return f.run(ctx, a, files, cfg.FlushInterval)
		})
	}
}

type fileApplier struct {
	process
	options applier.FeedOptions
	// acceptsBareValues says that event values with no topic or key can be applied: their table is
	// named, and its key is known or it is an append table.
	acceptsBareValues bool
	clock             eventfile.Clock
	accepted          int
	badLines          int
}

// fileLine is a line with its file, or the error that ends the reading.
type fileLine struct {
	eventfile.Line
	file  string
	fatal error
}

// originKey finds, in a Kafka record's context, the fileLine that the record came from.
type originKey struct{}

func (f *fileApplier) run(ctx context.Context, a *applier.Applier, files []string, flushInterval time.Duration) error {
	f.options.OnBad = func(bad dlq.Letter) {
		line := bad.Original.Context.Value(originKey{}).(*fileLine)
		f.report(line, fmt.Errorf("%s: %w", bad.Reason, bad.Cause))
	}
	feed := a.NewFeed(f.options)
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	lines := make(chan *fileLine, 256)
	go f.read(reading, files, lines)
	ticker := time.NewTicker(flushInterval) // for a pipe that stays open
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return errors.New("interrupted; applying the same input again is safe")
		case <-ticker.C:
			if len(lines) == 0 {
				err = feed.Flush(ctx)
			}
		case line, more := <-lines:
			if !more || line.fatal != nil {
				return f.finish(ctx, a, feed, line)
			}
			err = f.add(ctx, feed, line)
		}
		if err != nil {
			return err
		}
	}
}

func (f *fileApplier) add(ctx context.Context, feed *applier.Feed, line *fileLine) error {
	isBareValue := line.Err == nil && line.Record.Partition == cdc.NoPartition
	if isBareValue {
		line.Record.Offset = f.clock.Next()
		if !f.acceptsBareValues {
			line.Err = errNeedsTable
			isFirstEvent := f.accepted == 0 && f.badLines == 0
			if isFirstEvent {
				return usagef("%s: line %d: %w", line.file, line.Number, errNeedsTable)
			}
		}
	}
	if line.Err != nil {
		f.report(line, line.Err)
		return nil
	}
	f.accepted++
	line.Record.Context = context.WithValue(context.Background(), originKey{}, line)
	return feed.Add(ctx, line.Record)
}

var errNeedsTable = errors.New("this is not a kcat -J line, and bare event values need --table and --key")

func (f *fileApplier) report(line *fileLine, cause error) {
	f.badLines++
	_, _ = fmt.Fprintf(f.messages(zap.WarnLevel), "%s: line %d: %v\n", line.file, line.Number, cause)
}

// finish writes what is buffered, and prints the counts. failed is nil if the input was read to its end.
func (f *fileApplier) finish(ctx context.Context, a *applier.Applier, feed *applier.Feed, failed *fileLine) error {
	if err := feed.Finish(ctx); err != nil {
		return err
	}
	s := a.Stats()
	_, err := fmt.Fprintf(f.stdout, "%d applied, %d folded into later events, %d stale, %d ignored, %d bad\n", s.Applied, s.Folded, s.Stale, s.Ignored, f.badLines)
	switch {
	case failed != nil:
		return fmt.Errorf("%s: %w; what came before it was applied", failed.file, failed.fatal)
	case f.badLines > 0:
		return fmt.Errorf("the %d bad line(s) above were not applied; the rest was", f.badLines)
	}
	return err
}

func (f *fileApplier) read(ctx context.Context, files []string, lines chan<- *fileLine) {
	send := func(line *fileLine) bool {
		select {
		case lines <- line:
			return line.fatal == nil
		case <-ctx.Done():
			return false
		}
	}
	for _, name := range files {
		if !f.readFile(name, send) {
			return
		}
	}
	close(lines)
}

func (f *fileApplier) readFile(name string, send func(*fileLine) bool) (more bool) {
	var input io.Reader
	if name == "-" {
		name = "standard input"
		input = f.stdin
	} else {
		file, err := os.Open(name)
		if err != nil {
			return send(&fileLine{file: name, fatal: err})
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	for line, err := range eventfile.Lines(input) {
		if !send(&fileLine{Line: line, file: name, fatal: err}) {
			return false
		}
	}
	return true
}
