package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestVerifyNamesAnOpenTransaction(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders"))
	s.insert("shop.public.orders", `"n":1`)
	s.run(0, "", "run", "--until-caught-up")

	producer, err := kgo.NewClient(append(s.client.Opts(), kgo.TransactionalID("connector"))...)
	s.must(nil, err)
	defer producer.Close()
	s.client = producer
	s.must(nil, producer.BeginTransaction())
	s.insert("shop.public.orders", `"n":2`, `"n":2`)
	wantIn(t, s.harmless(0, "verify").stdout, "WARN  orders", "an open Kafka transaction holds back 2 record(s) from offset 1")
}
