// Package errs holds the kinds of failure that every layer reports and package core exports.
package errs

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/format"
)

// The kinds. Package core documents them.
var (
	ErrEmpty       = errors.New("queue empty")
	ErrLeaseLost   = errors.New("lease lost")
	ErrNotFound    = errors.New("not found")
	ErrExists      = errors.New("already exists")
	ErrNotQueue    = errors.New("not a queue")
	ErrNoSpace     = errors.New("no space left")
	ErrPoisoned    = errors.New("handle poisoned")
	ErrClosed      = errors.New("closed")
	ErrFull        = errors.New("queue full")
	ErrDraining    = errors.New("queue draining")
	ErrStopped     = errors.New("stopped before the queue was empty; run it again to go on")
	ErrInvalid     = format.ErrInvalid
	ErrCorrupt     = format.ErrCorrupt
	ErrUnsupported = format.ErrUnsupported
)

// ErrMovedOn is the result for a listed job that has changed state since.
var ErrMovedOn = New(ErrNotFound, "the job has moved on since it was listed")

type kinded struct {
	kind    error
	message string
}

func (e *kinded) Error() string { return e.message }
func (e *kinded) Unwrap() error { return e.kind }

// New returns an error that matches kind and has a message of its own.
func New(kind error, message string, args ...any) error {
	return &kinded{kind, fmt.Sprintf(message, args...)}
}

type systemError struct {
	call, path string
	errno      error
}

// System adds the call and the path to an error of the seam. It returns nil for nil.
func System(call, path string, errno error) error {
	if errno == nil {
		return nil
	}
	return &systemError{call, path, errno}
}

func (e *systemError) Error() string {
	message := e.call + " " + e.path + ": " + e.errno.Error()
	switch {
	case e.Is(ErrNoSpace):
		return message + "; free some space or inodes, then try again"
	case errors.Is(e.errno, syscall.EMFILE):
		return message + "; raise `ulimit -n`"
	}
	return message
}

func (e *systemError) Unwrap() error { return e.errno }

func (e *systemError) Is(kind error) bool {
	return kind == ErrNoSpace && (errors.Is(e.errno, syscall.ENOSPC) || errors.Is(e.errno, syscall.EDQUOT))
}

// Absent reports whether err says that a name does not exist.
func Absent(err error) bool { return errors.Is(err, syscall.ENOENT) }

// IgnoreAbsent is for steps that somebody else may have done first.
func IgnoreAbsent(err error) error {
	if Absent(err) {
		return nil
	}
	return err
}

// Exhausted reports whether err is a shortage that trying another file would not get round.
func Exhausted(err error) bool {
	return IsAny(err, ErrNoSpace, ErrFull, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOLCK)
}

// IsAny is [errors.Is] for several kinds.
func IsAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
