package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/internal/kafkaconn"
)

// kafka is the part of a check that needs the brokers.
type kafka struct {
	*checker
	connection []kgo.Opt
	client     *kgo.Client
	admin      *kadm.Client
	commits    kadm.OffsetResponses
	// knowsCommits is false if the group's offsets could not be read.
	knowsCommits bool
}

// reachKafka returns nil if no broker lets Tailrace in.
func (c *checker) reachKafka(ctx context.Context) *kafka {
	if err := c.reach(ctx, c.cfg.Kafka.Brokers, "check TAILRACE_KAFKA_BROKERS, the network, and whether the port takes TLS"); err != nil {
		c.fail("brokers", err)
		c.warn("topics", "not checked, since no broker could be used")
		return nil
	}
	k := &kafka{checker: c}
	var err error
	if k.connection, err = kafkaconn.Options(c.cfg.Kafka); err == nil {
		k.client, err = kgo.NewClient(k.connection...)
	}
	if err != nil {
		c.fail("brokers", err)
		return nil
	}
	k.admin = kadm.NewClient(k.client)
	if !k.advertisedBrokers(ctx) {
		k.client.Close()
		c.warn("topics", "not checked, since no broker could be used")
		return nil
	}
	return k
}

func (c *checker) reach(ctx context.Context, brokers []string, remedy string) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	cfg := c.cfg.Kafka
	cfg.Brokers = brokers
	lasting, err := kafkaconn.Explain(kafkaconn.Reach(ctx, cfg))
	if err != nil && !lasting {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

// advertisedBrokers tries the addresses that clients are sent to after their first request.
func (k *kafka) advertisedBrokers(ctx context.Context) (anyReached bool) {
	cluster, err := k.metadata(ctx, []string{})
	if err != nil {
		k.fail("brokers", err)
		return false
	}
	reached := 0
	for _, broker := range cluster.Brokers {
		address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
		if err := k.reach(ctx, []string{address}, "make this address reachable, or correct the broker's advertised.listeners"); err != nil {
			k.fail(fmt.Sprintf("broker %d at %s", broker.NodeID, address), err)
		} else {
			reached++
		}
	}
	if reached == len(cluster.Brokers) {
		how := "in plain text"
		if k.cfg.Kafka.Security.TLS != nil {
			how = "over TLS"
		}
		if mechanism := k.cfg.Kafka.Security.Mechanism; mechanism != "" {
			how += " with " + mechanism
		}
		k.ok("brokers", "%d reached %s", reached, how)
	}
	return reached > 0
}

// metadata describes all topics if names is nil. kadm would give up at the first forbidden one.
func (k *kafka) metadata(ctx context.Context, names []string) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	request := &kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true}
	if names != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(names))
		for i := range names {
			request.Topics[i].Topic = &names[i]
		}
	}
	return request.RequestWith(ctx, k.client)
}

type topic struct {
	name       string
	partitions int
	// allowed is empty if the broker does not say.
	allowed []kadm.ACLOperation
	err     error
}

func (t topic) missing() bool { return errors.Is(t.err, kerr.UnknownTopicOrPartition) }

func (k *kafka) describe(ctx context.Context, subject string, names []string) (topics []topic, ok bool) {
	cluster, err := k.metadata(ctx, names)
	if err != nil {
		k.fail(subject, fmt.Errorf("the brokers do not describe topics: %w", err))
		return nil, false
	}
	for _, t := range cluster.Topics {
		if t.Topic != nil && (names != nil || !t.IsInternal) {
			topics = append(topics, topic{*t.Topic, len(t.Partitions), kadm.DecodeACLOperations(t.AuthorizedOperations), kerr.ErrorForCode(t.ErrorCode)})
		}
	}
	slices.SortFunc(topics, func(a, b topic) int { return strings.Compare(a.name, b.name) })
	return topics, true
}

// permits reports a failure unless a resource could be described and allows what is needed.
func (k *kafka) permits(subject string, described error, allowed []kadm.ACLOperation, needed ...kadm.ACLOperation) bool {
	forbidden := errors.Is(described, kerr.TopicAuthorizationFailed) || errors.Is(described, kerr.GroupAuthorizationFailed)
	if described != nil && !forbidden {
		k.fail(subject, fmt.Errorf("cannot be described: %w", described))
		return false
	}
	var lacking []string
	for _, operation := range needed {
		if forbidden || len(allowed) > 0 && !slices.Contains(allowed, operation) && !slices.Contains(allowed, kadm.OpAll) {
			lacking = append(lacking, operation.String())
		}
	}
	if len(lacking) > 0 {
		k.add(failed, subject, "Tailrace lacks "+strings.Join(lacking, " and ")+" on it: grant that in the cluster's ACLs")
	}
	return len(lacking) == 0
}

// sourceTopics returns the chosen topics that can be read.
func (k *kafka) sourceTopics(ctx context.Context) (readable []string) {
	topics, ok := k.describe(ctx, "topics", k.cfg.Kafka.Topics)
	var existing []string
	for _, t := range topics {
		switch subject := "topic " + t.name; {
		case !k.cfg.Subscribes(t.name):
		case t.missing():
			k.warn(subject, "does not exist, so run would wait for it: check its spelling in TAILRACE_KAFKA_TOPICS")
		default:
			if existing = append(existing, t.name); k.permits(subject, t.err, t.allowed, kadm.OpRead) {
				readable = append(readable, t.name)
			}
		}
	}
	if ok && len(existing) == 0 {
		k.fail("topics", errors.New("none of the chosen topics exists: check TAILRACE_KAFKA_TOPICS, or TAILRACE_KAFKA_TOPICS_REGEX, "+
			"which must match a whole name and finds only topics that Tailrace may describe"))
	} else if ok {
		k.warnAll("table options", k.cfg.UnusedTableOptions(existing))
	}
	return readable
}

func (k *kafka) group(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	name := k.cfg.Kafka.Group
	subject := "group " + name
	commits, err := k.fetchCommits(ctx)
	k.commits, k.knowsCommits = commits, err == nil
	described, _ := k.admin.DescribeGroups(ctx, name) // without it, only the operations and members are unknown
	group := described[name]
	if !k.permits(subject, err, group.AuthorizedOperations, kadm.OpRead) {
		return
	}
	if len(commits) == 0 {
		k.ok(subject, "has no offsets, and would start at the earliest; %d member(s) now", len(group.Members))
	} else {
		k.ok(subject, "has offsets in %d topic(s); %d member(s) now", len(commits), len(group.Members))
	}
}

// fetchCommits waits for the coordinator, which a new cluster starts only when it is first asked for.
func (k *kafka) fetchCommits(ctx context.Context) (kadm.OffsetResponses, error) {
	return backoff.Retry(ctx, func() (kadm.OffsetResponses, error) {
		commits, err := k.admin.FetchOffsets(ctx, k.cfg.Kafka.Group)
		if err == nil {
			err = commits.Error()
		}
		switch {
		case err == nil, errors.Is(err, kerr.GroupIDNotFound):
			return commits, nil
		case kerr.IsRetriable(err):
			return nil, err
		}
		return nil, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxElapsedTime(stepTimeout/2))
}
