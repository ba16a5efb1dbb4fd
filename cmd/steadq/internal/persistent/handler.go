package persistent

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/cmd/steadq/internal/attempt"
	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/core"
)

const maxLine = 16 << 20

// handler is one process, with our ends of its pipes.
type handler struct {
	process               *proc.Process
	stdin, stdout, stderr *os.File
	itsStdin              *os.File // kept, to see how much the process has read
	lines                 *bufio.Reader

	task atomic.Pointer[core.Task] // nil while it is idle
	jobs int
	sent int // bytes of the current job

	ended  chan struct{} // closed once its whole session is gone
	status proc.Status   // set before that
}

func start(ctx context.Context, command *attempt.Command, args []string) (*handler, error) {
	h := &handler{ended: make(chan struct{})}
	var itsStdout, itsStderr *os.File
	err := command.Patiently(ctx, func() error {
		return errors.Join(pipe(&h.itsStdin, &h.stdin), pipe(&h.stdout, &itsStdout), pipe(&h.stderr, &itsStderr))
	})
	defer itsStdout.Close()
	defer itsStderr.Close()
	if err == nil {
		spec := &proc.Spec{Args: args, StdinFile: h.itsStdin, Stdout: itsStdout, Stderr: itsStderr}
		spec.MayResume = h.mayResume
		h.process, err = command.Launch(ctx, spec)
	}
	if err != nil {
		h.close()
		return nil, err
	}
	h.lines = bufio.NewReader(&untilDeadline{pipe: h.stdout})
	go h.await()
	return h, nil
}

// pipe makes one unless an earlier try has.
func pipe(readEnd, writeEnd **os.File) (err error) {
	if *readEnd == nil {
		*readEnd, *writeEnd, err = os.Pipe()
	}
	return err
}

// await ends the waits on the pipes, which a process that left the session may hold open.
func (h *handler) await() {
	h.status = h.process.Wait().Status
	now := time.Now()
	_ = h.stdin.SetWriteDeadline(now) // it may be closed
	_ = h.stdout.SetReadDeadline(now)
	close(h.ended)
}

func (h *handler) close() {
	for _, file := range []*os.File{h.stdin, h.stdout, h.stderr, h.itsStdin} {
		file.Close()
	}
}

func (h *handler) serve(task *core.Task) {
	h.jobs++
	h.task.Store(task)
	task.TrackSession(h.process.Session())
}

func (h *handler) mayResume() bool {
	task := h.task.Load()
	return task == nil || attempt.StillHeld(task)
}

// exchange sends a job and returns its answer. It fails with [io.EOF] if the process gives none.
func (h *handler) exchange(task *core.Task, job []byte, warn proc.Warn) (*reply, error) {
	h.sent, _ = h.stdin.Write(job) // it fails only if the process has ended, which the next read finds
	for {
		line, err := h.readLine()
		if err != nil {
			return nil, err
		}
		reply, err := decode(line, task.Job.ID)
		switch {
		case err != nil:
			return nil, fmt.Errorf("the handler wrote a line that is no answer (%w): %.200q", err, line)
		case reply.OK == nil:
			if err := task.SetProgress(*reply.Progress, reply.Text); err != nil {
				warn("cannot show a job's progress", err)
			}
		case h.sent < len(job) || proc.Unread(h.itsStdin) > len("\n"):
			return nil, errors.New("the handler answered before it had read its job")
		default:
			return reply, nil
		}
	}
}

// readLine returns the next line that is not blank.
func (h *handler) readLine() (line []byte, err error) {
	for {
		part, err := h.lines.ReadSlice('\n')
		line = append(line, part...)
		if len(line) > maxLine {
			return nil, fmt.Errorf("the handler wrote a line of over %d MiB", maxLine>>20)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) > 0 {
			return line, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (h *handler) readNothing() bool { return proc.Unread(h.itsStdin) >= h.sent }

// strayOutput returns some of what an idle process has written to stdout, or nil.
func (h *handler) strayOutput() []byte {
	for h.lines.Buffered() > 0 || proc.Unread(h.stdout) > 0 {
		_, _ = h.lines.Peek(1) // fills the buffer, and cannot wait
		pending, _ := h.lines.Peek(h.lines.Buffered())
		if stray := bytes.TrimSpace(pending); len(stray) > 0 {
			return stray
		}
		_, _ = h.lines.Discard(len(pending))
	}
	return nil
}

// untilDeadline reads a pipe until its deadline, and then what it still holds.
type untilDeadline struct {
	pipe *os.File
	over bool
}

func (r *untilDeadline) Read(p []byte) (int, error) {
	if r.over && proc.Unread(r.pipe) == 0 {
		return 0, io.EOF
	}
	n, err := r.pipe.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.over = true
		_ = r.pipe.SetReadDeadline(time.Time{})
		return r.Read(p)
	}
	return n, err
}
