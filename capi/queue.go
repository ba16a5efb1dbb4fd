package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"context"
	"io"
	"math"
	"unsafe"

	"github.com/steadq-go/steadq/core"
)

func withQueue(handle C.uintptr_t, do func(*core.Queue) error) error {
	return with(handle, "queue", do)
}

func checkOpening(path *C.char, flags, known C.uint64_t) error {
	if path == nil {
		return invalid("the path is NULL")
	} else if flags&^known != 0 {
		return coded{core.CodeUnsupported,
			"the options have a flag that this call, or this version of libsteadq, does not take"}
	}
	return nil
}

//export goInit
func goInit(path *C.char, options unsafe.Pointer, out *C.uintptr_t) C.int {
	return query(func() error {
		return hand(out, func() (io.Closer, error) {
			o, err := sized[C.SteadqInitOptions](options)
			const flags = C.STEADQ_ALLOW_UNSUPPORTED_FS | C.STEADQ_VOLATILE | C.STEADQ_SHARED
			if err = cmp.Or(err, checkOpening(path, o.flags, flags)); err != nil {
				return nil, err
			}
			return core.Init(C.GoString(path), &core.InitOptions{
				Shards:             uint32(min(o.shards, math.MaxUint32)),
				AllowUnsupportedFS: o.flags&C.STEADQ_ALLOW_UNSUPPORTED_FS != 0,
				Volatile:           o.flags&C.STEADQ_VOLATILE != 0,
				Shared:             o.flags&C.STEADQ_SHARED != 0,
			})
		})
	})
}

//export goOpen
func goOpen(path *C.char, options unsafe.Pointer, out *C.uintptr_t) C.int {
	return query(func() error {
		return hand(out, func() (io.Closer, error) {
			o, err := sized[C.SteadqOpenOptions](options)
			if err = cmp.Or(err, checkOpening(path, o.flags, C.STEADQ_ALLOW_UNSUPPORTED_FS)); err != nil {
				return nil, err
			}
			return core.Open(C.GoString(path), &core.OpenOptions{AllowUnsupportedFS: o.flags != 0})
		})
	})
}

//export goReopen
func goReopen(queue C.uintptr_t) C.int {
	return query(func() error { return withQueue(queue, (*core.Queue).Reopen) })
}

//export goRecover
func goRecover(queue C.uintptr_t) C.int {
	return change(func() error {
		return withQueue(queue, func(q *core.Queue) error {
			_, err := q.Recover(context.Background(), nil)
			return err
		})
	})
}

//export goCounts
func goCounts(queue C.uintptr_t, out *C.SteadqCounts) C.int {
	return query(func() error {
		if out == nil || out.size < C.sizeof_size_t {
			return invalid("the counts are NULL, or their size is not set")
		}
		filled := C.SteadqCounts{size: out.size}
		defer func() { copy(unsafe.Slice((*byte)(unsafe.Pointer(out)), out.size), bytesOf(&filled)) }()
		return withQueue(queue, func(q *core.Queue) error {
			counts, err := q.Counts(context.Background())
			jobs := func(state core.State) C.uint64_t { return C.uint64_t(counts[state].Jobs) }
			filled.ready, filled.leased, filled.delayed = jobs(core.Ready), jobs(core.Leased), jobs(core.Delayed)
			filled.dead, filled.receipts, filled.quarantine = jobs(core.Dead), jobs(core.Receipt), jobs(core.Quarantine)
			return err
		})
	})
}

//export goResolve
func goResolve(queue C.uintptr_t, json *C.uint8_t, length C.size_t, stabilize C.int, happened *C.bool) C.int {
	return query(func() error {
		return withQueue(queue, func(q *core.Queue) error {
			data, err := borrow(json, length)
			if err != nil {
				return err
			}
			ticket, err := core.ParseTicket(data)
			if err != nil {
				return err
			}
			found, err := q.Resolve(context.Background(), ticket, &core.ResolveOptions{Stabilize: stabilize != 0})
			if happened != nil {
				*happened = found.Observed == core.ObservedDestination
			}
			return cmp.Or(err, resolutionError(found))
		})
	})
}

func resolutionError(found core.Resolution) error {
	switch found.Observed {
	case core.ObservedSource, core.ObservedDestination:
		return nil
	case core.ObservedNeither:
		return invalid("neither the source nor the destination was observed")
	case core.Undetermined:
		return coded{core.CodeUnknownOutcome, "the outcome is still unknown: the job is absent, but may have come and gone"}
	}
	return coded{core.CodeCorruption, string(found.Observed) + " observed at " + found.Path + "; run `steadq fsck`"}
}
