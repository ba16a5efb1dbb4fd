package main

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"github.com/steadq-go/steadq/core"
)

// Exit codes. Only an unknown or partial outcome may exit with exitUnknown.
const (
	exitOK           = int(core.CodeOK)
	exitNotCommitted = int(core.CodeNotCommitted)
	exitUnknown      = int(core.CodeUnknownOutcome)
	exitCorrupt      = int(core.CodeCorruption)
	exitExhausted    = int(core.CodeResourceExhausted)
	exitIO           = int(core.CodeIOFailure)
	exitUsage        = int(core.CodeUnsupported)
)

// An exitError gives an error an exit code other than the one that its cause implies.
type exitError struct {
	code int
	err  error // nil when there is nothing more to say
}

func (e *exitError) Error() string {
	if e.err == nil {
		return "exit status " + strconv.Itoa(e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// withExitCode makes the program print err and exit with code. A nil err prints nothing.
func withExitCode(code int, err error) error { return &exitError{code, err} }

// usageErrorf reports a command line that makes no sense. It exits 64 and points to the help.
func usageErrorf(format string, args ...any) error {
	return withExitCode(exitUsage, usageError{fmt.Errorf(format, args...)})
}

type usageError struct{ error }

// invalidf reports a well-formed value that cannot be used. It exits 1.
func invalidf(format string, args ...any) error {
	return withExitCode(exitNotCommitted, fmt.Errorf(format, args...))
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	code := core.Code(err)
	if code == core.CodeIOFailure && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		return exitExhausted // in writing a file outside the queue
	}
	return int(code)
}
