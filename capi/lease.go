package main

// #include "bridge.h"
import "C"

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/steadq-go/steadq/core"
)

type lease struct {
	*core.Lease
	queue *core.Queue
}

// withHeld calls do with the lease as this queue handle sees it. A lease from another handle of the
// same queue is taken over, as a program does after it has closed and opened the queue again.
func withHeld(queue, handle C.uintptr_t, do func(*core.Lease) error) error {
	return withQueue(queue, func(q *core.Queue) error {
		return with(handle, "lease", func(l lease) error {
			if l.queue == q {
				return do(l.Lease)
			}
			json, err := l.Handle()
			if err != nil {
				return err
			}
			attached, err := q.Attach(json)
			if err != nil {
				return err
			}
			if handles.CompareAndSwap(handle, l, lease{attached, q}) {
				_ = l.Close()
			}
			return do(attached)
		})
	})
}

func settle(queue, handle C.uintptr_t, do func(*core.Lease) error) C.int {
	return change(func() error { return withHeld(queue, handle, do) })
}

// leaseTime refuses 0, as the original does. In Go it would mean the default.
func leaseTime(nanos C.uint64_t) time.Duration { return max(duration(nanos), 1) }

func take(q *core.Queue, nanos, timeout C.uint64_t) (*core.Lease, error) {
	l, err := q.TryLease(context.Background(), leaseTime(nanos))
	if timeout == 0 || !errors.Is(err, core.ErrEmpty) {
		return l, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), duration(timeout))
	defer cancel()
	if l, err = q.Lease(ctx, leaseTime(nanos)); errors.Is(err, context.DeadlineExceeded) {
		err = core.ErrEmpty
	}
	return l, err
}

//export goLease
func goLease(queue C.uintptr_t, nanos, timeout C.uint64_t, out *C.uintptr_t) C.int {
	return change(func() error {
		return withQueue(queue, func(q *core.Queue) error {
			return hand(out, func() (io.Closer, error) {
				l, err := take(q, nanos, timeout)
				return lease{l, q}, err
			})
		})
	})
}

//export goPop
func goPop(queue C.uintptr_t, id *C.SteadqJobId, out *C.uintptr_t) C.int {
	return change(func() error {
		return withQueue(queue, func(q *core.Queue) error {
			return hand(out, func() (io.Closer, error) {
				job, payload, err := q.TryPop(context.Background())
				setID(id, job.ID)
				return payload, err
			})
		})
	})
}

//export goRenew
func goRenew(queue, handle C.uintptr_t, nanos C.uint64_t) C.int {
	return settle(queue, handle, func(l *core.Lease) error { return l.Renew(leaseTime(nanos)) })
}

//export goRetry
func goRetry(queue, handle C.uintptr_t, nanos C.uint64_t) C.int {
	return settle(queue, handle, func(l *core.Lease) error {
		delay := duration(nanos)
		if rest := duration(nanos - C.uint64_t(delay)); rest > 0 { // more than one Duration holds
			return l.RetryAt(time.Now().Add(delay).Add(rest))
		}
		return l.RetryAfter(delay)
	})
}

//export goAck
func goAck(queue, handle C.uintptr_t) C.int { return settle(queue, handle, (*core.Lease).Ack) }

//export goRelease
func goRelease(queue, handle C.uintptr_t) C.int { return settle(queue, handle, (*core.Lease).Release) }

//export goVerify
func goVerify(queue, handle C.uintptr_t) C.int {
	return query(func() error { return withHeld(queue, handle, (*core.Lease).Verify) })
}

//export goBury
func goBury(queue, handle C.uintptr_t, reason C.uint) C.int {
	return settle(queue, handle, func(l *core.Lease) error {
		if reason > math.MaxUint16 {
			return invalid("a dead reason is at most 65535, not %d", reason)
		}
		return l.Bury(core.DeadReason(reason))
	})
}

//export goMove
func goMove(queue, handle, to C.uintptr_t) C.int {
	return settle(queue, handle, func(l *core.Lease) error { return withQueue(to, l.Move) })
}
