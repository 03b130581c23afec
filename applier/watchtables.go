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
	"go.uber.org/zap"

	"tailrace/applier/internal/consumer"
	"tailrace/applier/internal/control"
	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
	"tailrace/internal/naming"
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
	repeatAndWarn(ctx, requestsInterval, w.log, "the group's pauses, rebuilds and failures cannot be followed", w.exchange)
}

func (w tableWatcher) exchange(ctx context.Context) error {
	if err := w.store.Sync(ctx); err != nil {
		return err
	}
	w.member.NoteRequests()
	reports := w.member.Reports(w.store.Reports())
	if err := w.store.Report(ctx, reports); err != nil {
		return err
	}
	if err := w.finishRebuilds(ctx); err != nil {
		return err
	}
	return w.clearFailuresOfDeletedTopics(ctx, reports)
}

// clearFailuresOfDeletedTopics is needed because a deleted topic has no owner to clear its failure.
// Its table cannot be resumed either, so the alert would fire for ever.
func (w tableWatcher) clearFailuresOfDeletedTopics(ctx context.Context, own map[kafkaconn.TopicPartition]control.Report) error {
	failed := w.store.Reports()
	maps.DeleteFunc(failed, func(id kafkaconn.TopicPartition, report control.Report) bool {
		_, isOwn := own[id]
		return isOwn || report.Failure == "" || !w.cfg.Subscribes(id.Topic)
	})
	topics := map[string]bool{}
	for id := range failed {
		topics[id.Topic] = true
	}
	if len(topics) == 0 {
		return nil
	}
	listed, err := w.admin.ListTopics(ctx, slices.Collect(maps.Keys(topics))...)
	if err != nil {
		return err
	}

	cleared := map[kafkaconn.TopicPartition]control.Report{}
	for id, report := range failed {
		if errors.Is(listed[id.Topic].Err, kerr.UnknownTopicOrPartition) {
			cleared[id] = control.Report{Serial: report.Serial}
		}
	}
	return w.store.Report(ctx, cleared)
}

// finishRebuilds marks each rebuild as finished that has read its topics up to their ends. Any instance may do
// this, and it does no harm if several do.
func (w tableWatcher) finishRebuilds(ctx context.Context) error {
	rebuilding := w.store.AllRequests()
	maps.DeleteFunc(rebuilding, func(_ naming.TableRef, requests control.Requests) bool { return !requests.IsRebuilding() })
	if len(rebuilding) == 0 {
		return nil
	}
	commits, err := kafkaconn.FetchCommits(ctx, w.admin, w.cfg.Kafka.Group)
	if err != nil {
		return err
	}
	for _, requests := range rebuilding {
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
	maps.Copy(reports, w.member.Reports(reports)) // they are newer, and known even if they cannot be stored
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
		if t.Rebuilding { // the commits may still be those of the table as it was
			t.CompleteThrough = time.Time{}
			t.LiveThrough = time.Time{}
		}
	}
}
