package conformance

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// History describes a history table and the shape of its versions, for a destination's golden files.
func History(streaming schemaevo.Streaming) (schemaevo.Table, versions.Shape) {
	history := Log()
	history.Name += destinations.HistorySuffix
	history.Streaming = streaming
	history.Columns = append(history.Columns, column("id", "id", typing.Int), column("body", "body", typing.JSON),
		column("_cdc_unchanged", schemaevo.EventUnchanged, typing.String))
	shape := versions.Alone(history, row("id"))
	shape.Defaults = map[string]versions.Default{"note": {Text: "it's new", Before: at(9).Position.String()}}
	return history, shape
}

// RunVersions checks the view of versions on a history table that is streamed, or not.
func RunVersions(t *testing.T, s Subject, streams bool) {
	keeper, ok := s.Destination.(versions.Keeper)
	if !ok {
		t.Fatal("the destination has no view of versions")
	}
	s.streams = streams
	m := newMirror(t, s, false)
	view := s.Table(m.name + versions.Suffix)
	t.Cleanup(func() {
		if err := s.Destination.Query(context.Background(), "DROP VIEW IF EXISTS "+view, &Rows{}); err != nil {
			t.Error(err)
		}
	})
	m.name += destinations.HistorySuffix
	m.appendOnly = true
	m.evolve(0, field("id", typing.Int), field("note", typing.String), field("body", typing.JSON), field(schemaevo.EventUnchanged, typing.String))

	event := func(n int, op string, values cells) cdc.Change {
		values[schemaevo.EventID] = typing.NewString(fmt.Sprint(n))
		values[schemaevo.EventOp] = typing.NewString(op)
		change := m.change(cdc.Upsert, at(n), values)
		change.CommitTime = int64(n) * 1_000_000
		return change
	}
	one, two, body := typing.NewInt(1), typing.NewInt(2), typing.NewJSON(`[1]`)
	m.write(
		event(1, "c", cells{"id": two, "note": typing.NewString("truncated")}),
		event(2, "t", cells{}),
		event(3, "c", cells{"id": one, "note": typing.NewString("a"), "body": body}),
		event(4, "u", cells{"id": one, "note": typing.NewString("b"), schemaevo.EventUnchanged: typing.NewString(`["body"]`)}),
		event(5, "r", cells{"id": one, "note": typing.NewString("b"), "body": body}),
		event(6, "c", cells{"id": two, "note": typing.NewString("deleted")}),
		event(7, "d", cells{"id": two}),
	)
	for _, wantStored := range []bool{true, false} {
		stored, err := keeper.RefreshVersions(t.Context(), m.table, versions.Alone(m.table, row("id")))
		if err != nil || stored != wantStored {
			t.Fatalf("the view was stored: %t, want %t; error: %v", stored, wantStored, err)
		}
	}

	second := func(n int64) string { return typing.NewInstant(n * 1_000_000).Text() }
	const null = "<null>"
	want := [][]string{
		row(second(1), second(2), "false", "truncated", null),
		row(second(3), second(4), "false", "a", "[1]"),
		row(second(4), null, "true", "b", "[1]"),
		row(second(6), second(7), "false", "deleted", null),
	}
	name := func(source string) string { return s.Quote(m.table.Columns[m.table.Index(source)].Name) }
	got := m.query("SELECT _cdc_valid_from, _cdc_valid_to, _cdc_is_current, " + name("note") + ", " + name("body") + " FROM " + view + " ORDER BY 1")
	for _, cells := range got {
		cells[4] = strings.Join(strings.Fields(cells[4]), "") // a warehouse may indent JSON
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("versions (-want +got):\n%s", diff)
	}
}
