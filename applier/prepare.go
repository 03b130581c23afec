package applier

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/preflight"
	"tailrace/config"
	"tailrace/internal/kafkaconn"
)

// prepare is all that Run does before it joins the group. It also returns the topics that the gate has deferred.
func (a *Applier) prepare(ctx context.Context, clients *kafkaClients, options RunOptions) (survey preflight.Survey, deferred []string, err error) {
	cfg := a.env.Config
	log := a.env.Log
	err = a.kafkaRetrier().Do(ctx, kafkaconn.ReachingBrokers(cfg.Kafka), func(ctx context.Context) (err error) {
		if err := a.reach(ctx, cfg.Kafka); err != nil {
			return err
		}
		survey, err = preflight.TakeSurvey(ctx, clients.admin, cfg)
		return err
	})
	if err != nil {
		return survey, nil, err
	}
	if len(survey.Topics) == 0 && options.UntilCaughtUp {
		return survey, nil, errors.New("none of the chosen topics exists: check TAILRACE_KAFKA_TOPICS_EXCLUDE, and TAILRACE_KAFKA_TOPICS or TAILRACE_KAFKA_TOPICS_REGEX, which must match a whole name")
	}
	if len(survey.Topics) == 0 || len(survey.Missing) > 0 {
		log.Warn("waiting for topics that do not exist yet", zap.Strings("listed", survey.Missing), zap.Strings("found", survey.Topics))
	}
	for _, warning := range cfg.UnusedTableOptions(survey.Topics) {
		log.Warn(warning)
	}
	if err := a.learnRequests(ctx, clients); err != nil {
		return survey, nil, err
	}
	deferred, err = clients.gate.Admit(ctx, survey, survey.Topics)
	if err == nil && !cfg.HaltOnBadEvent {
		err = a.prepareDeadLetters(ctx, clients)
	}
	return survey, deferred, err
}

// learnRequests keeps a start from writing to a paused table. A set-up that has no right to the state topic
// cannot have stored a pause, and goes on.
func (a *Applier) learnRequests(ctx context.Context, clients *kafkaClients) error {
	err := a.kafkaRetrier().Do(ctx, "learn which tables are paused", clients.requests.Sync)
	if mayNotReadTopic(err) {
		return nil // the watcher warns of it
	}
	return err
}

func (a *Applier) prepareDeadLetters(ctx context.Context, clients *kafkaClients) error {
	return a.kafkaRetrier().Do(ctx, "prepare for dead letters", func(ctx context.Context) error {
		warning, err := clients.deadLetters.Prepare(ctx)
		if warning != "" {
			a.env.Log.Warn(warning)
		}
		if err != nil {
			return err
		}
		if err := clients.store.Prepare(ctx); err != nil {
			a.env.Log.Warn("dead letters cannot be replayed or discarded", zap.Error(err))
		}
		return nil
	})
}

// CheckResume returns the error with which Run would refuse to go on from the group's offsets, and
// logs the warnings that it would log. It joins no group, and changes no table. Without
// withTables, it compares the offsets with the topics alone.
func (a *Applier) CheckResume(ctx context.Context, admin *kgo.Client, withTables bool) error {
	survey, err := preflight.TakeSurvey(ctx, admin, a.env.Config)
	if err != nil {
		return err
	}
	gate := preflight.NewGate(a.env, admin, a.kafkaRetrier(), preflight.NoRequests{})
	if withTables {
		return gate.Check(ctx, survey)
	}
	return gate.CheckOffsets(survey)
}

// explainGap turns the error of a consumer whose records are gone into the one that the next start would
// give, which has the value that accepts the gap. It returns any other error as it is.
func (a *Applier) explainGap(ctx context.Context, admin *kgo.Client, stopped error) error {
	if !errors.Is(stopped, preflight.ErrOutOfRange) {
		return stopped
	}
	if err := a.CheckResume(ctx, admin, true); errors.Is(err, preflight.ErrGap) {
		return err
	}
	return stopped
}

// HeartbeatTopics returns the topics in which Run would look for the heartbeats of the given ones.
func HeartbeatTopics(cfg config.Config, topics []string) []string {
	return consumer.HeartbeatTopics(&cfg, topics)
}
