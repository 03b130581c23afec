package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"tailrace/destinations"
	"tailrace/internal/retry"
	"tailrace/schemaevo"
)

// step is a place at which an instance meets the outside.
type step string

const (
	stepAssign   step = "assign"
	stepPoll     step = "poll"
	stepDescribe step = "describe"
	stepEvolve   step = "evolve"
	stepWrite    step = "write"
	stepLetter   step = "dead letter"
	stepCommit   step = "commit"
	stepRevoke   step = "revoke"
	stepReplay   step = "replayed write"
	stepSettle   step = "settle a replay"
)

var steps = []step{stepAssign, stepPoll, stepDescribe, stepEvolve, stepWrite, stepLetter, stepCommit, stepRevoke, stepReplay, stepSettle}

type fault string

const (
	crashBefore   fault = "crash before"
	crashAfter    fault = "crash after it lands"
	crashInFlight fault = "crash, and it lands late"
	refused       fault = "refused for now"
	denied        fault = "refused for good"
	answerLost    fault = "landed, and the answer is lost"
	timedOut      fault = "timed out, and it lands late"
	// stalled also brings on a rebalance, which has to cancel the call.
	stalled fault = "stalled"
	// frozen stops the whole process, usually for longer than its session.
	frozen fault = "frozen"
	leaves fault = "told to stop"
	joins  fault = "another joins"
)

var (
	processFaults = []fault{crashBefore, frozen, leaves, joins}
	allFaults     = append([]fault{crashAfter, crashInFlight, refused, denied, answerLost, timedOut, stalled}, processFaults...)
)

func (s step) faults() []fault {
	if s == stepAssign || s == stepPoll || s == stepRevoke {
		return processFaults
	}
	return allFaults
}

var (
	errCrashed     = errors.New("the process has crashed")
	errDenied      = errors.New("permission denied, as injected")
	errUnreachable = fmt.Errorf("%w: %w", destinations.ErrTransient, context.DeadlineExceeded)
)

// process is one life of an instance. All that it does outside goes through call.
type process struct {
	sim  *simulation
	id   int
	stop context.CancelFunc
	// fellSilent, if set, is told of a crash or a freeze.
	fellSilent func()
	crashed    atomic.Bool
	// thaw is in Unix nanoseconds.
	thaw atomic.Int64
	// expelled says that the group has given away partitions which the process believes it owns.
	expelled atomic.Bool
}

func (p *process) frozenFor() time.Duration { return time.Until(time.Unix(0, p.thaw.Load())) }

// awake waits out a freeze, which no context can cut short.
func (p *process) awake() error {
	for d := p.frozenFor(); d > 0; d = p.frozenFor() {
		time.Sleep(d)
	}
	if p.crashed.Load() {
		return errCrashed
	}
	return nil
}

// crash lets the process's goroutines run to their ends, but every call of theirs fails untried.
func (p *process) crash() error {
	p.crashed.Store(true)
	p.fellSilent()
	p.stop()
	return errCrashed
}

// call is a request that takes time, and meets whatever fault the schedule has for it. Once it is on
// its way, effect happens regardless of the caller.
func call[T any](ctx context.Context, p *process, at step, effect func() (T, error)) (result T, err error) {
	if err := errors.Join(p.awake(), ctx.Err()); err != nil {
		return result, err
	}
	s := p.sim
	f, dice := s.meet(p, at)
	latency, long := upTo(dice, s.pace.latency), s.pace.long/8+upTo(dice, s.pace.long)
	late := oneOf(dice, 10*latency, long)
	landAfter := func(d time.Duration, what string) {
		s.stragglers.Go(func() {
			time.Sleep(d)
			if _, err := effect(); err == nil {
				s.note(p, at, what)
			}
		})
	}
	switch f {
	case crashBefore:
		return result, p.crash()
	case crashInFlight:
		landAfter(late, landedAfterCrash)
		return result, p.crash()
	case refused:
		return result, errUnreachable
	case denied:
		return result, errDenied
	case timedOut:
		landAfter(late, landedAfterTimeout)
		return result, errUnreachable
	case frozen:
		p.thaw.Store(time.Now().Add(s.pace.session/2 + upTo(dice, 2*s.pace.session)).UnixNano())
		p.fellSilent()
		_ = p.awake() // a crash is noticed below
	case leaves:
		p.stop()
	case stalled:
		latency = long
		s.join()
	case joins:
		s.join()
	}
	arrival := time.Now().Add(latency)
	if err := retry.Sleep(ctx, latency); err != nil {
		landAfter(time.Until(arrival), landedAfterCancel)
		return result, err
	}
	if result, err = effect(); err == nil && p.expelled.Load() {
		s.note(p, at, landedFromZombie)
	}
	var none T
	switch {
	case f == crashAfter:
		return none, p.crash()
	case f == answerLost:
		return none, errUnreachable
	case p.awake() != nil:
		return none, errCrashed
	}
	return result, err
}

// What the faults are meant to bring about.
const (
	landedAfterCrash   = "landed after its sender crashed"
	landedAfterTimeout = "landed after it timed out"
	landedAfterCancel  = "landed after it was cancelled"
	landedFromZombie   = "landed from a zombie"
)

func (p *process) do(ctx context.Context, at step, effect func() error) error {
	_, err := call(ctx, p, at, func() (struct{}, error) { return struct{}{}, effect() })
	return err
}

// pass is a step at which nothing is sent.
func (p *process) pass(at step) error {
	return p.do(context.Background(), at, func() error { return nil })
}

// faultyWarehouse is the warehouse as one process reaches it.
type faultyWarehouse struct {
	*memoryWarehouse
	p *process
}

func (w faultyWarehouse) Describe(ctx context.Context, name string) (schemaevo.Table, error) {
	return call(ctx, w.p, stepDescribe, func() (schemaevo.Table, error) { return w.memoryWarehouse.Describe(ctx, name) })
}

func (w faultyWarehouse) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	return w.p.do(ctx, stepEvolve, func() error { return w.memoryWarehouse.Evolve(ctx, plan) })
}

func (w faultyWarehouse) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	batch.Rows = slices.Clone(batch.Rows) // it may land when the caller has moved on
	for i := range batch.Rows {
		batch.Rows[i].Values = slices.Clone(batch.Rows[i].Values)
	}
	at := stepWrite
	if batch.Replay {
		at = stepReplay
	}
	return call(ctx, w.p, at, func() (destinations.Result, error) { return w.memoryWarehouse.Write(ctx, batch) })
}

func (w faultyWarehouse) ForgetDeletes(ctx context.Context, table schemaevo.Table, before time.Time) error {
	if err := w.p.awake(); err != nil {
		return err
	}
	return w.memoryWarehouse.ForgetDeletes(ctx, table, before)
}
