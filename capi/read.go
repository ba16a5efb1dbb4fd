package main

// #include "bridge.h"
import "C"

import (
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
)

func withJob(handle C.uintptr_t, do func(core.Job) error) C.int {
	return query(func() error { return with(handle, "lease", func(l lease) error { return do(l.Job()) }) })
}

//export goLeaseFacts
func goLeaseFacts(handle C.uintptr_t, out *C.LeaseFacts) C.int {
	return withJob(handle, func(job core.Job) error {
		setID(&out.id, job.ID)
		out.generation, out.payload_length = C.uint64_t(job.Generation), C.uint64_t(job.Size)
		out.attempt = C.uint(job.Attempt)
		return nil
	})
}

func copyText(text string, buffer *C.char, capacity C.size_t) error {
	if buffer == nil || capacity <= C.size_t(len(text)) {
		return invalid("the buffer is NULL or too small: it needs %d bytes", len(text)+1)
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(buffer)), len(text)+1), text+"\x00")
	return nil
}

//export goBootID
func goBootID(handle C.uintptr_t, buffer *C.char, capacity C.size_t) C.int {
	return withJob(handle, func(job core.Job) error {
		name, _ := names.ParseFile(names.SplitPath(job.Path).File) // this library made it
		return copyText(name.Boot.String(), buffer, capacity)
	})
}

//export goContentType
func goContentType(handle C.uintptr_t, buffer *C.char, capacity C.size_t) C.int {
	return withJob(handle, func(job core.Job) error { return copyText(job.ContentType, buffer, capacity) })
}

//export goSourcePath
func goSourcePath(handle C.uintptr_t, buffer *C.char, capacity C.size_t) C.int {
	return withJob(handle, func(job core.Job) error { return copyText(job.Path, buffer, capacity) })
}

//export goMetadata
func goMetadata(handle C.uintptr_t, key, buffer *C.char, capacity C.size_t) C.int {
	return withJob(handle, func(job core.Job) error {
		value, ok := job.Metadata[C.GoString(key)]
		if !ok {
			return invalid("the job has no metadata key %q", C.GoString(key))
		}
		return copyText(value.String(), buffer, capacity)
	})
}

//export goMetadataKey
func goMetadataKey(handle C.uintptr_t, index C.size_t, buffer *C.char, capacity C.size_t) C.int {
	return withJob(handle, func(job core.Job) error {
		if index >= C.size_t(len(job.Metadata)) {
			return invalid("the job has %d metadata keys, so none with index %d", len(job.Metadata), index)
		}
		return copyText(slices.Sorted(maps.Keys(job.Metadata))[index], buffer, capacity)
	})
}

//export goOpenReader
func goOpenReader(queue, handle C.uintptr_t, out *C.uintptr_t) C.int {
	return query(func() error {
		return withHeld(queue, handle, func(l *core.Lease) error {
			return hand(out, func() (io.Closer, error) { return l.OpenPayload() })
		})
	})
}

//export goRead
func goRead(handle C.uintptr_t, data *C.uint8_t, capacity C.size_t, offset C.uint64_t, count *C.size_t) C.int {
	return query(func() error {
		return with(handle, "reader", func(r core.PayloadReader) error {
			buffer, err := borrow(data, capacity)
			if err != nil {
				return err
			} else if count == nil {
				return invalid("the out-parameter for the count is NULL")
			}
			n, err := r.ReadAt(buffer, int64(min(offset, math.MaxInt64)))
			if *count = C.size_t(n); errors.Is(err, io.EOF) {
				return nil
			}
			return err
		})
	})
}

//export goReaderSize
func goReaderSize(handle C.uintptr_t) (size C.uint64_t) {
	query(func() error {
		return with(handle, "reader", func(r core.PayloadReader) error {
			size = C.uint64_t(r.Size())
			return nil
		})
	})
	return size
}
