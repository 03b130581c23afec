//go:build e2e

package integration

import (
	"fmt"
	"testing"
)

const shardColumn = "__dbz__physicalTableIdentifier"

// routedTopic sends two tables with the same keys to one topic.
func routedTopic(t *testing.T, s *sources) scenario {
	prefix := s.streamSchema(t, "shards", 3, map[string]string{
		"transforms":                         "route",
		"transforms.route.type":              "io.debezium.transforms.ByLogicalTableRouter",
		"transforms.route.topic.regex":       `(.*\.orders)_(east|west)`,
		"transforms.route.topic.replacement": "$1",
	})
	// The router names each shard by the topic that it would have had.
	s.inPostgres(t, fmt.Sprintf(`
		CREATE TABLE shards.orders_east (id integer PRIMARY KEY, total integer);
		CREATE TABLE shards.orders_west (LIKE shards.orders_east INCLUDING ALL);
		INSERT INTO shards.orders_east SELECT n, n FROM generate_series(1, 20) AS n;
		INSERT INTO shards.orders_west SELECT n, -n FROM generate_series(1, 20) AS n;
		CREATE VIEW shards.orders AS
			SELECT *, '%[1]sorders_east' AS %[2]s FROM shards.orders_east UNION ALL
			SELECT *, '%[1]sorders_west' FROM shards.orders_west`, prefix, doubleQuote(shardColumn)))
	orders := byID("shards", "orders", compared("total", asIs))
	orders.key = append(orders.key, compared(shardColumn, asIs))
	topic := prefix + "orders"
	mirror := newDuckDBMirror(t, topic)

	change := func(t *testing.T) {
		mirror.catchUp(t)
		s.inPostgres(t, `
			UPDATE shards.orders_east SET total = total * 100 WHERE id % 2 = 0;
			DELETE FROM shards.orders_west WHERE id % 3 = 0;
			UPDATE shards.orders_east SET id = id + 100 WHERE id % 5 = 0;
			INSERT INTO shards.orders_west VALUES (3, 0), (105, 0)`)
	}
	return scenario{change, func(t *testing.T) {
		mirror.catchUp(t)
		mirror.wantNoDeadLetters(t)
		s.wantTable(t, mirror, "SELECT * FROM orders", orders)
		mirror.wantVerified(t, 1)

		// A truncate of one shard stops the run, and takes no row.
		before := orders.expectedRows(t, s.postgres.Pool)
		sent, err := produced(t.Context(), []string{topic})
		must(t, err)
		s.inPostgres(t, "TRUNCATE shards.orders_west")
		must(t, s.connect.Await(t.Context(), "the truncate", producedAtLeast([]string{topic}, sent+1)))
		refusing := mirror.start(t, "run", "--until-caught-up")
		wantExit(t, refusing, 1)
		wantOutput(t, []byte(refusing.LogTail()), "is fed by several source tables")
		wantSameRows(t, orders, before, mirror.query(t, "SELECT * FROM orders"))
	}}
}
