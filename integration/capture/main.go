//go:build e2e

// Command capture saves what a real Debezium sends for a fixed script, as unit-test fixtures.
// Run it with `make fixtures`.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tailrace/integration/internal/stack"
)

var (
	//go:embed before.sql
	beforeSnapshot string
	//go:embed streamed.sql
	afterSnapshot string

	capturedTables = []string{"all_types", "toast", "deletes", "key_change", "composite_key", "defaults", "add_column"}
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: capture TOOLS_DIR OUTPUT_DIR")
		os.Exit(2)
	}
	servers, err := stack.New(os.Args[1])
	if err == nil {
		err = errors.Join(capture(context.Background(), servers, os.Args[2]), servers.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "capture:", err)
		os.Exit(1)
	}
}

func capture(ctx context.Context, servers *stack.Stack, outputDir string) error {
	kafka, err := servers.StartKafka(ctx)
	if err != nil {
		return err
	}
	source, err := servers.StartPostgres(ctx)
	if err != nil {
		return err
	}
	if _, err := source.Pool.Exec(ctx, beforeSnapshot); err != nil {
		return fmt.Errorf("before.sql: %w", err)
	}

	enveloped := stack.PostgresConnector(source, "shop", "public", 1)
	bare := stack.PostgresConnector(source, "bare", "public", 1)
	bare.DisableSchemas()
	connect, err := servers.StartConnect(ctx, kafka, enveloped, bare)
	if err != nil {
		return err
	}
	if err := connect.AwaitStreaming(ctx, source); err != nil {
		return err
	}
	for statement := range strings.SplitSeq(afterSnapshot, ";\n") {
		if _, err := source.Pool.Exec(ctx, statement); err != nil {
			return fmt.Errorf("streamed.sql: %s: %w", statement, err)
		}
	}
	if err := connect.Drain(ctx, source, "INSERT INTO finish_line VALUES (1)"); err != nil {
		return err
	}

	for connector, suffix := range map[string]string{enveloped.Name: ".jsonl", bare.Name: ".noschema.jsonl"} {
		for _, table := range capturedTables {
			records, err := kafka.ReadAll(ctx, connector+".public."+table)
			if err != nil {
				return err
			}
			if err := writeKcatLines(filepath.Join(outputDir, table+suffix), records); err != nil {
				return err
			}
		}
	}
	return nil
}
