package applier

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/golden"
	"tailrace/internal/kafkaconn"
)

// What is written here stands in users' tables and offsets. If an id or a hash changed, events that are
// read again after an upgrade would land twice. So the file must not change without a migration.
func TestStoredIDsAndRecordsStayAsTheyAre(t *testing.T) {
	f := newFeeder(t, "HISTORY=beside", "BACKFILL_DEFAULTS=true", "MASK_COLUMNS=orders=id", "MASK_KEY=sixteen bytes or more", "APPEND_TOPICS=clicks",
		"EXCLUDE_COLUMNS=orders=secret")
	f.apply(at(1, change("c", 1, 10, `"n":1.50,"text":"é","yes":true,"none":null,"doc":{"a":1}`)), at(2, truncate(20)))
	f.apply(
		described(at(3, change("u", 1, 30, `"status":`+unchanged)), `"field":"status","type":"string","default":"new"`, `"field":"secret","type":"string"`),
		at(4, change("d", 1, 40, "")),
		&kgo.Record{Topic: "clicks", Value: []byte(`{"n":1}`), Timestamp: time.UnixMilli(5000)},
	)
	record := f.query("SELECT record FROM orders__tailrace")
	point := f.feed.checkpoints[kafkaconn.TopicPartition{Topic: orders}]
	stored := fmt.Sprintln(f.query("SELECT _cdc_event_id FROM orders__history UNION ALL SELECT _cdc_event_id FROM clicks ORDER BY 1"), "\n"+record, "\n"+point.Metadata())
	stored = strings.NewReplacer(point.TableID, "TABLE", point.HistoryID, "HISTORY", point.Destination, "DESTINATION", " \n", "\n").Replace(stored)
	golden.Check(t, "stored.txt", stored)
}
