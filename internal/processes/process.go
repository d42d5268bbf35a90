package processes

import (
	"errors"
	"os"
	"os/exec"
	"sync/atomic"
)

// Process is a child of any program. On Linux it dies with its parent.
type Process struct {
	cmd            *exec.Cmd
	paused, doomed atomic.Bool
	exited         chan struct{}
	exitErr        error
}

// Launch starts cmd and appends its output to logFile. It calls crashed if the
// process ends other than by [Process.End].
func Launch(cmd *exec.Cmd, logFile string, crashed func(*os.ProcessState)) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		if p.exitErr = cmd.Wait(); !p.doomed.Load() {
			crashed(cmd.ProcessState)
		}
	}()
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// End sends the signal, waits for the process to exit, and returns how it did.
func (p *Process) End(signal os.Signal) error {
	p.doomed.Store(true)
	err := p.cmd.Process.Signal(signal)
	if err == nil || errors.Is(err, os.ErrProcessDone) {
		<-p.exited
		return p.exitErr
	}
	return err
}

// SetPaused freezes the process with SIGSTOP, or lets it go on.
func (p *Process) SetPaused(paused bool) error {
	if p.paused.Swap(paused) == paused {
		return nil
	}
	return freeze(p.cmd.Process, paused)
}
