//go:build e2e

package integration

import (
	"bytes"
	"testing"
)

const mariaDBOrdersSQL = `USE store;
	CREATE TABLE orders (
		id int PRIMARY KEY, status enum('new', 'paid') DEFAULT 'new', total decimal(10,2) NOT NULL, placed datetime(6), note text);
	INSERT INTO orders SELECT seq, 'new', seq * 1.01, '2024-01-02 03:04:05.678901' + INTERVAL seq DAY, concat('né ', seq) FROM seq_1_to_100;
	CREATE TABLE carts (id int PRIMARY KEY);
	INSERT INTO carts SELECT seq FROM seq_1_to_30;`

// The rotation puts later changes at lower offsets of their file. The statements that touch many rows,
// or one row several times, give changes that share an offset.
const mariaDBChangesSQL = `USE store;
	INSERT INTO orders (id, total) SELECT seq, seq FROM seq_101_to_150;
	UPDATE orders SET status = 'paid', note = repeat('x', 100) WHERE id % 2 = 0;
	DELETE FROM orders WHERE id % 7 = 0;
	UPDATE orders SET id = id + 1000 WHERE id % 10 = 1;
	INSERT INTO carts SELECT seq FROM seq_31_to_60;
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
	TRUNCATE carts;
	INSERT INTO carts SELECT seq FROM seq_25_to_35;`

func mariaDBOrders(t *testing.T, s *sources) scenario {
	prefix := s.streamDatabase(t, "store", 3, nil)
	s.inMariaDB(t, mariaDBOrdersSQL)
	// The connector's own topic, of schema changes, is read too.
	mirror := newDuckDBMirror(t, prefix+"orders,"+prefix+"carts,"+s.connectors[len(s.connectors)-1].Name)
	sourceRows := func(t *testing.T, query string) (rows []row) {
		for line := range bytes.Lines(s.inMariaDB(t, query)) {
			rows = append(rows, decodeRow(t, line))
		}
		return rows
	}

	change := func(t *testing.T) {
		mirror.catchUp(t)
		s.inMariaDB(t, mariaDBChangesSQL)
	}
	return scenario{change, func(t *testing.T) {
		mirror.catchUp(t)
		mirror.wantNoDeadLetters(t)
		orders := byID("store", "orders",
			compared("priority", asIs), compared("status", asIs), compared("total", asDecimal), compared("placed", asIs), compared("note", asIs))
		wantSameRows(t, orders, sourceRows(t, `SELECT json_object('id', id, 'priority', priority, 'status', status, 'total', cast(total AS char),
			'placed', date_format(placed, '%Y-%m-%dT%H:%i:%s.%f'), 'note', note) FROM store.orders`), mirror.query(t, "SELECT * FROM orders"))
		wantSameRows(t, byID("store", "carts"), sourceRows(t, "SELECT json_object('id', id) FROM store.carts"), mirror.query(t, "SELECT * FROM carts"))
		wantAnswer(t, mirror, "SELECT table_name FROM duckdb_tables() WHERE NOT contains(table_name, '__') AND table_name <> '_tailrace_progress' ORDER BY ALL", "carts, orders")
	}}
}
