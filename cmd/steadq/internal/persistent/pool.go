// Package persistent gives jobs to long-lived processes, so that an interpreter starts once and not for
// each job. A job is a line of JSON on the process's stdin, and its answer a line on stdout;
// spec/persistent.md has the protocol. A process that does anything unexpected is replaced, so that
// one job's trouble never reaches the next.
package persistent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/steadq-go/steadq/cmd/steadq/internal/attempt"
	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/core"
)

// maxTries is how many processes in a row may exit without reading one job.
const maxTries = 3

// ErrNeverReads ends a worker whose command does not take jobs.
var ErrNeverReads = errors.New("the command keeps exiting without reading a job from stdin")

// Pool has as many processes as there have been jobs running at once.
type Pool struct {
	Command *attempt.Command
	Recycle int       // replace a process after so many jobs; 0 for never
	Stderr  io.Writer // gets what the processes write as the pool closes

	mu   sync.Mutex
	idle []*handler
}

// Execute is the last step of an attempt, in place of [attempt.Command.Execute].
func (p *Pool) Execute(ctx context.Context, a *attempt.Attempt) error {
	job, err := p.encode(ctx, a)
	if err != nil {
		return err
	}
	defer job.file.Close()
	var tail attempt.Tail
	for range maxTries {
		tail = tail[:0]
		err = p.try(ctx, a, job.line, io.MultiWriter(&tail, a.Stderr))
		if !errors.As(err, new(unreadError)) {
			a.Task.KeepOutput(tail)
			return err
		}
	}
	if words := bytes.TrimSpace(tail); len(words) > 0 {
		err = fmt.Errorf("%w: %s", err, words[bytes.LastIndexByte(words, '\n')+1:])
	}
	return core.Abort(fmt.Errorf("%w: %w", ErrNeverReads, err))
}

// unreadError is the end of a process that had read none of its job.
type unreadError struct{ status proc.Status }

func (e unreadError) Error() string { return e.status.String() }

// try gives the job to one process.
func (p *Pool) try(ctx context.Context, a *attempt.Attempt, line []byte, stderr io.Writer) error {
	h, err := p.take(ctx, a.Args, stderr)
	if err != nil {
		return err
	}
	h.serve(a.Task)
	pump := proc.StartPump(h.stderr, stderr)
	undisturbed := context.AfterFunc(ctx, func() { p.Command.Stop(h.process, context.Cause(ctx)) })
	reply, err := h.exchange(a.Task, line, p.Command.Warn)
	var stopped error
	if !undisturbed() {
		stopped = context.Cause(ctx)
	}

	reusable := err == nil && stopped == nil && h.jobs != p.Recycle
	if !reusable {
		if stopped == nil && err != nil && !errors.Is(err, io.EOF) {
			p.Command.Stop(h.process, err)
		}
		p.retire(h)
		defer h.close()
	}
	p.Command.WarnOfLoss(pump.Stop())
	if reusable {
		p.put(h)
	}

	switch {
	case err == nil && (stopped == nil || *reply.OK && errors.Is(stopped, attempt.ErrShutdown)):
		return reply.settle(a.Task, p.Command.Snooze)
	case stopped != nil:
		return &attempt.Failure{Status: h.status, Stopped: stopped}
	case !errors.Is(err, io.EOF):
		return err
	case h.readNothing():
		return unreadError{h.status}
	}
	return fmt.Errorf("the handler ended without an answer: %w", p.Command.Fail(ctx, h.status))
}

// take returns an idle process, or a new one.
func (p *Pool) take(ctx context.Context, args []string, stderr io.Writer) (*handler, error) {
	p.mu.Lock()
	var h *handler
	if last := len(p.idle) - 1; last >= 0 {
		h, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if h != nil {
		stray := h.strayOutput()
		if stray == nil {
			return h, nil
		}
		p.Command.Warn("replacing a handler that wrote to stdout between jobs", fmt.Errorf("%.80q", stray))
		p.dismiss(h, stderr)
	}
	return start(ctx, p.Command, args)
}

func (p *Pool) put(h *handler) {
	h.task.Store(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, h)
}

// retire asks a process to exit, and kills it if it has not after the grace.
func (p *Pool) retire(h *handler) {
	h.stdin.Close()
	patience, cancel := context.WithTimeout(p.Command.Kill, p.Command.Grace)
	defer cancel()
	select {
	case <-h.ended:
	case <-patience.Done():
		h.process.Kill()
		<-h.ended
	}
}

// dismiss retires a process that has no job.
func (p *Pool) dismiss(h *handler, stderr io.Writer) {
	pump := proc.StartPump(h.stderr, stderr)
	p.retire(h)
	p.Command.WarnOfLoss(pump.Stop())
	h.close()
}

// Close ends the processes. No job may be running.
func (p *Pool) Close() {
	var ending sync.WaitGroup
	for _, h := range p.idle {
		ending.Go(func() { p.dismiss(h, p.Stderr) })
	}
	ending.Wait()
}
