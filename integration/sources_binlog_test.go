//go:build e2e

package integration

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"tailrace/integration/internal/stack"
)

// binlogSource is a MySQL or MariaDB server. Its table numbers.seq holds n from 1 to 200.
type binlogSource struct {
	server *stack.BinlogServer
	// marker is a write that reaches every connector of the server.
	marker string
}

func startBinlogSource(t *testing.T, start func(context.Context) (*stack.BinlogServer, error)) *binlogSource {
	server, err := start(t.Context())
	must(t, err)
	t.Cleanup(server.Stop)
	source := &binlogSource{server: server}
	source.run(t, `CREATE DATABASE numbers; USE numbers; CREATE TABLE seq (n int PRIMARY KEY);
		INSERT INTO seq WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 200) SELECT n FROM counted`)
	return source
}

// run logs whole rows, whatever the server's default is, unless sql chooses otherwise.
func (b *binlogSource) run(t *testing.T, sql string) []byte {
	t.Helper()
	output, err := b.server.Run(t.Context(), "SET SESSION binlog_row_image = FULL; "+sql)
	must(t, err)
	return output
}

// rows takes a query whose one column is a JSON object.
func (b *binlogSource) rows(t *testing.T, query string) []row {
	t.Helper()
	var rows []row
	for line := range bytes.Lines(b.run(t, query)) {
		rows = append(rows, decodeRow(t, line))
	}
	return rows
}

// streamDatabase is streamSchema for a database of MySQL or MariaDB.
func (s *sources) streamDatabase(t *testing.T, source *binlogSource, database string, partitions int, settings map[string]string) string {
	t.Helper()
	source.run(t, fmt.Sprintf("CREATE DATABASE IF NOT EXISTS %s; CREATE TABLE IF NOT EXISTS %[1]s.marker (id serial PRIMARY KEY)", database))
	source.marker += fmt.Sprintf("INSERT INTO %s.marker VALUES ();", database)
	replicaID := 2 + len(s.connectors)
	return s.add(stack.BinlogConnector(kafka, source.server, uniqueName(database), database, replicaID, partitions), database, settings)
}

const binlogOrdersSQL = `USE store;
	CREATE TABLE orders (
		id int PRIMARY KEY, status enum('new', 'paid') DEFAULT 'new', total decimal(10,2) NOT NULL, placed datetime(6), note text);
	INSERT INTO orders SELECT n, 'new', n * 1.01, '2024-01-02 03:04:05.678901' + INTERVAL n DAY, concat('né ', n) FROM numbers.seq WHERE n BETWEEN 1 AND 100;
	CREATE TABLE carts (id int PRIMARY KEY);
	INSERT INTO carts SELECT n FROM numbers.seq WHERE n BETWEEN 1 AND 30;
	CREATE TABLE visits (id int PRIMARY KEY, day date NOT NULL, began datetime NOT NULL, ended timestamp NOT NULL, maybe timestamp NULL);
	INSERT INTO visits VALUES (1, 0, 0, 0, 0);`

// The rotation puts later changes at lower offsets of their file. The statements that touch many rows,
// or one row several times, give changes that share an offset.
const binlogChangesSQL = `USE store;
	INSERT INTO orders (id, total) SELECT n, n FROM numbers.seq WHERE n BETWEEN 101 AND 150;
	UPDATE orders SET status = 'paid', note = repeat('x', 100) WHERE id % 2 = 0;
	DELETE FROM orders WHERE id % 7 = 0;
	UPDATE orders SET id = id + 1000 WHERE id % 10 = 1;
	INSERT INTO carts SELECT n FROM numbers.seq WHERE n BETWEEN 31 AND 60;
	FLUSH BINARY LOGS;
	UPDATE orders SET status = NULL, total = -total WHERE id % 4 = 0;
	INSERT INTO orders (id, total) VALUES (7, 1), (7, 2), (7, 3), (11, 4) ON DUPLICATE KEY UPDATE total = total + VALUES(total);
	UPDATE orders SET id = id - 1 WHERE id BETWEEN 15 AND 20 ORDER BY id;
	ALTER TABLE orders ADD COLUMN priority smallint AFTER id;
	BEGIN;
	UPDATE orders SET priority = id WHERE id % 3 = 0;
	DELETE FROM orders WHERE id = 2;
	REPLACE INTO orders (id, total) VALUES (2, 0), (3, 0);
	COMMIT;
	BEGIN; DELETE FROM orders; ROLLBACK;
	INSERT INTO visits VALUES (2, 0, 0, 0, 0);
	TRUNCATE carts;
	INSERT INTO carts SELECT n FROM numbers.seq WHERE n BETWEEN 25 AND 35;`

func binlogOrders(t *testing.T, s *sources, source *binlogSource) scenario {
	prefix := s.streamDatabase(t, source, "store", 3, nil)
	source.run(t, binlogOrdersSQL)
	// The connector's own topic, of schema changes, is read too.
	mirror := newDuckDBMirror(t, prefix+"orders,"+prefix+"carts,"+prefix+"visits,"+s.connectors[len(s.connectors)-1].Name)

	change := func(t *testing.T) {
		mirror.catchUp(t)
		source.run(t, binlogChangesSQL)
	}
	return scenario{change, func(t *testing.T) {
		mirror.catchUp(t)
		mirror.wantNoDeadLetters(t)
		orders := byID("store", "orders",
			compared("priority", asIs), compared("status", asIs), compared("total", asDecimal), compared("placed", asIs), compared("note", asIs))
		wantSameRows(t, orders, source.rows(t, `SELECT json_object('id', id, 'priority', priority, 'status', status, 'total', cast(total AS char),
			'placed', date_format(placed, '%Y-%m-%dT%H:%i:%s.%f'), 'note', note) FROM store.orders`), mirror.query(t, "SELECT * FROM orders"))
		wantSameRows(t, byID("store", "carts"), source.rows(t, "SELECT json_object('id', id) FROM store.carts"), mirror.query(t, "SELECT * FROM carts"))
		// Where a zero date cannot be NULL, the connector sends the epoch.
		wantAnswer(t, mirror, "SELECT id, day, began, epoch_us(ended), epoch_us(maybe) FROM visits ORDER BY id",
			"1 1970-01-01 1970-01-01 00:00:00 0 NULL, 2 1970-01-01 1970-01-01 00:00:00 0 NULL")
		wantAnswer(t, mirror, "SELECT table_name FROM duckdb_tables() WHERE NOT contains(table_name, '__') AND table_name <> '_tailrace_progress' ORDER BY ALL", "carts, orders, visits")
	}}
}
