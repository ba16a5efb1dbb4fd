// Command steadq puts jobs into a SteadQ queue, runs them, and looks after the queue.
//
// Each command has a file that adds it to the table in command.go. Help, completions, the man
// page and docs/cli.md are all made from that table. Commands only parse and print: what they
// do is in package core.
package main

import (
	"errors"
	"os"
	"runtime/debug"
)

func main() {
	// A Go crash exits 2, which here means "outcome unknown, resolve the ticket". This turns a
	// panic in any goroutine, and a fatal runtime error, into SIGABRT instead.
	debug.SetTraceback("crash")
	growStack(0)

	c := &call{stdout: newOutput(os.Stdout), stderr: newOutput(os.Stderr)}
	code := c.finish(c.dispatch(os.Args[1:]))
	c.closeQueues()
	os.Exit(code)
}

// growStack makes the stack as large as a put needs. To move a stack the runtime looks up each function on it in
// the binary's tables, and paging those in for a deep one takes a few percent of a put's time.
//
//go:noinline
func growStack(index int) byte {
	var frame [16 << 10]byte
	return frame[index]
}

// finish prints what is left to print and returns the exit code.
func (c *call) finish(err error) int {
	if printErr := c.stdout.Flush(); printErr != nil {
		err = c.afterFailedPrint(err, printErr)
	}
	if err == nil {
		return exitOK
	}
	var exit *exitError
	if !errors.As(err, &exit) || exit.err != nil {
		c.warn(err)
	}
	c.handOverTickets(err)
	return exitCode(err)
}

// afterFailedPrint returns the command's result, given that stdout could not be written.
func (c *call) afterFailedPrint(err, printErr error) error {
	switch {
	case err != nil && !errors.Is(err, printErr), errors.As(err, new(*exitError)):
		return err
	case isClosedPipe(printErr):
		return nil
	case c.committed:
		// Any other exit code would make a script repeat a change that was made.
		c.remarkf("steadq: the change was committed, but its result could not be printed: %v", printErr)
		return nil
	}
	return printErr
}
