package applier

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"tailrace/internal/kafkaconn"
)

// repeatAndWarn runs the step at intervals until ctx ends. It logs an error only if it differs from the last one logged.
func repeatAndWarn(ctx context.Context, interval time.Duration, log *zap.Logger, warning string, step func(context.Context) error) {
	var logged string
	kafkaconn.Every(ctx, interval, func(ctx context.Context) {
		err := step(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			log.Warn(warning, zap.Error(err))
		}
	})
}

// mayNotReadTopic reports whether the error says that Tailrace has no right to a topic, or that its name is not valid.
func mayNotReadTopic(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.InvalidTopicException)
}
