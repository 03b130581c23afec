package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func (s *site) withOptionsOfOrders(options string) *site {
	path := filepath.Join(s.t.TempDir(), "tables.yaml")
	if err := os.WriteFile(path, []byte("tables:\n  orders: {"+options+"}\n"), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return s.with("TABLES_FILE=" + path)
}

func TestCheckAndVerifyFollowARenameAndCheckFailsALayout(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders")).with("MASK_KEY=sixteen bytes or more")
	wantIn(t, s.withOptionsOfOrders("cluster_by: id").check(1), "FAIL  table orders", "only BigQuery and Snowflake have cluster_by")

	s = s.withOptionsOfOrders("history: beside, mask: [contact], rename: {contact: email}")
	s.insert("shop.public.orders", `"email":"private"`, `"contact":"private"`)
	s.check(0)
	s.run(0, "", "run", "--until-caught-up")
	s.harmless(0, "verify")
	wantIn(t, s.withOptionsOfOrders("mask: [email], rename: {email: contact}").check(1), "write the entry as `contact: email`")
}
