package applier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/control"
	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
	"tailrace/internal/watermark"
)

const (
	waitInterval = 500 * time.Millisecond
	// leastLookTime lets Kafka answer once, however short the time-out.
	leastLookTime = 5 * time.Second
	// deadLetterCountTime bounds a count that only adds a remark.
	deadLetterCountTime = 3 * time.Second
)

// WaitOptions say what Wait waits for.
type WaitOptions struct {
	// Tables are all the group's if there are none.
	Tables  []string
	Through time.Time
	// With a Timeout of 0, Wait looks once.
	Timeout time.Duration
	// OnWaiting, unless nil, gets a line for each table that is not complete yet, whenever the lines change.
	OnWaiting func(lines []string)
}

// Wait returns once the tables hold every change that the source committed before options.Through, with a
// line for each table. It asks only Kafka, and does not join the group.
func Wait(ctx context.Context, cfg config.Config, options WaitOptions) (lines []string, err error) {
	if err := cfg.Kafka.Check(); err != nil {
		return nil, err
	}
	connection, err := kafkaconn.Options(cfg.Kafka)
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(connection...)
	if err != nil {
		return nil, fmt.Errorf("set up the Kafka client: %w", err)
	}
	defer client.Close()
	requests, err := control.Open(cfg, connection, nil)
	if err != nil {
		return nil, fmt.Errorf("set up the reader of the state topic: %w", err)
	}
	defer requests.Close()

	w := waiter{cfg: cfg, options: options, client: client, requests: requests}
	tables, err := w.wait(ctx)
	if err != nil {
		return nil, err
	}
	return describeComplete(tables, countOpenDeadLetters(ctx, cfg, connection)), nil
}

type waiter struct {
	cfg      config.Config
	options  WaitOptions
	client   *kgo.Client
	requests *control.Store
}

func (w waiter) wait(ctx context.Context) ([]awaitedTable, error) {
	deadline := time.Now().Add(w.options.Timeout)
	var shown []string
	for {
		attempt, cancel := context.WithTimeout(ctx, min(max(time.Until(deadline), leastLookTime), kafkaconn.AttemptTimeout))
		tables, err := w.look(attempt)
		cancel()
		lines := describeIncomplete(tables, w.options.Through)
		switch {
		case ctx.Err() != nil:
			return nil, errors.New("stopped before the tables were complete")
		case errors.Is(err, ErrNoTable):
			return nil, err
		case err != nil:
			isRefused, explained := kafkaconn.ExplainWhileRunning(w.cfg.Kafka.Security, err)
			err = fmt.Errorf("%s: %w", kafkaconn.ReachingBrokers(w.cfg.Kafka), explained)
			if isRefused || !kafkaconn.IsTransient(explained) {
				return nil, err
			}
			lines = []string{err.Error()}
		case len(lines) == 0:
			return tables, nil
		}

		if w.options.OnWaiting != nil && !slices.Equal(lines, shown) {
			w.options.OnWaiting(lines)
		}
		shown = lines
		if !time.Now().Before(deadline) {
			return nil, fmt.Errorf("not complete through %s after %s: %s", formatTime(w.options.Through), w.options.Timeout, summarize(lines))
		}
		_ = retry.Sleep(ctx, min(waitInterval, time.Until(deadline))) // the next look sees that ctx has ended
	}
}

// look fetches the commits first. So it misses no partition that they should cover, and no rebuild that voids them.
func (w waiter) look(ctx context.Context) ([]awaitedTable, error) {
	commits, err := kafkaconn.FetchCommits(ctx, kadm.NewClient(w.client), w.cfg.Kafka.Group)
	if err != nil {
		return nil, err
	}
	counts, err := w.countPartitions(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.requests.Sync(ctx); err != nil {
		return nil, err
	}
	chosen, err := chooseTables(naming.GroupByTable(w.cfg, slices.Sorted(maps.Keys(counts))), w.options.Tables)
	if err != nil {
		return nil, err
	}

	parsed := consumer.ParseCommits(commits, nil)
	group := groupState{commits: parsed, heads: watermark.HeadsOf(parsed.Watermarks), partitions: counts, reports: w.requests.Reports()}
	tables := make([]awaitedTable, len(chosen))
	for i, table := range chosen {
		tables[i] = group.judge(table, w.requests.Requests(table.Options.Name), w.options.Through)
	}
	return tables, nil
}

// countPartitions takes nothing from the client's cache. A topic that the settings name has none until it exists.
func (w waiter) countPartitions(ctx context.Context) (map[string]int32, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range w.cfg.Kafka.Topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: new(topic)})
	}
	response, err := request.RequestWith(ctx, w.client)
	if err != nil {
		return nil, err
	}
	counts := map[string]int32{}
	for _, topic := range response.Topics {
		if topic.Topic == nil || topic.IsInternal || !w.cfg.Subscribes(*topic.Topic) {
			continue
		}
		err := kerr.ErrorForCode(topic.ErrorCode)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("topic %q: %w", *topic.Topic, err)
		}
		counts[*topic.Topic] = int32(len(topic.Partitions))
	}
	return counts, nil
}

func chooseTables(all []naming.TableTopics, names []string) (chosen []naming.TableTopics, err error) {
	if len(all) == 0 {
		return nil, fmt.Errorf("%w: no topic matches TAILRACE_KAFKA_TOPICS_REGEX", ErrNoTable)
	}
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		table, err := tableNamed(all, name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, table)
	}
	return chosen, nil
}

// countOpenDeadLetters counts by topic. It returns nil if they cannot be counted quickly.
func countOpenDeadLetters(ctx context.Context, cfg config.Config, connection []kgo.Opt) map[string]dlq.Open {
	store, err := dlq.OpenStore(cfg, connection...)
	if err != nil {
		return nil
	}
	defer store.Close()
	ctx, cancel := context.WithTimeout(ctx, deadLetterCountTime)
	defer cancel()
	if store.Sync(ctx) != nil {
		return nil
	}
	byTopic, _ := store.OpenByTopic() // they are known after a Sync
	return byTopic
}

func openDeadLettersOf(table naming.TableTopics, byTopic map[string]dlq.Open) (count int) {
	for _, topic := range table.Topics {
		count += byTopic[topic].Pending + byTopic[topic].NeedSnapshot
	}
	return count
}
