//go:build e2e

package integration

import (
	"fmt"
	"testing"
)

// wantProgress mirrors one event, and wants its commit time in the progress table, whose name in SQL is from.
// The rehearsals' tests call it, to save starting more servers.
func wantProgress(t *testing.T, into destination, from string, settings ...string) {
	topic, producer := newTopic(t, "items")
	produce(t, producer, insertOf(1))
	mirror := newTailrace(uniqueName("group"), into, append(settings, "TAILRACE_KAFKA_TOPICS="+topic, "TAILRACE_WATERMARK_MARGIN=1ms")...)
	mirror.catchUp(t)

	const query = "SELECT table_name FROM %s WHERE open_dead_letters = 0 AND live_through = complete_through " +
		"AND complete_through BETWEEN '2023-11-14 22:13:20+00:00' AND '2023-11-14 22:13:20.001+00:00'"
	if rows := mirror.query(t, fmt.Sprintf(query, from)); len(rows) != 1 {
		t.Errorf("the progress table has %v, want a row with the event's commit time", mirror.query(t, "SELECT * FROM "+from))
	}
}
