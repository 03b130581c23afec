package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func TestEveryCommandPassesOverExcludedTopics(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.orders", "shop.orders_bak")).with("KAFKA_TOPICS_EXCLUDE=.*_bak")
	s.insert("shop.orders", `"n":1`)
	s.insert("shop.orders_bak", `"n":1`)
	for _, command := range [][]string{{"check"}, {"run", "--until-caught-up"}, {"verify"}} {
		got := s.run(0, "", command...)
		if printed := got.stdout + got.stderr; !strings.Contains(printed, "orders") || strings.Contains(printed, "orders_bak") {
			t.Errorf("%s printed:\n%s", command[0], printed)
		}
	}
}
