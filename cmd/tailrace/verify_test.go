package main

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"tailrace/cmd/internal/eventfile"
	"tailrace/cmd/internal/verify"
)

func TestVerify(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders", "shop.public.users"))
	s.insert("shop.public.orders", `"note":"private"`, `"note":"private"`)
	s.insert("shop.public.users", `"name":"private"`)
	wantIn(t, s.harmless(0, "verify").stdout, "WARN  orders: 0 row(s), 0 matching; not fully checked", "the group has no commit")
	s.run(0, "", "run", "--until-caught-up")
	clean := s.harmless(0, "verify")
	wantIn(t, clean.stdout, "ok    orders: 2 row(s), 2 matching\nok    users: 1 row(s), 1 matching\n")
	wantIn(t, clean.stderr, `"orders": reading rows`, `"users": comparing`)

	s.run(0, "", "sql", "UPDATE orders SET note = 'private too' WHERE id = 1")
	damaged := s.harmless(1, "verify")
	wantIn(t, damaged.stdout, "FAIL  orders: 2 row(s), 1 matching, 1 different\n      different  id=1: note\n", "ok    users")
	wantIn(t, damaged.stderr, "1 of 2 table(s) failed")
	s.harmless(0, "verify", "Users")
	var table verify.Table
	s.must(nil, json.Unmarshal([]byte(s.harmless(1, "verify", "orders", "--json").stdout), &table))
	if table.OK || table.Different != 1 || len(table.Findings) != 1 || table.Findings[0].Key != "id=1" {
		t.Errorf("got %+v", table)
	}

	wantIn(t, s.harmless(2, "verify", "typo").stderr, `no chosen topic feeds such a table: "typo"`)
	wantIn(t, s.harmless(2, "verify", "--sample", "-1").stderr, "--sample")
	wantIn(t, s.with("DUCKDB_PATH="+s.file+"2").harmless(1, "verify").stdout, "FAIL  users", "does not exist")
	wantIn(t, s.with("DELETE_MODE=soft").harmless(1, "verify").stdout, "not compared: ", "was built with hard deletes")
	wantIn(t, s.with("KAFKA_TOPICS_REGEX=none").harmless(1, "verify").stderr, "none of the chosen topics exists")
	wantIn(t, s.with("KAFKA_TOPICS_REGEX=", "KAFKA_TOPICS=shop.public.users,shop.public.typo").harmless(1, "verify").stdout, "FAIL  typo", "ok    users")
	wantIn(t, s.with("KAFKA_SASL_PASSWORD=not-hunter2").harmless(1, "verify").stderr, "refused the login")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s.runUntil(ctx, 1, "", "verify")
}

func TestVerifyRealCaptures(t *testing.T) {
	var topics []string
	for _, table := range []string{"all_types", "composite_key", "defaults", "key_change", "toast"} {
		topics = append(topics, "shop."+table)
	}
	s := newSite(t, kfake.SeedTopics(1, topics...)).with("HISTORY=beside", "FLUSH_INTERVAL=20ms")
	for _, topic := range topics {
		file, err := os.Open("../../internal/decode/testdata/postgres/" + strings.TrimPrefix(topic, "shop.") + ".jsonl")
		s.must(nil, err)
		for line, err := range eventfile.Lines(file) {
			s.must(nil, err)
			line.Record.Topic, line.Record.Partition = topic, 0
			s.must(nil, s.client.ProduceSync(t.Context(), line.Record).FirstErr())
		}
		s.must(nil, file.Close())
	}
	s.run(0, "", "run", "--until-caught-up")
	wantIn(t, s.harmless(0, "verify").stdout, "all_types: 3 row(s), 3 matching\n", "all_types__history: 3 row(s), 3 matching\n",
		"composite_key: 1 row(s), 1 matching\n", "key_change: 1 row(s), 1 matching\n", "toast: 1 row(s), 1 matching\n")

	const everyValue = "SELECT * EXCLUDE (_cdc_written_at) FROM all_types ORDER BY _cdc_offset"
	written := strings.TrimSpace(s.run(0, "", "sql", "--json", everyValue).stdout)
	s.run(0, "", "sql", "DELETE FROM all_types")
	s.run(0, "", "verify", "--repair", "all_types")
	s.expect(everyValue, written)
}
