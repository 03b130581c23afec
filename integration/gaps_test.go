//go:build e2e

package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestGapsStopEveryStartUntilTheyAreAccepted(t *testing.T) {
	topic, producer := newTopic(t, "items")
	// A static member would stay in the group, which could then not be deleted.
	mirror := newTailrace(uniqueName("group"), newDuckDB(t), "TAILRACE_KAFKA_TOPICS="+topic, "TAILRACE_KAFKA_INSTANCE_ID=")
	produce(t, producer, insertOf(1), insertOf(2))
	mirror.catchUp(t)

	_, err := kafka.Admin.DeleteGroup(t.Context(), mirror.group)
	must(t, err)
	produce(t, producer, insertOf(3), insertOf(4))
	var newStart kadm.Offsets
	newStart.Add(kadm.Offset{Topic: topic, Partition: 0, At: 3})
	deleted, err := kafka.Admin.DeleteRecords(t.Context(), newStart)
	must(t, err)
	must(t, deleted.Error())
	acceptGap(t, mirror, "starts at offset 3")
	wantItems(t, mirror, "1", "2", "4")
	if report := string(mirror.output(t, "verify")); !strings.Contains(report, "was accepted") {
		t.Errorf("verify does not mention the gap:\n%s", report)
	}

	_, err = kafka.Admin.DeleteTopic(t.Context(), topic)
	must(t, err)
	_, err = kafka.Admin.CreateTopic(t.Context(), 1, 1, nil, topic)
	must(t, err)
	producer, err = kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.DefaultProduceTopic(topic))
	must(t, err)
	defer producer.Close()
	produce(t, producer, insertOf(5), insertOf(6), insertOf(7), insertOf(8), insertOf(9))
	acceptGap(t, mirror, "deleted and recreated")
	wantItems(t, mirror, "1", "2", "4", "5", "6", "7", "8", "9")
}

// acceptGap wants every command to fail for the cause. It then runs with the printed setting, and without it.
func acceptGap(t *testing.T, mirror *tailrace, cause string) {
	t.Helper()
	var setting string
	for _, command := range []string{"run", "check", "verify", "run"} {
		process := mirror.start(t, command)
		wantExit(t, process, 1)
		log := process.LogTail()
		setting = regexp.MustCompile(`TAILRACE_ACCEPT_GAPS=\S+`).FindString(log)
		if setting == "" || !strings.Contains(log, cause) {
			t.Fatalf("%s does not report %q with the value that accepts it:\n%s", command, cause, log)
		}
	}
	accepting := *mirror
	accepting.env = append(slices.Clone(mirror.env), setting)
	accepting.catchUp(t)
	mirror.catchUp(t)
}
