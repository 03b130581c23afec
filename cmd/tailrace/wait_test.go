package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestWaitNeedsOnlyKafka(t *testing.T) {
	const noon = "2023-11-14T12:00:00Z"
	s := newSite(t, kfake.SeedTopics(1, "shop.east.dbo.orders", "shop.east.dbo.idle", "shop.west.dbo.bills"))
	event := &kgo.Record{Topic: "shop.east.dbo.orders", Key: []byte(`{"id":1}`), Value: []byte(
		`{"op":"c","after":{"id":1},"source":{"connector":"sqlserver","name":"shop","db":"east","ts_ms":1699963200000}}`)}
	s.must(nil, s.client.ProduceSync(t.Context(), event).FirstErr())
	wantIn(t, s.run(1, "", "wait", "--timeout", "0").stderr, "has committed nothing", "and 2 more")

	s.run(0, "", "run", "--until-caught-up")
	wantIn(t, s.run(0, "", "wait", "--through", noon, "--timeout", "0", "Orders", "idle").stdout,
		"orders is complete through "+noon+"\n", "idle is complete through "+noon+"\n")
	wantIn(t, s.run(1, "", "wait", "--timeout", "10ms", "orders").stderr, "was committed at "+noon)
	// SQL Server's databases are not ordered against each other.
	wantIn(t, s.run(1, "", "wait", "--through", noon, "--timeout", "0").stderr, "bills has no watermark yet: no streamed event")

	for arguments, cause := range map[string]string{
		"wait order": "no such table", "wait --through 2023-11-14": "with its zone", "wait --timeout -1s": "negative",
	} {
		wantIn(t, s.run(2, "", strings.Fields(arguments)...).stderr, cause)
	}
	wantIn(t, newShell(t).run(2, "", "wait").stderr, "TAILRACE_KAFKA_BROKERS")
}
