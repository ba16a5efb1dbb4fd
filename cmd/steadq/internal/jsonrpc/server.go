// Package jsonrpc serves JSON-RPC 2.0 on a pair of streams, a message to a line.
//
// A call has two halves. The first halves run one at a time, in the order of the requests, so that a
// method can take its place in some order of its own. The second halves run side by side, and each is
// answered when it ends.
package jsonrpc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// The limits.
const (
	MaxLine    = 64 << 20 // bytes of a request
	MaxBatch   = 10_000   // calls in one line
	MaxWorking = 256      // open calls that do not wait; reading pauses at this many
	MaxWaiting = 10_000   // open calls that may wait; more are refused, since a pause could last for ever
)

// A Method is something that can be called.
type Method struct {
	// Begin is the first half of a call. params is a JSON object.
	Begin func(params json.RawMessage) (Finish, error)
	// Waits says that the second half may wait for as long as its context lasts.
	Waits bool
}

// Finish is the second half of a call. Its context ends when the server stops.
type Finish func(ctx context.Context) (result any, err error)

// Deferred is a result that is made only as it is written, so that no two large ones are in memory at
// once. It is called exactly once, even for a notification.
type Deferred func() (result any, err error)

// A Server answers one stream of requests.
type Server struct {
	Methods map[string]Method
	// Describe turns any error, the server's own included, into the one that is sent.
	Describe func(error) *Error
	// Unanswered is told of an error in a notification.
	Unanswered func(*Error)
}

type session struct {
	*Server
	stop    context.CancelCauseFunc
	working chan struct{} // an element for each open call
	waiting chan struct{}
	open    sync.WaitGroup

	mu  sync.Mutex
	out *bufio.Writer
}

type line struct {
	text []byte
	err  error
}

// Serve answers the requests from in, and returns once in or ctx has ended and every call that was
// begun has been answered. A failure to write stops it as ctx does.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &session{
		Server: s, stop: stop, out: bufio.NewWriter(out),
		working: make(chan struct{}, MaxWorking), waiting: make(chan struct{}, MaxWaiting),
	}
	lines := make(chan line)
	go readLines(ctx, bufio.NewReader(in), lines)
	readErr := c.serveLines(ctx, lines)
	c.open.Wait()
	return errors.Join(readErr, c.out.Flush())
}

// Refuse writes the one answer of a server that cannot start.
func (s *Server) Refuse(out io.Writer, err error) {
	c := &session{Server: s, stop: func(error) {}, out: bufio.NewWriter(out)}
	c.answer(false, outcome{id: null, err: err})
}

// readLines has a goroutine to itself, since a read cannot be interrupted.
func readLines(ctx context.Context, in *bufio.Reader, lines chan<- line) {
	for {
		text, err := readLine(in)
		select {
		case lines <- line{text, err}:
		case <-ctx.Done():
			return
		}
		if err != nil && !errors.Is(err, errLongLine) {
			return
		}
	}
}

func (c *session) serveLines(ctx context.Context, lines <-chan line) error {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case next := <-lines:
			switch {
			case next.err == nil:
				c.serveLine(ctx, next.text)
			case errors.Is(next.err, errLongLine):
				c.answer(false, outcome{id: null, err: next.err})
			case errors.Is(next.err, io.EOF):
				return nil
			default:
				return next.err
			}
		}
	}
	return nil
}

// An outcome is how a call ended.
type outcome struct {
	id     json.RawMessage
	result any
	err    error
}

func (c *session) serveLine(ctx context.Context, text []byte) {
	requests, batch, err := splitLine(text)
	if err != nil {
		c.answer(false, outcome{id: null, err: err})
		return
	}
	if !batch {
		c.call(ctx, requests[0], func(o outcome) { c.answer(false, o) })
		return
	}
	// The answers to a batch go out together, and so may wait for a reader or for each other.
	if err := c.takeSlot(c.waiting); err != nil {
		c.answer(false, outcome{id: null, err: err})
		return
	}
	outcomes := make([]outcome, len(requests))
	var unfinished sync.WaitGroup
	unfinished.Add(len(requests))
	for i, text := range requests {
		c.call(ctx, text, func(o outcome) {
			outcomes[i] = o
			unfinished.Done()
		})
	}
	c.open.Go(func() {
		unfinished.Wait()
		c.answer(true, outcomes...)
		<-c.waiting
	})
}

// call runs the first half of a call, and starts the second. Its slot is kept until done returns, so
// that a client which does not read is held up, and its answers do not pile up here.
func (c *session) call(ctx context.Context, text json.RawMessage, done func(outcome)) {
	r, err := parseRequest(text)
	method, known := c.Methods[r.method]
	slots := c.working
	if method.Waits {
		slots = c.waiting
	}
	switch {
	case err != nil:
	case !known:
		err = Errorf(CodeNoSuchMethod, "method not found: %.80q", r.method)
	case r.params[0] != '{':
		err = Errorf(CodeInvalidParams, "invalid params: give them by name, in an object")
	default:
		err = c.takeSlot(slots)
	}
	if err != nil {
		done(outcome{id: r.id, err: err})
		return
	}
	id := r.id // the rest of r, which may be large, is not kept
	finish, err := method.Begin(r.params)
	c.open.Go(func() {
		o := outcome{id: id, err: err}
		if err == nil {
			o.result, o.err = finish(ctx)
		}
		done(o)
		<-slots
	})
}

func (c *session) takeSlot(slots chan<- struct{}) error {
	if slots == c.waiting && len(slots) == cap(slots) {
		return Errorf(CodeBusy, "%d calls are waiting already; call again when some have ended", MaxWaiting)
	}
	slots <- struct{}{}
	return nil
}

// answer writes one line, or none if there are only notifications.
func (c *session) answer(batch bool, outcomes ...outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, after := "", "\n"
	if batch {
		before, after = "[", "]\n"
	}
	answered := false
	for _, o := range outcomes {
		member, value := c.encode(o)
		if o.id != nil {
			fmt.Fprintf(c.out, `%s{"jsonrpc":"2.0","id":%s,%q:`, before, o.id, member)
			_, _ = c.out.Write(value) // Flush reports a failure
			_ = c.out.WriteByte('}')
			before, answered = ",", true
		}
	}
	if answered {
		_, _ = c.out.WriteString(after)
	}
	if err := c.out.Flush(); err != nil {
		c.stop(err)
	}
}

func (c *session) encode(o outcome) (member string, value []byte) {
	if deferred, ok := o.result.(Deferred); ok && o.err == nil {
		o.result, o.err = deferred()
	}
	if o.err == nil {
		value, o.err = marshal(o.result)
	}
	if o.err == nil {
		return "result", value
	}
	described := c.Describe(o.err)
	if o.id == nil {
		c.Unanswered(described)
	}
	value, _ = marshal(described) // an Error is plain data
	return "error", value
}
