package dlq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
)

// Writer writes dead letters. It is safe for concurrent use.
type Writer struct {
	client       *kgo.Client
	topic, group string
}

// NewWriter returns a Writer with a client of its own, which reaches Kafka by the given options.
func NewWriter(cfg config.Config, connection ...kgo.Opt) (*Writer, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()),
		// The topic's own limit decides what is too large.
		kgo.ProducerBatchMaxBytes(64 << 20),
		kgo.ProducerLinger(0),
		// An idempotent producer cannot give up on a record that it has sent. A dead letter may repeat anyway.
		kgo.DisableIdempotentWrite(),
	}, connection...)...)
	if err != nil {
		return nil, err
	}
	return &Writer{client, cfg.DLQTopic, cfg.Kafka.Group}, nil
}

// Close drops the connections.
func (w *Writer) Close() { w.client.Close() }

// Prepare creates the topic if it is missing. It returns a warning if the topic can lose dead letters
// to retention, and an error if it can lose them to compaction.
func (w *Writer) Prepare(ctx context.Context) (warning string, err error) {
	admin := kadm.NewClient(w.client)
	created, err := ensureTopic(ctx, admin, w.topic, map[string]*string{
		"retention.ms": new("-1"), "retention.bytes": new("-1"), "cleanup.policy": new("delete"),
	})
	if err != nil {
		return "", fmt.Errorf("dead-letter topic %q cannot be found or created (create it with retention.ms=-1, or set TAILRACE_DLQ_TOPIC): %w", w.topic, err)
	}
	if created {
		return "", nil
	}
	return w.checkRetention(ctx, admin)
}

func ensureTopic(ctx context.Context, admin *kadm.Client, topic string, settings map[string]*string) (created bool, err error) {
	topics, err := admin.ListTopics(ctx, topic)
	if err == nil {
		err = topics[topic].Err
	}
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, err
	}
	_, err = admin.CreateTopic(ctx, 1, -1, settings, topic)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		err = nil
	}
	return true, err
}

func (w *Writer) checkRetention(ctx context.Context, admin *kadm.Client) (warning string, err error) {
	described, err := admin.DescribeTopicConfigs(ctx, w.topic)
	var topic kadm.ResourceConfig
	if err == nil {
		topic, err = described.On(w.topic, func(c *kadm.ResourceConfig) error { return c.Err })
	}
	if err != nil {
		return fmt.Sprintf("cannot check that dead-letter topic %q keeps its records: %v", w.topic, err), nil
	}
	for _, setting := range topic.Configs {
		value := setting.MaybeValue()
		switch {
		case setting.Key == "cleanup.policy" && strings.Contains(value, "compact"):
			return "", fmt.Errorf("dead-letter topic %q is compacted, so a dead letter would erase earlier ones with its key: set its cleanup.policy to delete", w.topic)
		case (setting.Key == "retention.ms" || setting.Key == "retention.bytes") && value != "-1":
			warning = fmt.Sprintf("dead-letter topic %q has %s=%s and will discard dead letters: set it to -1", w.topic, setting.Key, value)
		}
	}
	return warning, nil
}

// Write returns nil only once the brokers have acknowledged every dead letter.
func (w *Writer) Write(ctx context.Context, letters []Letter) error {
	const lettersAtOnce = 1000 // each has a copy of its error, which can be long
	for some := range slices.Chunk(letters, lettersAtOnce) {
		if err := w.produce(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) produce(ctx context.Context, letters []Letter) error {
	records := make([]*kgo.Record, len(letters))
	letterOf := make(map[*kgo.Record]Letter, len(letters))
	for i, letter := range letters {
		records[i] = letter.record(w.topic, w.group)
		letterOf[records[i]] = letter
	}
	for _, result := range w.client.ProduceSync(ctx, records...) {
		// A batch is refused as a whole, so a dead letter is too large only if it is refused alone.
		letter := letterOf[result.Record]
		err := result.Err
		if tooLarge(err) {
			err = w.client.ProduceSync(ctx, letter.record(w.topic, w.group)).FirstErr()
		}
		if tooLarge(err) {
			err = w.client.ProduceSync(ctx, letter.pointer(w.topic, w.group)).FirstErr()
		}
		if err != nil {
			return fmt.Errorf("write to dead-letter topic %q (check that it exists and that Tailrace may write to it): %w", w.topic, err)
		}
	}
	return nil
}

func tooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}
