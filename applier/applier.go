// Package applier moves change events into a destination: it consumes, batches, folds, writes,
// retries and commits. Run and Feed are two ways into the same table writers. The work is done by the
// packages under internal, which this one wires together; docs/architecture.md maps them.
package applier

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/tablewriter"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/internal/decode"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
)

// Applier applies events to one destination.
type Applier struct {
	env *tablewriter.Environment
	// running is nil unless Run is consuming.
	running atomic.Pointer[running]
	// connect and reach lead to the brokers, which a test may have on a network of its own.
	connect func(config.Kafka) ([]kgo.Opt, error)
	reach   func(context.Context, config.Kafka) error
}

// New returns an Applier. The destination stays the caller's to close.
func New(cfg config.Config, dest destinations.Destination, log *zap.Logger) *Applier {
	env := &tablewriter.Environment{
		Config:      &cfg,
		Destination: dest,
		Decoders:    decode.NewFactory(cfg.Decoding),
		Monitor:     metrics.NewMonitor(cfg.Kafka.Group, dest.String(), cfg.BufferBytes),
		Log:         log,
	}
	return &Applier{env: env, connect: kafkaconn.Options, reach: kafkaconn.Reach}
}

// Monitor returns what the admin server shows.
func (a *Applier) Monitor() *metrics.Monitor { return a.env.Monitor }

// DeadLetters returns the group's dead letters while Run is consuming, and otherwise nil.
func (a *Applier) DeadLetters() *dlq.Store {
	if run := a.running.Load(); run != nil {
		return run.clients.store
	}
	return nil
}
