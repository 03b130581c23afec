package applier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/destinations"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
)

// kafkaTimeout bounds one attempt at a Kafka request, inside which the client retries by itself.
const kafkaTimeout = 10 * time.Second

// persist repeats an attempt while its failure is a passing one, within the retry budget.
func (a *Applier) persist(ctx context.Context, what string, onRetry func(error), attempt func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 10*time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := attempt()
		if err != nil && !errors.Is(err, destinations.ErrTransient) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(a.cfg.RetryBudget), backoff.WithNotify(func(err error, pause time.Duration) {
		onRetry(err)
		a.log.Warn("will try again", zap.String("what", what), zap.Error(err), zap.Duration("in", pause.Round(time.Millisecond)))
	}))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, destinations.ErrTransient):
		return a.outlasted(what, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// retry shows the table as retrying meanwhile.
func (p *pipeline) retry(ctx context.Context, what string, attempt func() error) error {
	defer p.retrying.Store(false)
	return p.persist(ctx, what, func(err error) {
		p.retrying.Store(true)
		p.count(func(t *metrics.Table) {
			t.Retries, t.LastError, t.LastErrorAt = t.Retries+1, err.Error(), time.Now().UTC()
		})
	}, attempt)
}

// sleep returns an error if ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func (a *Applier) outlasted(what string, err error) error {
	return fmt.Errorf("%s: %w; it lasted through TAILRACE_RETRY_BUDGET (%s), so mend the cause and start Tailrace again", what, err, a.cfg.RetryBudget)
}

func (a *Applier) retryKafka(ctx context.Context, what string, attempt func(context.Context) error) error {
	return a.persist(ctx, what, func(error) { a.monitor.CountKafkaRetry() }, func() error {
		ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
		defer cancel()
		lasting, err := kafkaconn.Explain(attempt(ctx))
		if !lasting && passingInKafka(err) {
			return fmt.Errorf("%w: %w", destinations.ErrTransient, err)
		}
		return err
	})
}

// passingInKafka includes the errors of a rebalance, after which the client joins the group again.
func passingInKafka(err error) bool {
	if _, network := errors.AsType[net.Error](err); network || kerr.IsRetriable(err) || kgo.IsRetryableBrokerErr(err) {
		return true
	}
	for _, passing := range []error{
		context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF,
		kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.BrokerNotAvailable,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}
