package engine

import (
	"bytes"
	"cmp"
	"io"
	"sync"
	"sync/atomic"

	"github.com/steadq-go/steadq/core/internal/errs"
)

// lifetime counts the calls in progress. Close waits for those that are active. It cannot wait for one
// that is suspended in its caller's code, since that code may be what is calling Close; the descriptors
// then stay until the last such call has ended.
type lifetime struct {
	mu                sync.Mutex
	idle              sync.Cond // signalled when active falls to 0
	active, suspended int
	keepers           int         // see Keep
	refusing          atomic.Bool // no call may start or go on
	closed            bool        // Close has stopped waiting
}

// Close ends the calls that are waiting, waits for the others, and frees every descriptor. If the queue
// is being kept open, the last two are left to its last keeper.
func (e *Engine) Close() {
	calls := &e.calls
	calls.mu.Lock()
	first := calls.keepers == 0 && !calls.refusing.Swap(true)
	e.cancel()
	if !first {
		calls.mu.Unlock()
		return
	}
	for calls.active > 0 {
		calls.idle.Wait()
	}
	calls.closed = true
	calls.active++ // so that its own Leave frees everything, if it is the last
	calls.mu.Unlock()
	e.Counters.Flush()
	e.Leave()
}

// Keep keeps the queue usable until LetGo, without making Close wait. It is for a worker, which has
// its handlers' results to record.
func (e *Engine) Keep() error {
	e.calls.mu.Lock()
	defer e.calls.mu.Unlock()
	if e.closing.Err() != nil {
		return e.errClosed()
	}
	e.calls.keepers++
	return nil
}

// LetGo undoes Keep, and finishes a Close that has come meanwhile.
func (e *Engine) LetGo() {
	e.calls.mu.Lock()
	e.calls.keepers--
	e.calls.mu.Unlock()
	if e.closing.Err() != nil {
		e.Close()
	}
}

func (e *Engine) errClosed() error { return errs.New(errs.ErrClosed, "queue %s is closed", e.Root) }

// Enter begins a call, and keeps the queue open until Leave. Every exported method of this package
// does so for itself, unless it says that its caller has entered.
func (e *Engine) Enter() error {
	e.calls.mu.Lock()
	defer e.calls.mu.Unlock()
	if e.calls.refusing.Load() {
		return e.errClosed()
	}
	e.calls.active++
	return nil
}

// Leave ends a call.
func (e *Engine) Leave() {
	e.Counters.FlushIfDue()
	if last := e.calls.add(-1, 0); last {
		e.Consumer.Close()
		e.Results.Close()
		e.Dir.Close()
	}
}

// add changes the counts, and reports whether that ended the last call of a closed queue.
func (l *lifetime) add(active, suspended int) (last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active += active
	l.suspended += suspended
	if l.active == 0 {
		l.idle.Broadcast()
	}
	return l.closed && l.active == 0 && l.suspended == 0
}

func (l *lifetime) suspend(during func()) {
	l.add(-1, +1)
	defer l.add(+1, -1)
	during()
}

// Callback runs the user's own code from a call that has entered. Close does not wait for it. After an
// error the queue has been closed, and the call may only clean up and leave.
func (e *Engine) Callback(do func()) error {
	e.calls.suspend(do)
	if e.calls.refusing.Load() {
		return e.errClosed()
	}
	return nil
}

// CallbackReader makes each read of a user's reader a [Engine.Callback].
func (e *Engine) CallbackReader(r io.Reader) io.Reader {
	if _, plain := r.(*bytes.Reader); plain {
		return r
	}
	return callbackStream{e, r.Read}
}

// CallbackWriter makes each write to a user's writer a [Engine.Callback].
func (e *Engine) CallbackWriter(w io.Writer) io.Writer { return callbackStream{e, w.Write} }

type callbackStream struct {
	e        *Engine
	transfer func([]byte) (int, error)
}

func (s callbackStream) Read(p []byte) (n int, err error) {
	closed := s.e.Callback(func() { n, err = s.transfer(p) })
	return n, cmp.Or(closed, err)
}

func (s callbackStream) Write(p []byte) (int, error) { return s.Read(p) }
