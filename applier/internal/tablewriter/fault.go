package tablewriter

import (
	"context"
	"errors"
	"fmt"

	"tailrace/destinations"
	"tailrace/internal/decode"
	"tailrace/internal/kafkaconn"
)

// SharedFault takes a permanent error of one table. It returns nil if other tables can go on, and otherwise
// the error with which to stop the process: Kafka, the schema registry or the whole warehouse is at fault.
func (env *Environment) SharedFault(ctx context.Context, failure error) error {
	_, isKafkas := errors.AsType[kafkaconn.RequestError](failure)
	if isKafkas || errors.Is(failure, decode.ErrRegistryUnreachable) {
		return failure
	}
	if err := env.probeWarehouse(ctx); err != nil {
		return fmt.Errorf("%w; the fault is not this table's alone: %w", failure, err)
	}
	return nil
}

// probeWarehouse touches no table.
func (env *Environment) probeWarehouse(ctx context.Context) error {
	if err := env.Destination.Query(ctx, "SELECT 1", noRows{}); err != nil {
		return err
	}
	prober, canProbe := env.Destination.(destinations.Prober)
	if !canProbe {
		return nil
	}
	_, err := prober.Probe(ctx)
	return err
}
