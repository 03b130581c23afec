//go:build e2e

package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const (
	pollInterval = 100 * time.Millisecond
	// Generous, because three servers and the product may share two cores.
	patience     = 2 * time.Minute
	logTailBytes = 4 << 10
)

// Process is a child of a Stack.
type Process struct {
	name       string
	cmd        *exec.Cmd
	logPath    string
	killSignal syscall.Signal
	exited     chan struct{}
}

// Start runs cmd in the background. Output that cmd does not direct elsewhere goes to its log.
func (s *Stack) Start(name string, cmd *exec.Cmd) (*Process, error) {
	return s.start(name, cmd, syscall.SIGKILL)
}

func (s *Stack) start(name string, cmd *exec.Cmd, killSignal syscall.Signal) (*Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, fmt.Errorf("start %s: the stack is closed", name)
	}
	log, err := os.CreateTemp(s.scratch, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	signalOnParentDeath(cmd.SysProcAttr, killSignal)

	process := &Process{name: name, cmd: cmd, logPath: log.Name(), killSignal: killSignal, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent that the kernel watches is this thread, so it must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(process.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	s.processes = append(s.processes, process)
	return process, nil
}

// run runs a set-up command to its end.
func (s *Stack) run(ctx context.Context, name string, cmd *exec.Cmd) error {
	process, err := s.Start(name, cmd)
	if err != nil {
		return err
	}
	code, err := process.Wait(ctx)
	if err == nil && code != 0 {
		return process.exitError()
	}
	return err
}

// Kill ends the process without giving it a chance to finish its work, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Signal(p.killSignal) // It fails only if the process has ended.
	<-p.exited
}

// Terminate sends SIGTERM and returns the exit code.
func (p *Process) Terminate(ctx context.Context) (int, error) {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return 0, fmt.Errorf("terminate %s: %w\n%s", p.name, err, p.LogTail())
	}
	return p.Wait(ctx)
}

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		p.Kill()
		return 0, fmt.Errorf("%s did not exit: %w\n%s", p.name, ctx.Err(), p.LogTail())
	}
}

// Await polls until check returns nil. It gives up early if the process exits.
func (p *Process) Await(ctx context.Context, goal string, check func(context.Context) error) error {
	return p.AwaitWithin(ctx, patience, goal, check)
}

// AwaitWithin is Await with another limit.
func (p *Process) AwaitWithin(ctx context.Context, limit time.Duration, goal string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var previous error
	for {
		err := check(ctx)
		select {
		case <-p.exited:
			return fmt.Errorf("waiting for %s: %w", goal, p.exitError())
		default:
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			// The last check may say only that time ran out. The one before it says what was missing.
			return fmt.Errorf("gave up waiting for %s: %w\n%s", goal, errors.Join(previous, err), p.LogTail())
		}
		if errors.Is(err, errHopeless) {
			return fmt.Errorf("gave up waiting for %s: %w\n%s", goal, err, p.LogTail())
		}
		previous = err
		time.Sleep(pollInterval)
	}
}

// errHopeless marks a failed check that more waiting cannot fix.
var errHopeless = errors.New("failed for good")

// Log returns all that the process has logged.
func (p *Process) Log() (string, error) {
	log, err := os.ReadFile(p.logPath)
	return string(log), err
}

// LogTail returns the end of what the process has logged.
func (p *Process) LogTail() string {
	log, err := p.Log()
	if err != nil {
		return err.Error()
	}
	return log[max(0, len(log)-logTailBytes):]
}

func (p *Process) exitError() error {
	return fmt.Errorf("%s ended with %s\n%s", p.name, p.cmd.ProcessState, p.LogTail())
}
