package main

// #include "bridge.h"
import "C"

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"github.com/steadq-go/steadq/core"
)

func jobOptions(given unsafe.Pointer) (*core.JobOptions, error) {
	const maxMetadata = 256
	o, err := sized[C.SteadqJobOptions](given)
	switch {
	case err != nil:
		return nil, err
	case o.priority < math.MinInt16 || o.priority > math.MaxInt16:
		return nil, invalid("a priority is from -32768 to 32767, not %d", o.priority)
	case o.metadata_count > maxMetadata || o.metadata == nil && o.metadata_count > 0:
		return nil, invalid("the metadata is NULL, or has more than %d entries", maxMetadata)
	}
	// An empty string, as from an unset variable, must not quietly switch a guarantee off.
	for _, name := range []*C.char{o.key, o.limit_key, o.group, o.after, o.key_until, o.order_key, o.rate_key} {
		if name != nil && *name == 0 {
			return nil, invalid("a key or a group name cannot be empty; pass NULL for none")
		}
	}
	options := &core.JobOptions{
		ContentType: C.GoString(o.content_type), MaxAttempts: uint32(o.max_attempts), Priority: int16(o.priority),
		Delay: time.Duration(o.delay_ns), Timeout: time.Duration(o.timeout_ns), ProducerID: C.GoString(o.producer_id),
		Key: C.GoString(o.key), KeyTTL: time.Duration(o.key_ttl_ns), Unique: o.unique != 0,
		LimitKey: C.GoString(o.limit_key), Limit: int(o.limit), Group: C.GoString(o.group), After: C.GoString(o.after),
		Metadata: core.Metadata{}, Result: o.result != 0,
		KeyUntil: core.KeyUntil(C.GoString(o.key_until)), OrderKey: C.GoString(o.order_key),
		RateKey: C.GoString(o.rate_key), Expire: time.Duration(o.expire_ns),
		Rate: core.Rate{Count: int(min(o.rate_count, math.MaxInt32)), Per: time.Duration(o.rate_per_ns)},
	}
	if o.not_before_ns != 0 {
		options.NotBefore = time.Unix(int64(o.not_before_ns/1e9), int64(o.not_before_ns%1e9))
	}
	for _, entry := range unsafe.Slice(o.metadata, o.metadata_count) {
		options.Metadata[C.GoString(entry.key)] = core.Text(C.GoString(entry.value))
	}
	options.Block = o.block != 0
	return options, nil
}

func enqueue(queue C.uintptr_t, payload io.Reader, given unsafe.Pointer, out *C.SteadqJobId) error {
	options, err := jobOptions(given)
	if err != nil {
		return err
	}
	return withQueue(queue, func(q *core.Queue) error {
		id, err := q.EnqueueReader(context.Background(), payload, options)
		setID(out, id)
		return err
	})
}

//export goEnqueue
func goEnqueue(queue C.uintptr_t, data *C.uint8_t, length C.size_t, options unsafe.Pointer, id *C.SteadqJobId) C.int {
	return change(func() error {
		payload, err := borrow(data, length)
		if err != nil {
			return err
		}
		return enqueue(queue, bytes.NewReader(payload), options, id)
	})
}

// hostFD reads a descriptor without owning it, which an os.File would.
type hostFD int

func (fd hostFD) Read(p []byte) (int, error) {
	n, err := syscall.Read(int(fd), p)
	switch {
	case errors.Is(err, syscall.EINTR):
		return 0, nil
	case n == 0:
		return 0, io.EOF
	}
	return max(n, 0), err
}

//export goEnqueueFD
func goEnqueueFD(queue C.uintptr_t, fd C.int, options unsafe.Pointer, id *C.SteadqJobId) C.int {
	return change(func() error { return enqueue(queue, hostFD(fd), options, id) })
}

type batch struct {
	mu      sync.Mutex
	pending *core.Batch
	atomic  bool
	refused error // a bad argument, which an atomic batch must not commit without
	results []core.Result
}

func (b *batch) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending.Discard()
	return nil
}

func withBatch(handle C.uintptr_t, do func(*batch) error) error {
	return with(handle, "batch", func(b *batch) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		return do(b)
	})
}

//export goBatchNew
func goBatchNew(queue C.uintptr_t, atomic C.bool, out *C.uintptr_t) C.int {
	return query(func() error {
		return withQueue(queue, func(q *core.Queue) error {
			return hand(out, func() (io.Closer, error) {
				if atomic {
					return &batch{pending: q.Atomic(), atomic: true}, nil
				}
				return &batch{pending: q.Batch()}, nil
			})
		})
	})
}

//export goBatchEnqueue
func goBatchEnqueue(handle C.uintptr_t, data *C.uint8_t, length C.size_t, given unsafe.Pointer) C.int {
	return change(func() error {
		return withBatch(handle, func(b *batch) error {
			payload, payloadErr := borrow(data, length)
			options, err := jobOptions(given)
			if err = cmp.Or(err, payloadErr); err == nil {
				_, err = b.pending.Enqueue(context.Background(), payload, options)
			} else if b.atomic {
				b.refused = cmp.Or(b.refused, err)
			}
			return err
		})
	})
}

//export goBatchCommit
func goBatchCommit(handle C.uintptr_t) C.int {
	return change(func() error {
		return withBatch(handle, func(b *batch) (err error) {
			if b.refused == nil {
				b.results, err = b.pending.Commit()
				return err
			}
			b.pending.Discard()
			b.results, b.refused, err = nil, nil, b.refused
			return err
		})
	})
}

//export goBatchResult
func goBatchResult(handle C.uintptr_t, index C.size_t, id *C.SteadqJobId, duplicate *C.bool) C.int {
	return change(func() error {
		return withBatch(handle, func(b *batch) error {
			if index >= C.size_t(len(b.results)) {
				return invalid("the last commit has %d results, so none with index %d", len(b.results), index)
			}
			result := b.results[index]
			if setID(id, result.ID); duplicate != nil {
				*duplicate = C.bool(result.Duplicate)
			}
			return result.Err
		})
	})
}
