//go:build e2e

// Package snowflake tests the Snowflake destination through its driver, against fakesnow.
package snowflake

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"tailrace/config"
	"tailrace/integration/internal/stack"
	"tailrace/integration/snowflake/emulator"
	"tailrace/integration/snowflake/subject"
	"tailrace/internal/conformance"
)

const (
	tools      = "../../.tools"
	alwaysBulk = "TAILRACE_SNOWFLAKE_BULK_BYTES=0"
)

// Tests share the emulators, and keep apart by their schemas.
var emulators *stack.Pair[*emulator.Emulator]

func newSchema(t *testing.T) []string { return emulators.Idler(t).NewSchema() }

func TestMain(m *testing.M) { os.Exit(runWithEmulator(m)) }

func runWithEmulator(m *testing.M) (code int) {
	servers, err := stack.New(tools)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() {
		if err := servers.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}()
	emulators, err = stack.StartPair(func() (*emulator.Emulator, error) { return emulator.Start(context.Background(), servers, tools) })
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	if code = m.Run(); code != 0 {
		servers.WriteLogTails(os.Stderr)
	}
	return code
}

func open(t *testing.T, schema []string, settings ...string) conformance.Subject {
	t.Helper()
	cfg, _, err := config.Load(slices.Concat(schema, settings))
	must(t, err)
	return subject.Open(t, cfg.Snowflake, 20)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformanceOnTheSmallPath(t *testing.T) {
	t.Parallel()
	conformance.Run(t, open(t, newSchema(t)))
}

func TestConformanceInStreamMode(t *testing.T) {
	t.Parallel()
	s := open(t, newSchema(t))
	s.Histories = 2
	conformance.RunStream(t, s)
}

func TestConformanceOnTheBulkPath(t *testing.T) {
	t.Parallel()
	conformance.RunWrites(t, open(t, newSchema(t), alwaysBulk))
}

func TestVersionsConformance(t *testing.T) {
	t.Parallel()
	conformance.RunVersions(t, open(t, newSchema(t)), false)
}
