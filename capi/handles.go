package main

// #include "bridge.h"
import "C"

import (
	"io"
	"sync"
	"sync/atomic"
)

// A handle is a number that is never used again, so a stale one is an error, where a stale cgo.Handle
// would kill the host.
var (
	handles    sync.Map // C.uintptr_t to io.Closer
	lastHandle atomic.Uintptr
)

// hand makes a value and gives it to the host. It checks out first, so that nothing is made in vain.
func hand(out *C.uintptr_t, make func() (io.Closer, error)) error {
	const alignment = 16 // so that it passes for an address
	if out == nil {
		return invalid("the out-parameter for the handle is NULL")
	}
	value, err := make()
	if err == nil {
		*out = C.uintptr_t(lastHandle.Add(alignment))
		handles.Store(*out, value)
	}
	return err
}

// with calls do with the value behind a handle of the named kind.
func with[T io.Closer](handle C.uintptr_t, kind string, do func(T) error) error {
	stored, _ := handles.Load(handle)
	value, ok := stored.(T)
	if !ok {
		return invalid("the %s is NULL, or has been closed or freed", kind)
	}
	return do(value)
}

//export goFree
func goFree(handle C.uintptr_t) {
	if value, ok := handles.LoadAndDelete(handle); ok {
		_ = guarded(value.(io.Closer).Close, 0) // a free has no result, and keeps the thread's error
	}
}
