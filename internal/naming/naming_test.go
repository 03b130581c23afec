package naming

import (
	"fmt"
	"slices"
	"testing"

	"tailrace/config"
)

func TestOnlyNamesThatDifferInCaseShareARef(t *testing.T) {
	if RefOf("Orders") != RefOf("ORDERS") {
		t.Error("two spellings of one name have different refs")
	}
	if RefOf("orders") == RefOf("orders_") {
		t.Error("two names have one ref")
	}
}

func TestGroupByTableKeepsOrderAndFirstSpelling(t *testing.T) {
	cfg, _, err := config.Load(nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, group := range GroupByTable(cfg, []string{"west.public.Orders", "west.public.items", "east.public.orders"}) {
		got = append(got, fmt.Sprintf("%s %s %v", group.Ref.Name, group.Options.Name, group.Topics))
	}
	want := []string{"orders Orders [west.public.Orders east.public.orders]", "items items [west.public.items]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if groups := GroupByTable(cfg, nil); len(groups) != 0 {
		t.Errorf("no topics give %v", groups)
	}
}
