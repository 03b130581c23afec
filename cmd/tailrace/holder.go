package main

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"tailrace/cmd/internal/admin"
	"tailrace/config"
	"tailrace/internal/heldfile"
)

func holderFlag(flags *flag.FlagSet) *string {
	return flags.String("url", "", "the admin server of the instance that holds the DuckDB file; by default TAILRACE_ADMIN_ADDR")
}

// reachHolder returns the instance whose lock on the file caused openErr. If openErr has another cause, it returns that.
func reachHolder(ctx context.Context, cfg config.Config, address string, openErr error) (*admin.Holder, error) {
	locked, isLocked := errors.AsType[*heldfile.LockedError](openErr)
	if !isLocked {
		return nil, openErr
	}
	holder, err := admin.ReachHolder(ctx, cfg.Admin, address, locked)
	if err != nil {
		return nil, fmt.Errorf("%w\nor, if `tailrace run` holds it, work through that instance; this failed because %w", locked, err)
	}
	return holder, nil
}
