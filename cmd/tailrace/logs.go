package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapio"

	"tailrace/config"
)

// longRunning are the commands whose standard error is a log, which a program may be reading.
var longRunning = []string{"run", "apply", "verify"}

func newLogger(cfg config.Config, to io.Writer) *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.ISO8601TimeEncoder
	encoding.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(encoding)
	if cfg.LogFormat == "json" {
		encoder = zapcore.NewJSONEncoder(encoding)
	}
	level, _ := zapcore.ParseLevel(cfg.LogLevel) // a wrong one gives info, and Load has reported it
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(to)), level))
}

// jsonLog returns the logger for what the command would otherwise print as plain lines, or nil if those
// stay plain. It reads no other setting, so it works when they are wrong, and no log level hides a line.
func (p process) jsonLog(args []string) *zap.Logger {
	if len(args) == 0 || !slices.Contains(longRunning, args[0]) {
		return nil
	}
	isOtherSetting := func(pair string) bool { return !strings.HasPrefix(pair, "TAILRACE_LOG_FORMAT") }
	cfg, _, _ := config.Load(slices.DeleteFunc(slices.Clone(p.environ), isOtherSetting)) // the command reports a wrong format
	if cfg.LogFormat != "json" {
		return nil
	}
	return newLogger(cfg, p.stderr)
}

// messages is where a long-running command prints lines that are not its result, such as its progress.
func (p process) messages(level zapcore.Level) io.Writer {
	if p.json == nil {
		return p.stderr
	}
	return &zapio.Writer{Log: p.json, Level: level}
}

// reportFailure prints why the command ends.
func (p process) reportFailure(err error, exitCode int) {
	if p.json != nil {
		p.json.Error("exiting", zap.String("error", err.Error()), zap.Int("exit_code", exitCode))
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		_, _ = fmt.Fprintln(p.stderr, "tailrace:", line)
	}
}

// captureLibraryLogs sends to the logger what libraries write through the packages log and slog, or to
// os.Stderr. The file descriptor is left alone, so that the report of a crash is never lost in a pipe.
func captureLibraryLogs(to *zap.Logger) (restore func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("capture the logs of libraries: %w", err)
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		lines := &zapio.Writer{Log: to.Named("library"), Level: zap.WarnLevel}
		_, _ = io.Copy(lines, reader)
		_ = lines.Close()
		_ = reader.Close()
	}()

	stderr := os.Stderr
	flags := log.Flags()
	os.Stderr = writer
	log.SetOutput(writer)
	log.SetFlags(0)
	return func() {
		os.Stderr = stderr
		log.SetOutput(stderr)
		log.SetFlags(flags)
		_ = writer.Close()
		<-copied
	}, nil
}
