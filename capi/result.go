package main

// #include "bridge.h"
import "C"

import (
	"context"
	"errors"
	"io"
	"unsafe"

	"github.com/steadq-go/steadq/core"
)

//export goAckWithResult
func goAckWithResult(queue, handle C.uintptr_t, data *C.uint8_t, length C.size_t) C.int {
	return settle(queue, handle, func(l *core.Lease) error {
		result, err := borrow(data, length)
		if err != nil {
			return err
		}
		if err := l.SetResult(result); err != nil {
			return err
		}
		return l.Ack()
	})
}

//export goAckWithResultFD
func goAckWithResultFD(queue, handle C.uintptr_t, fd C.int) C.int {
	return settle(queue, handle, func(l *core.Lease) error {
		if err := l.SetResult(nil); err != nil {
			return err
		}
		if _, err := io.Copy(l.ResultWriter(), hostFD(fd)); err != nil {
			return err
		}
		return l.Ack()
	})
}

//export goResult
func goResult(queue C.uintptr_t, id *C.SteadqJobId, timeout C.uint64_t, state *C.int, out *C.uintptr_t) C.int {
	return query(func() error {
		if id == nil {
			return invalid("the job id is NULL")
		}
		err := withQueue(queue, func(q *core.Queue) error {
			return hand(out, func() (io.Closer, error) {
				return awaitResult(q, *(*core.JobID)(unsafe.Pointer(id)), timeout)
			})
		})
		if state != nil {
			*state = jobState(err)
		}
		return err
	})
}

func awaitResult(q *core.Queue, id core.JobID, timeout C.uint64_t) (core.PayloadReader, error) {
	if timeout > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), duration(timeout))
		defer cancel()
		if result, err := q.WaitResult(ctx, id); !errors.Is(err, context.DeadlineExceeded) {
			return result, err
		}
	}
	return q.OpenResult(context.Background(), id)
}

func jobState(err error) C.int {
	none, known := errors.AsType[*core.NoResultError](err)
	switch {
	case err == nil, known && none.State == core.Receipt:
		return C.STEADQ_JOB_ACKED
	case !known:
		return C.STEADQ_JOB_UNKNOWN
	case none.State == core.Dead, none.State == core.Quarantine:
		return C.STEADQ_JOB_FAILED
	}
	return C.STEADQ_JOB_UNFINISHED
}
