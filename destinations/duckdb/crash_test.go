//go:build cgo

package duckdb

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	victimFile   = "DUCKDB_TEST_VICTIM"
	victimTables = 6
	victimKeys   = 20
)

func TestMain(m *testing.M) {
	if path := os.Getenv(victimFile); path != "" {
		fmt.Fprintln(os.Stderr, writeUntilKilled(path))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// writeUntilKilled rewrites the same keys of several tables at once, with frequent checkpoints.
// It prints each version once it is written.
func writeUntilKilled(path string) error {
	dest, err := Open(config.DuckDB{Path: path})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	dest.(*destination).walLimit = 100_000
	failed := make(chan error)
	for n := range victimTables {
		go func() { failed <- rewrite(ctx, dest, n) }()
	}
	return <-failed
}

func rewrite(ctx context.Context, dest destinations.Destination, n int) error {
	name := fmt.Sprint("t", n)
	table, err := dest.Describe(ctx, name)
	if err != nil {
		return err
	}
	plan, err := schemaevo.Evolve(table, schemaevo.Arrival{NewID: "id", Key: []string{"id"}, Fields: []typing.Field{
		{Name: "id", Type: typing.Type{Kind: typing.Int}}, {Name: "body", Type: typing.Type{Kind: typing.String}},
	}}, dest.Rules())
	if err == nil && !plan.Empty() {
		err = dest.Evolve(ctx, plan)
	}
	for err == nil {
		version := time.Now().UnixMicro()
		body := typing.NewString(strings.Repeat(rand.Text(), 1+n%2*20))
		batch := destinations.Batch{Table: plan.To}
		for id := range int64(victimKeys) {
			stamp := cdc.Stamp{Position: cdc.Position{A: uint64(version)}, Offset: version}
			batch.Rows = append(batch.Rows, cdc.Row{Change: cdc.Change{Stamp: stamp, Values: []typing.Value{typing.NewInt(id), body}}})
		}
		if _, err = dest.Write(ctx, batch); err == nil {
			fmt.Println(name, version)
		}
	}
	return err
}

func TestFileSurvivesSIGKILL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "victim.duckdb")
	for kill := range 8 {
		acknowledged := killAfterWrites(t, path, 20+mathrand.IntN(40))
		dest, err := Open(config.DuckDB{Path: path})
		if err != nil {
			t.Fatalf("after kill %d: %v", kill, err)
		}
		for table, version := range acknowledged {
			var rows conformance.Rows
			err := dest.Query(t.Context(), fmt.Sprintf("SELECT count(*), count(DISTINCT id), count(DISTINCT body), min(_cdc_offset) >= %s FROM %s", version, table), &rows)
			if want := fmt.Sprintf("[[%d %[1]d 1 true]]", victimKeys); err != nil || fmt.Sprint(rows.Cells) != want {
				t.Fatalf("after kill %d, table %s has %v (%v), want %s", kill, table, rows.Cells, err, want)
			}
		}
		if err := dest.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

// killAfterWrites returns the last version that the victim had written to each table.
func killAfterWrites(t *testing.T, path string, writes int) map[string]string {
	victim := exec.CommandContext(t.Context(), os.Args[0])
	victim.Env = append(os.Environ(), victimFile+"="+path)
	victim.Stderr = os.Stderr
	output, err := victim.StdoutPipe()
	if err == nil {
		err = victim.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	acknowledged := map[string]string{}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		table, version, _ := strings.Cut(lines.Text(), " ")
		acknowledged[table] = version
		writes--
		if writes == 0 {
			time.AfterFunc(mathrand.N(50*time.Millisecond), func() { _ = victim.Process.Kill() })
		}
	}
	if err := victim.Wait(); victim.ProcessState.ExitCode() != -1 {
		t.Fatalf("the victim ended by itself: %v", err)
	}
	return acknowledged
}

func TestOnlyOurCheckpointsRun(t *testing.T) {
	dest := open(t)
	walSize := func() int64 {
		wal, err := os.Stat(dest.walPath)
		if errors.Is(err, fs.ErrNotExist) {
			return 0
		}
		if err != nil {
			t.Fatal(err)
		}
		return wal.Size()
	}
	if err := dest.Query(t.Context(), "CREATE TABLE t AS SELECT repeat(md5(range::TEXT), 1000) FROM range(1000)", &conformance.Rows{}); err != nil {
		t.Fatal(err)
	}
	if size := walSize(); size <= defaultWALLimit {
		t.Fatalf("the write-ahead log has %d bytes: DuckDB checkpointed by itself", size)
	}
	if err := dest.checkpointAbove(t.Context(), dest.walLimit); err != nil || walSize() != 0 {
		t.Errorf("after our checkpoint the write-ahead log has %d bytes, %v", walSize(), err)
	}
}
