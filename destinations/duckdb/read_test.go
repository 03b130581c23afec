//go:build cgo

package duckdb

import (
	"errors"
	"fmt"
	"testing"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func TestReadSpansPagesAndRequests(t *testing.T) {
	const rows = 40_000
	dest := open(t)
	if err := dest.Query(t.Context(), fmt.Sprintf("CREATE TABLE t AS SELECT range AS rowid FROM range(%d)", rows), &conformance.Rows{}); err != nil {
		t.Fatal(err)
	}
	before, describeErr := dest.Describe(t.Context(), "t")
	plan, planErr := schemaevo.Evolve(before, schemaevo.Arrival{NewID: "id", Key: []string{"rowid"}, Fields: []typing.Field{{Name: "rowid"}}}, dest.Rules())
	if err := errors.Join(describeErr, planErr, dest.Evolve(t.Context(), plan)); err != nil {
		t.Fatal(err)
	}
	var byKey destinations.Selection
	for id := range int64(rows) {
		byKey.Keys = append(byKey.Keys, []typing.Value{typing.NewInt(id)})
	}
	for _, which := range []destinations.Selection{{}, byKey} {
		visits := 0
		seen := map[int64]bool{}
		err := dest.Read(t.Context(), plan.To, which, func(row destinations.StoredRow) error {
			visits = visits + 1
			seen[row.Values[0].Int()] = true
			return nil
		})
		if err != nil || visits != rows || len(seen) != rows {
			t.Errorf("with %d keys: %d visits to %d rows, %v", len(which.Keys), visits, len(seen), err)
		}
	}
}

func TestReadRunsBesideWritesAndCheckpoints(t *testing.T) {
	dest := open(t)
	dest.walLimit = 0
	fields := []typing.Field{{Name: "id", Type: typing.Type{Kind: typing.Int}}}
	plan, err := schemaevo.Evolve(schemaevo.Table{Name: "t"}, schemaevo.Arrival{NewID: "id", Key: []string{"id"}, Fields: fields}, dest.Rules())
	if err := errors.Join(err, dest.Evolve(t.Context(), plan)); err != nil {
		t.Fatal(err)
	}
	written := make(chan error, 1)
	go func() {
		var err error
		for n := int64(0); n < 10 && err == nil; n++ {
			pair := []cdc.Row{{Change: cdc.Change{Values: []typing.Value{typing.NewInt(n)}}}, {Change: cdc.Change{Values: []typing.Value{typing.NewInt(-1 - n)}}}}
			_, err = dest.Write(t.Context(), destinations.Batch{Table: plan.To, Rows: pair})
		}
		written <- err
	}()
	for len(written) == 0 && !t.Failed() {
		rows := 0
		err := dest.Read(t.Context(), plan.To, destinations.Selection{}, func(destinations.StoredRow) error {
			rows++
			return nil
		})
		if err != nil || rows%2 != 0 {
			t.Errorf("read %d rows of a table that is written in pairs, %v", rows, err)
		}
	}
	if err := <-written; err != nil {
		t.Error(err)
	}
}
