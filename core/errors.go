package core

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
)

// Test for these with [errors.Is]. Each means that the change was not made.
var (
	ErrEmpty       = errs.ErrEmpty       // no job can be leased now
	ErrLeaseLost   = errs.ErrLeaseLost   // the lease was reaped, broken or already settled
	ErrNotFound    = errs.ErrNotFound    // no such job
	ErrInvalid     = errs.ErrInvalid     // a bad argument, or a job in the wrong state for this
	ErrExists      = errs.ErrExists      // Init found a queue there
	ErrNotQueue    = errs.ErrNotQueue    // Open found none
	ErrDraining    = errs.ErrDraining    // the queue takes no new jobs for now
	ErrFull        = errs.ErrFull        // the queue has as many unfinished jobs as [Config].MaxJobs allows
	ErrCorrupt     = errs.ErrCorrupt     // a file is damaged or missing
	ErrUnsupported = errs.ErrUnsupported // the filesystem, or the version of a file
	ErrNoSpace     = errs.ErrNoSpace     // the disk or the quota is full
	ErrPoisoned    = errs.ErrPoisoned    // an outcome was unknown; see [Queue.Reopen]
	ErrClosed      = errs.ErrClosed      // the queue or lease was closed
)

// ErrStopped is what [Work] returns if its context or an operator ends it before
// [WorkOptions].UntilEmpty is met, so that nobody takes the jobs for done.
var ErrStopped = errs.ErrStopped

// UnknownOutcomeError says that a change happened, or may have, but is not known to be durable. Do
// not simply repeat it: pass the ticket to [Queue.Resolve]. It does not unwrap to its cause, so that
// code which retries on [ErrNoSpace] cannot enqueue a job twice.
type UnknownOutcomeError struct {
	Ticket Ticket
	Path   string // where the job is if the change happened, relative to the queue
	Cause  error
}

func (e *UnknownOutcomeError) Error() string {
	return "outcome unknown: " + e.Ticket.Operation() + " of job " + e.Ticket.JobID().String() + ": " + e.Cause.Error()
}

// publicError gives an unknown outcome its exported type.
func publicError(err error) error {
	if unknown, ok := errors.AsType[*store.Unknown](err); ok {
		return &UnknownOutcomeError{Ticket{unknown.Ticket}, unknown.Path.String(), unknown.Cause}
	}
	return err
}

// ResultCode is an exit code of the command, and a result code of the C library.
type ResultCode int

// The result codes.
const (
	CodeOK                ResultCode = 0
	CodeNotCommitted      ResultCode = 1
	CodeUnknownOutcome    ResultCode = 2 // also a batch that was committed in part
	CodeCorruption        ResultCode = 3
	CodeResourceExhausted ResultCode = 4
	CodePermissionDenied  ResultCode = 5
	CodeIOFailure         ResultCode = 6
	CodeUnsupported       ResultCode = 64
)

// Code classifies an error of this package.
func Code(err error) ResultCode {
	_, unknown := errors.AsType[*UnknownOutcomeError](err)
	_, partial := errors.AsType[*BatchError](err)
	_, system := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		return CodeOK
	case unknown || partial:
		return CodeUnknownOutcome
	case errs.IsAny(err, ErrCorrupt, ErrNotQueue, ErrPoisoned):
		return CodeCorruption
	case errors.Is(err, ErrUnsupported):
		return CodeUnsupported
	case errs.Exhausted(err):
		return CodeResourceExhausted
	case errs.IsAny(err, fs.ErrPermission, syscall.EROFS):
		return CodePermissionDenied
	case system && !errs.IsAny(err, ErrExists, ErrInvalid, ErrLeaseLost, ErrNotFound, context.Canceled):
		return CodeIOFailure
	}
	return CodeNotCommitted
}
