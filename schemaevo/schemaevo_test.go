package schemaevo

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailrace/typing"
)

var (
	text  = typing.Type{Kind: typing.String}
	rules = Rules{
		Spell: func(name string) string { return strings.ReplaceAll(name, "?", "_") },
		Store: func(t typing.Type) typing.Type { return t },
	}
)

func TestNamesDoNotDependOnTheOrderOfArrival(t *testing.T) {
	want := map[string]string{
		"id": "id", "Order Total": "Order Total", "name": "name", "Name": "Name_dcd1d522", "NAME": "NAME_eaa58932",
		"a?": "a__5289f1df", "a_": "a_", "_CDC_offset": "src_CDC_offset_2d98c514",
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		table := Table{Name: "t"}
		sources := slices.Sorted(maps.Keys(want))
		random.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		for batch := range slices.Chunk(sources, 1+random.IntN(4)) {
			arrival := Arrival{NewID: "id", Key: []string{"id"}}
			for _, source := range batch {
				arrival.Fields = append(arrival.Fields, typing.Field{Name: source, Type: text})
			}
			plan, err := Evolve(table, arrival, rules)
			if err != nil {
				t.Fatal(err)
			}
			table = plan.To
		}
		got := map[string]string{}
		for _, c := range table.Columns {
			got[c.Source] = c.Name
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("in the order %q (-want +got):\n%s", sources, diff)
		}
	}
}

func TestMetadataFormat(t *testing.T) {
	const stored = `{"format":1,"id":"X","topics":["shop.public.t"],"key":["id"],"soft_delete":true,"columns":{"gone":"gone","id":"ID"}}`
	catalog := []Column{{Name: "ID", Type: text}, {Name: "mine"}, {Name: "gone", Type: text}}
	table, err := Restore("t", catalog, stored)
	if err != nil {
		t.Fatal(err)
	}
	want := Table{
		Name: "t", Exists: true, ID: "X", Topics: []string{"shop.public.t"}, Key: []string{"id"}, SoftDelete: true,
		Columns: []Column{{Name: "ID", Source: "id", Type: text}, {Name: "gone", Source: "gone", Type: text}}, Others: []Column{{Name: "mine"}},
	}
	if !table.Equal(want) {
		t.Errorf("restored %+v", table)
	}
	if again, err := table.Metadata(); again != stored || err != nil {
		t.Errorf("stored again as %s, %v", again, err)
	}
	for invalid, want := range map[string]string{
		strings.Replace(stored, `"format":1`, `"format":99`, 1): "upgrade Tailrace",
		strings.Replace(stored, `"id":"ID"`, `"id":"lost"`, 1):  `lost its key column "lost"`,
		stored[:40]: "damaged",
	} {
		if _, err := Restore("t", catalog, invalid); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", invalid, err, want)
		}
	}
}
