// Command capi is libsteadq.so, the C interface that steadq.h describes. Build it with `make lib`.
package main

// #include "bridge.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"time"
	"unsafe"

	"github.com/steadq-go/steadq/core"
)

func main() {}

func init() { C.bridge_started() }

// coded is an error of this layer, with the result code that it gives.
type coded struct {
	code    core.ResultCode
	message string
}

func (e coded) Error() string { return e.message }

func invalid(message string, args ...any) error {
	return coded{core.CodeNotCommitted, fmt.Sprintf(message, args...)}
}

// query runs a call that changes no queue, and so leaves the thread's ticket alone.
func query(do func() error) C.int { return report(guarded(do, core.CodeIOFailure)) }

// change runs a call that may. A panic in it could have come after the rename.
func change(do func() error) C.int {
	err := guarded(do, core.CodeUnknownOutcome)
	var ticket *C.char
	if unknown, ok := errors.AsType[*core.UnknownOutcomeError](err); ok {
		if json, err := unknown.Ticket.MarshalJSON(); err == nil {
			ticket = C.CString(string(json))
		}
	}
	C.bridge_set_ticket(ticket)
	return report(err)
}

func guarded(do func() error, onPanic core.ResultCode) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // for a wild pointer from the host
	defer func() {
		if cause := recover(); cause != nil {
			err = coded{onPanic, fmt.Sprintf("internal error, or a bad pointer was passed: %v", cause)}
		}
	}()
	return do()
}

// report comes last, because the caller may have passed in the strings that it replaces. A call from C
// stays on its thread, so the C half stores them for the right one.
func report(err error) C.int {
	if err == nil {
		C.bridge_set_error(nil)
		return C.STEADQ_OK
	}
	code := core.Code(err)
	if own, ok := errors.AsType[coded](err); ok {
		code = own.code
	}
	for _, exact := range []error{core.ErrEmpty, core.ErrLeaseLost} { // programs compare these two
		if errors.Is(err, exact) {
			err = exact
		}
	}
	C.bridge_set_error(C.CString(message(err)))
	return C.int(code)
}

// message adds the way past a refused filesystem, which only the command offers to a C program.
func message(err error) string {
	cause, ok := errors.AsType[interface {
		error
		Remedy() string
	}](err)
	if ok && cause.Remedy() == "allow-fs" {
		return err.Error() + ", or accept the risk with `steadq init --allow-unsupported-fs`"
	}
	return err.Error()
}

// borrow views the host's memory, for the length of the call.
func borrow(data *C.uint8_t, length C.size_t) ([]byte, error) {
	if data == nil && length > 0 || length > math.MaxInt {
		return nil, invalid("a buffer of %d bytes is NULL or impossibly large", length)
	}
	return unsafe.Slice((*byte)(data), length), nil
}

func duration(nanos C.uint64_t) time.Duration { return time.Duration(min(nanos, math.MaxInt64)) }

func setID(out *C.SteadqJobId, id core.JobID) {
	if out != nil {
		*(*core.JobID)(unsafe.Pointer(out)) = id
	}
}

// sized copies a struct that begins with its size, which may be that of an older or a newer header.
func sized[T any](given unsafe.Pointer) (known T, err error) {
	const maxSize = 4096
	if given == nil {
		return known, nil
	}
	size := *(*C.size_t)(given)
	if size < C.sizeof_size_t || size > maxSize {
		return known, invalid("the options have a size of %d; set their first field to their sizeof", size)
	}
	raw := unsafe.Slice((*byte)(given), size)
	for _, b := range raw[copy(bytesOf(&known), raw):] {
		if b != 0 {
			return known, coded{core.CodeUnsupported,
				"the options set a field that this version of libsteadq does not have; upgrade it"}
		}
	}
	return known, nil
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
