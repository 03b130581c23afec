// Command tailrace mirrors Debezium change events from Kafka into a warehouse.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"go.uber.org/zap"
)

// process is a command's environment and standard streams, which tests replace.
type process struct {
	environ        []string
	stdin          io.Reader
	stdout, stderr io.Writer
	// json is set if every line on stderr must be JSON.
	json *zap.Logger
}

type command struct {
	name, arguments, summary string
	// prepare declares the flags, and returns what to run once they are parsed.
	prepare func(*flag.FlagSet) action
}

type action func(ctx context.Context, p process, arguments []string) error

var commands = []command{
	{"run", "", "Mirror Kafka topics into the destination", prepareRun},
	{"demo", "", "Watch a generated shop being mirrored, with nothing to set up", prepareDemo},
	{"apply", "FILE...", "Apply events from files, or from standard input with -", prepareApply},
	{"sql", "QUERY", "Run one SQL statement on the destination", prepareSQL},
	{"check", "", "Try every setting and connection, changing nothing, or --rehearse writes", prepareCheck},
	{"verify", "[TABLE...]", "Compare the destination with what the topics imply, or --repair it", prepareVerify},
	{"wait", "[TABLE...]", "Wait until the tables hold all that the source committed before a time", prepareWait},
	{"dlq", "ACTION [ID...]", "List, show, replay or discard dead letters, through a running instance", prepareDLQ},
	{"table", "ACTION [NAME]", "List, pause, resume, merge, prune or rebuild tables, through a running instance", prepareTable},
	{"version", "", "Print the version", prepareVersion},
}

// usageError is a mistake in the command line or the settings, and gives exit code 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, process{environ: os.Environ(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}, os.Args[1:]))
}

func execute(ctx context.Context, p process, args []string) (exitCode int) {
	p.json = p.jsonLog(args)
	err := dispatch(ctx, p, args)
	if err == nil {
		return 0
	}
	exitCode = 1
	if _, usage := errors.AsType[usageError](err); usage {
		exitCode = 2
	}
	p.reportFailure(err, exitCode)
	return exitCode
}

func dispatch(ctx context.Context, p process, args []string) error {
	if len(args) == 0 {
		_, _ = io.WriteString(p.stderr, overview())
		return usagef("name a command")
	}
	name := args[0]
	switch name {
	case "help", "-h", "-help", "--help":
		if len(args) > 1 && name == "help" {
			return dispatch(ctx, p, []string{args[1], "--help"})
		}
		_, err := io.WriteString(p.stdout, overview())
		return err
	case "--version":
		name = "version"
	}
	at := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	if at < 0 {
		return usagef("%q is not a command; `tailrace help` lists them", name)
	}
	c := commands[at]
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	run := c.prepare(flags)
	arguments, err := parseAnywhere(flags, args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, err = fmt.Fprintf(p.stdout, "Usage: tailrace %s [flags] %s\n\n%s.\n\n", c.name, c.arguments, c.summary)
		flags.SetOutput(p.stdout)
		flags.PrintDefaults()
		return err
	case err != nil:
		return usagef("%w; see `tailrace %s --help`", err, c.name)
	case c.arguments == "" && len(arguments) > 0:
		return usagef("%s takes no arguments; see `tailrace %[1]s --help`", c.name)
	}
	if p.json != nil {
		restore, err := captureLibraryLogs(p.json)
		if err != nil {
			return err
		}
		defer restore()
	}
	return run(ctx, p, arguments)
}

// parseAnywhere also takes flags that follow an argument, up to a "--".
func parseAnywhere(flags *flag.FlagSet, args []string) (arguments []string, err error) {
	var literal []string
	if end := slices.Index(args, "--"); end >= 0 {
		args, literal = args[:end], args[end+1:]
	}
	for len(args) > 0 {
		if !strings.HasPrefix(args[0], "-- ") { // an SQL comment is not a flag
			if err := flags.Parse(args); err != nil {
				return nil, err
			}
			args = flags.Args()
		}
		if len(args) > 0 {
			arguments = append(arguments, args[0])
			args = args[1:]
		}
	}
	return append(arguments, literal...), nil
}

func overview() string {
	var text strings.Builder
	text.WriteString("Tailrace mirrors Debezium change events from Kafka into a warehouse.\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(&text, "  %-19s %s\n", c.name+" "+c.arguments, c.summary)
	}
	text.WriteString("\n`tailrace COMMAND --help` lists a command's flags. Settings are TAILRACE_* environment variables:\n" +
		"`run` needs TAILRACE_KAFKA_BROKERS and TAILRACE_KAFKA_TOPICS, and docs/settings.md has the rest.\n")
	return text.String()
}
