//go:build e2e

package upgrade

import (
	"strings"
	"time"
)

// testUpgrade is one story, so each step builds on those before it.
func testUpgrade(source *shop, release, today tailrace) {
	storeWithRelease(source, release)
	wantReleaseRows(release)
	wantReleaseRows(today)
	stored := readMetadata(source, release)

	// The release's commits name the tables that it wrote to, so other tables are not filled from the middle.
	today.withSettings("TAILRACE_TABLE_NAME=other_{table}").wantRefusal("other_")

	continueToday(source, today)
	wantFinalRows(today)
	wantMetadataKept(source.t, stored, readMetadata(source, today))
	today.wantVerified(map[string]int{
		"carts": 2, "carts__history": 5,
		"clicks":    3,
		"customers": 3, "customers__history": 5,
		"orders": 3, "orders__history": 8,
		"stock": 4,
	})

	// A new group reads the release's events again. Each must get the id and the position that it got then.
	topics := source.topics("carts", "clicks", "customers", "orders")
	newGroup := today.withSettings("TAILRACE_KAFKA_GROUP="+source.name+"_again", "TAILRACE_KAFKA_TOPICS="+strings.Join(topics, ","))
	newGroup.run("run", "--until-caught-up")
	wantFinalRows(today)
}

func storeWithRelease(source *shop, release tailrace) {
	source.send("orders",
		insert(10, 1, `"status":"new","note":"long"`),
		insert(20, 2, `"status":"new","note":"b"`),
		deletion(30, 2),
		tombstone(2),
		insert(40, 3, `"status":"new","note":"c"`),
		deletion(50, 3),
		insert(60, 3, `"status":"again","note":"c"`),
		deletion(50, 3), // The connector repeats itself. The tombstone comes after the upgrade.
	)
	source.send("customers",
		insert(10, 1, `"name":"Ada"`),
		insert(20, 2, `"name":"Bob"`),
		deletion(30, 2),
		tombstone(2),
	)
	source.send("carts",
		insert(10, 1, `"items":1`),
		insert(20, 2, `"items":2`),
		truncate(30),
		insert(40, 3, `"items":3`),
	)
	source.send("clicks", insert(10, 1, `"page":"home"`), insert(20, 1, `"page":"cart"`))
	source.send("stock", insert(10, 1, `"quantity":5,"shelf":1`))
	release.run("run", "--until-caught-up")

	// Both columns of stock are integers by now, so text does not fit them.
	source.send("stock",
		insert(20, 2, `"quantity":"plenty","shelf":2`), // Offset 1: the release replays it.
		garbage(3), // Offset 2: the release discards it.
		insert(40, 4, `"quantity":4,"shelf":"top"`), // Offset 3: it stays pending.
		insert(50, 5, `"quantity":5,"shelf":"low"`), // Offset 4: it stays pending, and its row is deleted.
		deletion(60, 5),
	)
	release.run("run", "--until-caught-up")
	release.run("sql", "ALTER TABLE stock ALTER quantity TYPE text")
	release.serve(source, func() {
		release.wantReplay(source.topic("stock")+":0:1", replayOutcome{Matched: 1, Applied: 1})
		release.run("dlq", "discard", source.topic("stock")+":0:2")
		release.wantDeadLetters(
			"stock:1 bad-value replayed",
			"stock:2 undecodable discarded",
			"stock:3 bad-value pending",
			"stock:4 bad-value pending",
		)
	})
}

func wantReleaseRows(reader tailrace) {
	reader.wantRows("SELECT id, status, note FROM orders ORDER BY id",
		`{"id":1,"status":"new","note":"long"}`,
		`{"id":3,"status":"again","note":"c"}`,
	)
	reader.wantRows("SELECT id, _cdc_position FROM orders__deletes WHERE id = 2",
		`{"id":2,"_cdc_position":"00000000-00000000000000000000001e-000000000000001e"}`,
	)
	reader.wantRows("SELECT id, name, _cdc_deleted FROM customers ORDER BY id",
		`{"id":1,"name":"Ada","_cdc_deleted":false}`,
		`{"id":2,"name":"Bob","_cdc_deleted":true}`,
	)
	reader.wantRows("SELECT id, items FROM carts", `{"id":3,"items":3}`)
	reader.wantRows("SELECT id, quantity, shelf FROM stock ORDER BY id",
		`{"id":1,"quantity":"5","shelf":1}`,
		`{"id":2,"quantity":"plenty","shelf":2}`,
	)
}

// continueToday sends events that come out right only if today's binary understands what the release stored.
func continueToday(source *shop, today tailrace) {
	source.send("orders",
		tombstone(3), // Only the commit's metadata says that it belongs to a stale delete.
		insert(20, 2, `"status":"new","note":"b"`), // Older than the remembered delete.
		update(70, 1, `"status":"paid","note":"`+unchanged+`"`),
		insert(10, 1, `"status":"new","note":"long"`), // Older than the row.
		insert(80, 4, `"status":"new","note":"d","gift":true`),
	)
	source.send("customers",
		insert(20, 2, `"name":"Bob"`), // Older than the soft delete.
		deletion(40, 1),
		insert(50, 3, `"name":"Cy"`),
	)
	source.send("carts",
		insert(10, 1, `"items":1`), // Older than the truncate.
		insert(50, 4, `"items":4`),
	)
	source.send("clicks", insert(30, 1, `"page":"pay"`))

	// An old position with a new time is a reset. Only the commit's metadata has the position to compare with.
	afterReset := insert(5, 6, `"quantity":"6","shelf":"6"`)
	afterReset.committed = time.Now()
	source.send("stock", afterReset, insert(70, 7, `"quantity":"7","shelf":"7"`))

	today.run("sql", "ALTER TABLE stock ALTER shelf TYPE text")
	today.serve(source, func() {
		read := map[string]int{}
		for _, table := range sourceTables {
			read[table] = today.eventsRead(table)
		}
		sinceUpgrade := map[string]int{"carts": 2, "clicks": 1, "customers": 3, "orders": 5, "stock": 2}
		wantEqual(source.t, "events read", sinceUpgrade, read)

		today.wantDeadLetters(
			"stock:1 bad-value replayed",
			"stock:2 undecodable discarded",
			"stock:3 bad-value pending",
			"stock:4 bad-value pending",
			"stock:6 position-reset pending",
		)
		today.wantReplay(source.topic("stock")+":0:3", replayOutcome{Matched: 1, Applied: 1})
		today.wantReplay(source.topic("stock")+":0:4", replayOutcome{Matched: 1, Stale: 1})
		today.wantDeadLetters(
			"stock:1 bad-value replayed",
			"stock:2 undecodable discarded",
			"stock:3 bad-value replayed",
			"stock:4 bad-value replayed",
			"stock:6 position-reset pending",
		)
	})
}

func wantFinalRows(today tailrace) {
	today.wantRows("SELECT id, status, note, gift, _cdc_offset FROM orders ORDER BY id",
		`{"id":1,"status":"paid","note":"long","gift":null,"_cdc_offset":10}`,
		`{"id":3,"status":"again","note":"c","gift":null,"_cdc_offset":6}`,
		`{"id":4,"status":"new","note":"d","gift":true,"_cdc_offset":12}`,
	)
	today.wantRows("SELECT _cdc_op AS op, id, status FROM orders__history ORDER BY _cdc_position",
		`{"op":"c","id":1,"status":"new"}`,
		`{"op":"c","id":2,"status":"new"}`,
		`{"op":"d","id":2,"status":null}`,
		`{"op":"c","id":3,"status":"new"}`,
		`{"op":"d","id":3,"status":null}`,
		`{"op":"c","id":3,"status":"again"}`,
		`{"op":"u","id":1,"status":"paid"}`,
		`{"op":"c","id":4,"status":"new"}`,
	)
	today.wantRows("SELECT id, name, _cdc_deleted FROM customers ORDER BY id",
		`{"id":1,"name":"Ada","_cdc_deleted":true}`,
		`{"id":2,"name":"Bob","_cdc_deleted":true}`,
		`{"id":3,"name":"Cy","_cdc_deleted":false}`,
	)
	today.wantRows("SELECT _cdc_op AS op, id FROM customers__history ORDER BY _cdc_position",
		`{"op":"c","id":1}`,
		`{"op":"c","id":2}`,
		`{"op":"d","id":2}`,
		`{"op":"d","id":1}`,
		`{"op":"c","id":3}`,
	)
	today.wantRows("SELECT id, items FROM carts ORDER BY id",
		`{"id":3,"items":3}`,
		`{"id":4,"items":4}`,
	)
	today.wantRows("SELECT _cdc_op AS op, id FROM carts__history ORDER BY _cdc_position",
		`{"op":"c","id":1}`,
		`{"op":"c","id":2}`,
		`{"op":"t","id":null}`,
		`{"op":"c","id":3}`,
		`{"op":"c","id":4}`,
	)
	today.wantRows("SELECT page FROM clicks ORDER BY _cdc_offset",
		`{"page":"home"}`,
		`{"page":"cart"}`,
		`{"page":"pay"}`,
	)
	today.wantRows("SELECT id, quantity, shelf FROM stock ORDER BY id",
		`{"id":1,"quantity":"5","shelf":"1"}`,
		`{"id":2,"quantity":"plenty","shelf":"2"}`,
		`{"id":4,"quantity":"4","shelf":"top"}`,
		`{"id":7,"quantity":"7","shelf":"7"}`,
	)
}
