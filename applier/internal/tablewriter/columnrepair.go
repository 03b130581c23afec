package tablewriter

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"tailrace/internal/dependents"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// columnRepair is how a user gives a column another type, in every table that has it.
type columnRepair struct {
	column  string
	changes []dependents.TypeChange
	// statements make the changes if nothing of the user's is in the way.
	statements []string
}

// repairError is the cause of an event whose value would fit after a repair.
type repairError struct {
	refusal error
	repair  *columnRepair
	// advice replaces the repair's statements if something is in their way.
	advice string
}

func (e *repairError) Unwrap() error { return e.refusal }

func (e *repairError) Error() string {
	advice := e.advice
	if advice == "" {
		advice = fmt.Sprintf("To repair the table, %s and run: %s", e.repair.firstStep(), strings.Join(e.repair.statements, "; "))
	}
	return fmt.Sprintf("column %q: %v. %s", e.repair.column, e.refusal, advice)
}

// add takes in a column of one more table, and reports whether another type would help it.
func (r *columnRepair) add(rules schemaevo.Rules, table schemaevo.Table, column int, need typing.Type) bool {
	retype := rules.Retype
	if retype == nil {
		return false
	}
	// Rules.Repair decides on the type and on the side tables, and shows them only to Retype.
	rules.Retype = func(table schemaevo.Table, suffix string, c schemaevo.Column, to typing.Type) []string {
		r.changes = append(r.changes, dependents.TypeChange{Table: table, Suffix: suffix, Column: c, To: to})
		return retype(table, suffix, c, to)
	}
	statements := rules.Repair(table, column, need)
	r.statements = append(r.statements, statements...)
	return len(statements) > 0
}

// id is equal for repairs that do the same.
func (r *columnRepair) id() string { return strings.Join(r.statements, ";") }

func (r *columnRepair) firstStep() string {
	if r.changes[0].Table.Streaming != schemaevo.Streamed {
		return "stop Tailrace"
	}
	// The statements convert only the mirror's rows. The run that merges must get past the bad events.
	return "stop Tailrace, merge the waiting changes with " +
		"`TAILRACE_ON_BAD_EVENT=dead-letter TAILRACE_DLQ_MAX_CONSECUTIVE=0 tailrace run --until-caught-up`,"
}

// explainRepairs adds to the misfits' errors what is in the way of their repairs. It asks the destination
// once for each repair.
func (w *Writer) explainRepairs(ctx context.Context, t *target, rows foldedRows) error {
	advice := map[string]string{}
	for _, m := range rows.misfits {
		cause, repairable := errors.AsType[*repairError](m.cause)
		if !repairable {
			continue
		}
		id := cause.repair.id()
		if _, asked := advice[id]; !asked {
			text, err := w.adviseOn(ctx, t, cause.repair, "start Tailrace, and run `tailrace dlq replay`")
			if err != nil {
				return err
			}
			advice[id] = text
		}
		cause.advice = advice[id]
	}
	// A value that out_of_range replaced has no dead letter, so only the log can tell.
	for _, repair := range rows.withheldWidenings {
		if _, told := t.loggedAdvice[repair.id()]; told {
			continue
		}
		if _, err := w.adviseOn(ctx, t, repair, "start Tailrace, and take a snapshot, since out_of_range has replaced values"); err != nil {
			return err
		}
	}
	return nil
}

// adviseOn returns "" if nothing of the user's is in the way of the repair. It logs advice that is new.
func (w *Writer) adviseOn(ctx context.Context, t *target, repair *columnRepair, nextStep string) (advice string, err error) {
	repairer, canBeBlocked := w.env.Destination.(dependents.Repairer)
	if !canBeBlocked {
		return "", nil
	}
	var plan dependents.Repair
	err = w.call(ctx, "find the views of", t, func() (err error) {
		plan, err = repairer.PlanRepair(ctx, repair.changes)
		return err
	})
	switch {
	case err != nil && !isRefusal(ctx, err):
		return "", err
	case err != nil: // the event can be dead-lettered all the same
		w.log.Warn("could not find out what depends on a column", zap.String("column", repair.column), zap.Error(err))
	case plan.IsBlocked():
		advice = plan.Advice(repair.firstStep(), nextStep)
	}
	if advice != "" && advice != t.loggedAdvice[repair.id()] {
		// In a field, the statements' quotes would be escaped even in the console's format.
		w.log.Warn(fmt.Sprintf("column %q needs another type. %s", repair.column, advice))
	}
	if t.loggedAdvice == nil {
		t.loggedAdvice = map[string]string{}
	}
	t.loggedAdvice[repair.id()] = advice
	return advice, nil
}
