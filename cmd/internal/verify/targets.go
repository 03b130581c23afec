package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
)

// target is a table to verify, together with its history if it has one.
type target struct {
	options config.Table
	// topics feed the table. missingTopics would, but do not exist.
	topics, missingTopics []string
}

// hasTable reports whether name is the target's table or its history.
func (t target) hasTable(name string) bool {
	ref := naming.RefOf(name)
	isHistory := t.options.History != config.HistoryOff && ref == naming.RefOf(t.options.Name+destinations.HistorySuffix)
	return isHistory || ref == naming.RefOf(t.options.Name)
}

// chooseTargets returns the tables that were asked for, or else all that the chosen topics feed.
func (v *verifier) chooseTargets(ctx context.Context) ([]target, error) {
	existing, err := askKafka(ctx, "reach Kafka (`tailrace check` says more)", func(ctx context.Context) (kadm.TopicDetails, error) {
		if err := kafkaconn.Reach(ctx, v.cfg.Kafka); err != nil {
			return nil, err
		}
		return v.admin.ListTopics(ctx)
	})
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(existing.Names(), v.cfg.Subscribes) {
		return nil, errors.New("none of the chosen topics exists: check TAILRACE_KAFKA_TOPICS_EXCLUDE, and TAILRACE_KAFKA_TOPICS or TAILRACE_KAFKA_TOPICS_REGEX, which must match a whole name")
	}

	targets := allTargets(v.cfg, existing)
	if len(v.Tables) == 0 {
		return targets, nil
	}
	for _, name := range v.Tables {
		if !slices.ContainsFunc(targets, func(t target) bool { return t.hasTable(name) }) {
			return nil, fmt.Errorf("%w: %q; give its name in the destination", ErrNoTable, name)
		}
	}
	return slices.DeleteFunc(targets, func(t target) bool { return !slices.ContainsFunc(v.Tables, t.hasTable) }), nil
}

func allTargets(cfg config.Config, existing kadm.TopicDetails) []target {
	topics := slices.Concat(existing.Names(), cfg.Kafka.Topics)
	slices.Sort(topics)
	topics = slices.Compact(topics)
	topics = slices.DeleteFunc(topics, func(topic string) bool { return !cfg.Subscribes(topic) })

	var targets []target
	for _, group := range naming.GroupByTable(cfg, topics) {
		t := target{options: group.Options}
		for _, topic := range group.Topics {
			if existing.Has(topic) {
				t.topics = append(t.topics, topic)
			} else {
				t.missingTopics = append(t.missingTopics, topic)
			}
		}
		targets = append(targets, t)
	}
	return targets
}
