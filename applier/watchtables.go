package applier

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.uber.org/zap"

	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/control"
	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
)

const requestsInterval = time.Second

// tableWatcher passes operators' requests to the member, and the member's reports to the group.
// Failing at that stops nothing.
type tableWatcher struct {
	cfg    *config.Config
	log    *zap.Logger
	admin  *kadm.Client
	store  *control.Store
	member *consumer.Consumer
}

func (w tableWatcher) watch(ctx context.Context) {
	var logged string
	kafkaconn.Every(ctx, requestsInterval, func(ctx context.Context) {
		err := w.exchange(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			w.log.Warn("the group's pauses, rebuilds and failures cannot be followed", zap.Error(err))
		}
	})
}

func (w tableWatcher) exchange(ctx context.Context) error {
	if err := w.store.Sync(ctx); err != nil {
		return err
	}
	w.member.NoteRequests()
	if err := w.store.Report(ctx, w.member.Reports()); err != nil {
		return err
	}
	return w.finishRebuilds(ctx)
}

// finishRebuilds notes those that have reached their ends. Any instance may, and several do no harm.
func (w tableWatcher) finishRebuilds(ctx context.Context) error {
	for _, requests := range w.store.AllRequests() {
		if !requests.IsRebuilding() {
			continue
		}
		commits, err := kafkaconn.FetchCommits(ctx, w.admin, w.cfg.Kafka.Group)
		if err != nil {
			return err
		}
		if !requests.Rebuild.IsFinished(commits) {
			continue
		}
		if err := w.store.FinishRebuild(ctx, requests.Table, requests.Rebuild.Number); err != nil {
			return err
		}
		w.log.Info("the rebuild has finished", zap.String("table", requests.Table))
	}
	return nil
}

// failures returns the cause and the remedy for each table that has failed on any instance, by its name.
func (w tableWatcher) failures() map[string]string {
	reports := w.store.Reports()
	maps.Copy(reports, w.member.Reports()) // they are newer, and known even if they cannot be stored
	byTopic := map[string]string{}
	for id, report := range reports {
		if report.Failure != "" && w.cfg.Subscribes(id.Topic) {
			byTopic[id.Topic] = max(byTopic[id.Topic], report.Failure) // the same one each time
		}
	}
	failures := map[string]string{}
	for topic, failure := range byTopic {
		name := w.cfg.TableFor(topic).Name
		failures[name] = max(failures[name], failure)
	}
	return failures
}

func (w tableWatcher) fillStatus(s *metrics.Status) {
	for name, failure := range w.failures() {
		s.Table(name).Failure = fmt.Sprintf("%s. Once the cause is removed, run `tailrace table resume %s`", failure, name)
	}
	for i := range s.Tables {
		t := &s.Tables[i]
		requests := w.store.Requests(t.Name)
		t.Rebuilding = requests.IsRebuilding()
		t.Paused = requests.Paused
	}
}
