package schemaevo

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tailrace/cdc"
	"tailrace/typing"
)

// after carries out a plan as a destination would, so that the table has been stored as metadata and restored.
func after(t *testing.T, table Table, arrival Arrival) Table {
	t.Helper()
	arrival.NewID, arrival.Key = "X", []string{"id"}
	plan, err := Evolve(table, arrival, rules)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := plan.To.Metadata()
	if err != nil {
		t.Fatal(err)
	}
	if table, err = Restore("t", plan.To.Columns, stored); err != nil {
		t.Fatal(err)
	}
	if again, err := Evolve(table, arrival, rules); err != nil || !again.Empty() {
		t.Fatalf("the plan is followed by %+v, %v", again, err)
	}
	return table
}

type event struct {
	hour       int64
	position   uint64
	columns    string
	schemaless bool
}

func (s event) arrival() Arrival {
	arrival := Arrival{
		Sightings: []ColumnSet{{cdc.Position{A: s.position}, cdc.Position{A: s.position}, strings.Fields(s.columns), !s.schemaless}},
		Dropping:  &Dropping{time.Unix(s.hour*3600, 0), time.Hour},
	}
	for name := range strings.FieldsSeq(s.columns) {
		arrival.Fields = append(arrival.Fields, typing.Field{Name: name, Type: text})
	}
	return arrival
}

func TestColumnIsDroppedOnlyOnNewerEvidence(t *testing.T) {
	with := func(hour int64, position uint64) event { return event{hour, position, "id a", false} }
	without := func(hour int64, position uint64) event { return event{hour, position, "id", false} }
	for name, c := range map[string]struct {
		events []event
		kept   bool
	}{
		"after the grace period":        {[]event{with(0, 10), without(1, 20), without(2, 21)}, false},
		"within the grace period":       {[]event{with(0, 10), without(9, 20), without(9, 21)}, true},
		"events from before it came":    {[]event{with(0, 10), without(1, 5), without(9, 6)}, true},
		"confirmed only by an old one":  {[]event{with(0, 10), without(1, 20), without(9, 15)}, true},
		"without a schema":              {[]event{with(0, 10), {1, 20, "id", true}, {9, 21, "id", true}}, true},
		"without positions":             {[]event{with(0, 0), without(1, 0), without(9, 0)}, true},
		"never seen at a position":      {[]event{with(0, 0), without(1, 20), without(9, 21)}, true},
		"it came back":                  {[]event{with(0, 10), without(1, 20), with(1, 30), without(2, 25), without(9, 26)}, true},
		"old events do not save it":     {[]event{with(0, 10), without(1, 20), with(1, 15), without(2, 21)}, false},
		"old events do not add it back": {[]event{with(0, 10), without(1, 20), without(2, 21), with(3, 15)}, false},
		"new events add it back":        {[]event{with(0, 10), without(1, 20), without(2, 21), with(3, 30)}, true},
		"so do those with no position":  {[]event{with(0, 10), without(1, 20), without(2, 21), with(3, 0)}, true},
	} {
		table := Table{Name: "t"}
		for _, s := range c.events {
			table = after(t, table, s.arrival())
		}
		if kept := table.Index("a") >= 0; kept != c.kept {
			t.Errorf("%s: kept is %t", name, kept)
		}
	}
}

func TestEventsFromBeforeAColumnGetItsBackfill(t *testing.T) {
	addition := event{position: 10, columns: "id a"}.arrival()
	addition.Backfill = map[string]typing.Value{"a": typing.NewString("default")}
	table := after(t, after(t, Table{Name: "t"}, event{position: 1, columns: "id"}.arrival()), addition)
	for position, want := range map[uint64]typing.Value{5: typing.NewString("default"), 11: {}} {
		if got, err := rules.Backfill(table, 1, cdc.Position{A: position}); got != want || err != nil {
			t.Errorf("at %d: got %v, %v", position, got, err)
		}
	}
}

func TestWidening(t *testing.T) {
	decimal := func(precision, scale int) typing.Type {
		return typing.Type{Kind: typing.Decimal, Precision: precision, Scale: scale}
	}
	integer, float := typing.Type{Kind: typing.Int}, typing.Type{Kind: typing.Float}
	limited := Rules{
		Widen:  func(_ Column, to typing.Type) (typing.Type, bool) { return to, true },
		Retype: func(_ Table, suffix string, _ Column, to typing.Type) []string { return []string{to.String() + suffix} },
		Store: func(t typing.Type) typing.Type {
			switch {
			case t == decimal(0, 0):
				return decimal(38, 18)
			case t.Precision > 38:
				return text
			}
			return t
		},
	}
	for _, c := range []struct {
		have, need typing.Type
		want       string
		inPlace    bool
	}{
		{decimal(10, 2), decimal(12, 1), "decimal(13,2)", true},
		{decimal(10, 2), decimal(5, 1), "", false},
		{decimal(30, 0), decimal(0, 0), "text", false},
		{integer, decimal(3, 1), "decimal(20,1)", true},
		{integer, float, "decimal(38,18)", true},
		{typing.Type{Kind: typing.Int, Bits: 32}, float, "float", true},
		{float, decimal(30, 2), "text", false},
		{integer, text, "text", false},
		{text, integer, "", false},
	} {
		table := Table{Columns: []Column{{Source: "c", Type: c.have}}}
		if w, inPlace := limited.Widening(table, 0, c.need); inPlace != c.inPlace || inPlace && w.To.Type.String() != c.want {
			t.Errorf("%s for %s: widened to %s, %t", c.have, c.need, w.To.Type, inPlace)
		}
		table.Key = []string{"c"}
		if _, inPlace := limited.Widening(table, 0, c.need); inPlace {
			t.Errorf("%s for %s: a key was widened", c.have, c.need)
		}
		if c.want == "text" && c.have != integer {
			c.want = "" // later events would spell the key otherwise
		}
		if got := limited.Repair(table, 0, c.need); (got != nil || c.want != "") && !slices.Equal(got, []string{c.want, c.want + DeletesSuffix}) {
			t.Errorf("%s for %s: the repair is %q", c.have, c.need, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	mirror := after(t, Table{Name: "t"}, Arrival{Topics: []string{"a"}, Fields: []typing.Field{{Name: "id", Type: text}}})
	truncates := []cdc.Truncate{{Stamp: cdc.Stamp{Offset: 1}}}
	routed := mirror
	routed.Key = []string{"id", "__dbz__physicalTableIdentifier"}
	for _, c := range []struct {
		table   Table
		arrival Arrival
		want    string
	}{
		{mirror, Arrival{Log: true}, "cannot become an append-only table"},
		{after(t, Table{Name: "t"}, Arrival{Log: true}), Arrival{}, "cannot become a mirror"},
		{mirror, Arrival{Shared: true, Topics: []string{"b"}, Truncates: truncates}, "several source tables"},
		{after(t, mirror, Arrival{Truncates: truncates}), Arrival{Shared: true, Topics: []string{"b"}}, "several source tables"},
		{routed, Arrival{Truncates: truncates}, "several source tables"},
		{mirror, Arrival{
			Fields: []typing.Field{{Name: "n", Type: typing.Type{Kind: typing.Int}}}, Backfill: map[string]typing.Value{"n": typing.NewString("now()")},
		}, "cannot be backfilled"},
	} {
		if _, err := Evolve(c.table, c.arrival, rules); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
