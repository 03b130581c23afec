package kafkaconn

import (
	"context"
	"fmt"
	"time"

	"tailrace/config"
	"tailrace/internal/retry"
)

// AttemptTimeout bounds one attempt at a Kafka request. Within it the client retries by itself.
const AttemptTimeout = 10 * time.Second

// Retrier repeats the Kafka requests of a running applier while their errors are transient.
type Retrier struct {
	Retries  retry.Retrier
	Security config.Security
	// OnRetry is called before each pause.
	OnRetry func()
}

// RequestError marks an error as Kafka's, wherever it surfaces.
type RequestError struct{ error }

func (e RequestError) Unwrap() error { return e.error }

// Do gives each attempt AttemptTimeout. An error is a RequestError, and begins with what, which says what was tried.
func (r Retrier) Do(ctx context.Context, what string, attempt func(context.Context) error) error {
	err := r.Retries.Do(ctx, what, func(error) { r.OnRetry() }, func() error {
		ctx, cancel := context.WithTimeout(ctx, AttemptTimeout)
		defer cancel()
		permanent, err := ExplainWhileRunning(r.Security, attempt(ctx))
		if !permanent && IsTransient(err) {
			return fmt.Errorf("%w: %w", retry.ErrTransient, err)
		}
		return err
	})
	if err != nil {
		return RequestError{err}
	}
	return nil
}

// ReachingBrokers is the start of an error that says that the brokers cannot be reached.
func ReachingBrokers(cfg config.Kafka) string {
	return fmt.Sprintf("reach Kafka at TAILRACE_KAFKA_BROKERS %v", cfg.Brokers)
}

// Every calls ask at once and then at intervals, each time with AttemptTimeout, until ctx ends.
func Every(ctx context.Context, interval time.Duration, ask func(context.Context)) {
	for {
		limited, cancel := context.WithTimeout(ctx, AttemptTimeout)
		ask(limited)
		cancel()
		if retry.Sleep(ctx, interval) != nil {
			return
		}
	}
}
