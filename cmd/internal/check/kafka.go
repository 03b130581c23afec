package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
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
	// workload is nil unless cost is to be estimated.
	workload *workload
}

// connectToKafka returns nil if no broker lets Tailrace in.
func (c *checker) connectToKafka(ctx context.Context) *kafka {
	if err := c.reach(ctx, c.cfg.Kafka.Brokers, "check TAILRACE_KAFKA_BROKERS, the network, and whether the port takes TLS"); err != nil {
		c.fail("brokers", err)
		c.warn("topics", "not checked, since no broker could be used")
		return nil
	}
	connection, err := kafkaconn.Options(c.cfg.Kafka)
	if err != nil {
		c.fail("brokers", err)
		return nil
	}
	client, err := kgo.NewClient(connection...)
	if err != nil {
		c.fail("brokers", err)
		return nil
	}
	k := &kafka{checker: c, connection: connection, client: client, admin: kadm.NewClient(client)}
	if !k.checkAdvertisedBrokers(ctx) {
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
	permanent, err := kafkaconn.Explain(kafkaconn.Reach(ctx, cfg))
	if err != nil && !permanent {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

// checkAdvertisedBrokers tries the addresses that clients are sent to after their first request.
func (k *kafka) checkAdvertisedBrokers(ctx context.Context) (anyReached bool) {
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
		mechanism := k.cfg.Kafka.Security.Mechanism
		if mechanism != "" {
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
		unwanted := names == nil && t.IsInternal
		if t.Topic == nil || unwanted {
			continue
		}
		topics = append(topics, topic{
			name:       *t.Topic,
			partitions: len(t.Partitions),
			allowed:    kadm.DecodeACLOperations(t.AuthorizedOperations),
			err:        kerr.ErrorForCode(t.ErrorCode),
		})
	}
	slices.SortFunc(topics, func(a, b topic) int { return strings.Compare(a.name, b.name) })
	return topics, true
}

// permits reports a failure unless a resource could be described and allows what is needed.
func (k *kafka) permits(subject string, describeErr error, allowed []kadm.ACLOperation, needed ...kadm.ACLOperation) bool {
	forbidden := errors.Is(describeErr, kerr.TopicAuthorizationFailed) || errors.Is(describeErr, kerr.GroupAuthorizationFailed)
	if describeErr != nil && !forbidden {
		k.fail(subject, fmt.Errorf("cannot be described: %w", describeErr))
		return false
	}
	var lacking []string
	for _, operation := range needed {
		granted := slices.Contains(allowed, operation) || slices.Contains(allowed, kadm.OpAll)
		knownToLack := len(allowed) > 0 && !granted
		if forbidden || knownToLack {
			lacking = append(lacking, operation.String())
		}
	}
	if len(lacking) > 0 {
		k.add(failed, subject, "Tailrace lacks "+strings.Join(lacking, " and ")+" on it: grant that in the cluster's ACLs")
	}
	return len(lacking) == 0
}

// checkSourceTopics returns the chosen topics that can be read.
func (k *kafka) checkSourceTopics(ctx context.Context) (readable []string) {
	topics, ok := k.describe(ctx, "topics", k.cfg.Kafka.Topics)
	var existing []string
	for _, t := range topics {
		if !k.cfg.Subscribes(t.name) {
			continue
		}
		subject := "topic " + t.name
		if t.missing() {
			k.warn(subject, "does not exist, so run would wait for it: check its spelling in TAILRACE_KAFKA_TOPICS")
			continue
		}
		existing = append(existing, t.name)
		if k.permits(subject, t.err, t.allowed, kadm.OpRead) {
			readable = append(readable, t.name)
		}
	}
	if ok && len(existing) == 0 {
		k.fail("topics", errors.New("none of the chosen topics exists: check TAILRACE_KAFKA_TOPICS_EXCLUDE, and TAILRACE_KAFKA_TOPICS or TAILRACE_KAFKA_TOPICS_REGEX, "+
			"which must match a whole name and finds only topics that Tailrace may describe"))
	} else if ok {
		k.warnAll("table options", k.cfg.UnusedTableOptions(existing))
	}
	return readable
}

func (k *kafka) checkGroup(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	name := k.cfg.Kafka.Group
	subject := "group " + name
	commits, err := k.fetchCommits(ctx)
	if err == nil {
		k.commits = commits
		k.knowsCommits = true
	}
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
	var commits kadm.OffsetResponses
	// The rest of the step's time is for describing the group.
	policy := retry.Policy{Budget: stepTimeout * 3 / 4, IsTransient: kerr.IsRetriable}
	err := policy.Do(ctx, func() (err error) {
		commits, err = kafkaconn.FetchCommits(ctx, k.admin, k.cfg.Kafka.Group)
		return err
	})
	return commits, err
}
