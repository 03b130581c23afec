package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/applier"
	"tailrace/dlq"
)

func (k *kafka) checkDeadLetterTopics(ctx context.Context) {
	if k.cfg.HaltOnBadEvent {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	topics, _ := k.describe(ctx, "dead letters", []string{k.cfg.DLQTopic, k.cfg.DLQStateTopic()})
	for _, t := range topics {
		subject := "dead-letter topic " + t.name
		inspect := k.inspectDeadLetterTopic
		settings := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1")}
		if t.name != k.cfg.DLQTopic {
			subject = "state topic " + t.name
			inspect = k.inspectStateTopic
			settings = map[string]*string{"cleanup.policy": new("compact")}
		}
		if t.missing() {
			k.validateCreation(ctx, subject, t.name, settings)
			continue
		}
		permitted := k.permits(subject, t.err, t.allowed, kadm.OpRead, kadm.OpWrite)
		if t.err != nil {
			continue
		}
		warning, err := inspect(ctx)
		switch {
		case err != nil:
			k.fail(subject, err)
		case warning != "":
			k.add(warned, subject, warning)
		case permitted:
			k.ok(subject, "exists, and keeps its records")
		}
	}
}

func (k *kafka) validateCreation(ctx context.Context, subject, name string, settings map[string]*string) {
	responses, err := k.admin.ValidateCreateTopics(ctx, 1, -1, settings, name)
	if err == nil {
		err = responses.Error()
	}
	if err == nil {
		k.add(planned, subject, "would be created")
		return
	}
	var pairs []string
	for key, value := range settings {
		pairs = append(pairs, key+"="+*value)
	}
	slices.Sort(pairs)
	k.fail(subject, fmt.Errorf("does not exist and cannot be created (%w): grant CREATE on it, or create it with %s", err, strings.Join(pairs, ", ")))
}

// inspectDeadLetterTopic does as run does. For a topic that exists, that changes nothing.
func (k *kafka) inspectDeadLetterTopic(ctx context.Context) (warning string, err error) {
	writer, err := dlq.NewWriter(k.cfg, k.connection...)
	if err != nil {
		return "", err
	}
	defer writer.Close()
	return writer.Prepare(ctx)
}

func (k *kafka) inspectStateTopic(ctx context.Context) (warning string, _ error) {
	name := k.cfg.DLQStateTopic()
	described, err := k.admin.DescribeTopicConfigs(ctx, name)
	var state kadm.ResourceConfig
	if err == nil {
		state, err = described.On(name, func(c *kadm.ResourceConfig) error { return c.Err })
	}
	if err != nil {
		return fmt.Sprintf("cannot tell whether it is compacted (%v): grant DESCRIBE_CONFIGS on it", err), nil
	}
	for _, setting := range state.Configs {
		if setting.Key == "cleanup.policy" && setting.MaybeValue() != "compact" {
			return fmt.Sprintf("has cleanup.policy=%s, so replayed and discarded dead letters can become pending again: set it to compact", setting.MaybeValue()), nil
		}
	}
	return "", nil
}

// checkHeartbeats warns if nothing could tell an idle source from a dead connector.
func (k *kafka) checkHeartbeats(ctx context.Context, sources []string) {
	candidates := applier.HeartbeatTopics(k.cfg, sources)
	if len(candidates) == 0 {
		return
	}
	topics, ok := k.describe(ctx, "heartbeats", candidates)
	var found, absent []string
	for _, t := range topics {
		if t.err == nil {
			found = append(found, t.name)
		} else {
			absent = append(absent, t.name)
		}
	}
	if len(found) > 0 {
		k.ok("heartbeats", "in %s", strings.Join(found, ", "))
	}
	// Of the topics that Tailrace guessed, one is enough. Those that the user named must all exist.
	absenceMatters := len(found) == 0 || len(k.cfg.HeartbeatTopics) > 0
	if ok && len(absent) > 0 && absenceMatters {
		k.warn("heartbeats", "%s cannot be found, so a dead connector would look like an idle source: "+
			"set heartbeat.interval.ms on the connector and grant DESCRIBE on the topic, or name it in TAILRACE_HEARTBEAT_TOPICS", strings.Join(absent, ", "))
	}
}
