package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
)

const heartbeatInterval = 5 * time.Second

// HeartbeatTopics returns the topics in which the connectors of the given ones send their heartbeats.
// Unless the settings name them, it guesses: a topic's name is the connector's prefix, which may hold
// dots, and up to three more parts.
func HeartbeatTopics(cfg *config.Config, topics []string) (guesses []string) {
	if len(cfg.HeartbeatTopics) > 0 {
		return cfg.HeartbeatTopics
	}
	for _, topic := range topics {
		parts := strings.Split(topic, ".")
		for kept := max(len(parts)-3, 1); kept <= max(len(parts)-2, 1); kept++ {
			guesses = append(guesses, "__debezium-heartbeat."+strings.Join(parts[:kept], "."))
		}
	}
	slices.Sort(guesses)
	return slices.Compact(guesses)
}

// HeartbeatWatcher tells an idle source from a dead connector. It looks only at offsets, so it needs
// no right to read the heartbeat topics, and does not care about their format.
type HeartbeatWatcher struct {
	consumer *Consumer

	mu     sync.Mutex
	latest map[string]heartbeat
}

// heartbeat is the latest that a topic was seen to have.
type heartbeat struct {
	// records adds up the partitions' end offsets.
	records int64
	at      time.Time
}

// NewHeartbeatWatcher returns a watcher for the connectors of the consumer's partitions.
func NewHeartbeatWatcher(c *Consumer) *HeartbeatWatcher { return &HeartbeatWatcher{consumer: c} }

// Watch runs until ctx ends.
func (w *HeartbeatWatcher) Watch(ctx context.Context) {
	var before map[string]heartbeat
	kafkaconn.Every(ctx, heartbeatInterval, func(ctx context.Context) {
		now := map[string]heartbeat{}
		owned := w.consumer.ownedTopics(func(*partition) bool { return true })
		for _, topic := range HeartbeatTopics(w.consumer.opts.Config, owned) {
			last, seenBefore := before[topic]
			latest, err := latestHeartbeat(ctx, w.consumer.admin(), topic, last)
			if err == nil {
				now[topic] = latest
			} else if seenBefore && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				now[topic] = last
			}
		}
		before = now
		w.mu.Lock()
		defer w.mu.Unlock()
		w.latest = now
	})
}

// FillStatus adds the age of each topic's latest heartbeat.
func (w *HeartbeatWatcher) FillStatus(s *metrics.Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(w.latest)) {
		age := max(s.Now.Sub(w.latest[topic].at), 0)
		s.Heartbeats = append(s.Heartbeats, metrics.Heartbeat{Topic: topic, AgeSeconds: age.Seconds()})
	}
}

func latestHeartbeat(ctx context.Context, admin *kadm.Client, topic string, last heartbeat) (heartbeat, error) {
	ends, err := kafkaconn.AllListed(admin.ListEndOffsets(ctx, topic))
	if err != nil {
		return heartbeat{}, err
	}
	latest := heartbeat{at: time.Now()}
	ends.Each(func(end kadm.ListedOffset) { latest.records += end.Offset })
	if !last.at.IsZero() {
		if latest.records == last.records {
			return last, nil
		}
		return latest, nil
	}
	// The first look takes the newest record's own time, so that a restart does not hide a silence.
	// Brokers before Kafka 3.0 cannot tell it.
	newest, _ := admin.ListMaxTimestampOffsets(ctx, topic)
	var millis int64
	newest.Each(func(o kadm.ListedOffset) {
		end, _ := ends.Lookup(topic, o.Partition)
		if o.Err == nil && o.Offset+1 >= end.Offset {
			millis = max(millis, o.Timestamp)
		}
	})
	if millis > 0 {
		latest.at = earlier(latest.at, time.UnixMilli(millis))
	}
	return latest, nil
}
