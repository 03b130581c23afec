package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func TestCheckFailsHiddenColumnsThatTheSourceLacks(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders", "shop.public.empty")).with("MASK_KEY=sixteen bytes or more")
	s.insert("shop.public.orders", `"email":"private"`)
	wantIn(t, s.with("MASK_COLUMNS=orders=emial").check(1), "FAIL  table orders", `the similar "email"`)
	wantIn(t, s.with("EXCLUDE_COLUMNS=orders=phone").check(1), `FAIL  table orders: mask or exclude names column "phone"`)
	s.with("MASK_COLUMNS=*=emial,phone;empty=phone").check(0)

	// The old name of a renamed column stays in the options.
	s = s.with("MASK_COLUMNS=orders=email,contact")
	s.run(0, "", "run", "--until-caught-up")
	s.insert("shop.public.orders", `"contact":"private"`, `"contact":"private"`)
	s.check(0, "--sample", "2")
}

func TestCheckFailsASharedTableWhoseKeysOverlap(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.eu.orders", "shop.us.orders")).with("SHARED_TABLES=orders")
	s.insert("shop.eu.orders", `"region":"eu"`, `"region":"eu"`, `"region":"eu"`)
	s.insert("shop.us.orders", `"region":"us"`, `"region":"us"`)
	wantIn(t, s.check(1), `FAIL  table orders: topics "shop.eu.orders" and "shop.us.orders" have 2 sampled key(s) in common`)
	s.with("KEY_COLUMNS=orders=region,id").check(0)
	s.with("APPEND_TOPICS=orders").check(0)
}
