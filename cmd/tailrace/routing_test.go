package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

const listOrdersTables = "SELECT string_agg(table_schema || '.' || table_name, ' ' ORDER BY table_schema, table_name) AS t " +
	"FROM information_schema.tables WHERE contains(table_name, 'orders')"

func TestTablesOfOneNameStayApartInTwoSchemas(t *testing.T) {
	unrouted := newSite(t, kfake.SeedTopics(1, "shop.east.orders", "shop.west.orders"))
	unrouted.insert("shop.east.orders", `"note":"east"`, `"note":"east"`)
	unrouted.insert("shop.west.orders", `"note":"west"`)
	wantIn(t, unrouted.with("TARGET_SCHEMA={prefix}").run(1, "", "run", "--until-caught-up").stderr, "shop.orders", "TAILRACE_SHARED_TABLES")
	unrouted.expect("SELECT count(*) AS n FROM duckdb_schemas() WHERE schema_name = 'shop'", `{"n":0}`)

	s := unrouted.with("TARGET_SCHEMA={schema}", "SIDE_SCHEMA=side", "WRITE_MODE=stream")
	wantIn(t, s.check(0), "east.orders", "west.orders")
	s.run(0, "", "run", "--until-caught-up")
	s.expect(listOrdersTables, `{"t":"east.orders east.orders__live `+
		`side.east__orders__changes side.east__orders__deletes side.east__orders__tailrace `+
		`side.west__orders__changes side.west__orders__deletes side.west__orders__tailrace west.orders west.orders__live"}`)
	wantIn(t, s.with("SIDE_SCHEMA=").harmless(0, "verify").stdout, "east.orders: 2 row(s), 2 matching", "west.orders: 1 row(s), 1 matching")
}

func TestAGroupDoesNotLeaveItsTablesBehind(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders"))
	s.insert("shop.public.orders", `"note":"first"`)
	s.run(0, "", "run", "--until-caught-up")
	wantIn(t, s.with("TARGET_SCHEMA=raw").run(1, "", "run", "--until-caught-up").stderr, `"raw.orders"`, "would leave it partial", "move the table")

	s.insert("shop.public.orders", `"note":"second"`, `"note":"third"`)
	s.with("SIDE_SCHEMA=side").run(0, "", "run", "--until-caught-up")
	s.expect(listOrdersTables, `{"t":"main.orders main.orders__deletes main.orders__tailrace"}`)
	s.harmless(0, "verify")
}
