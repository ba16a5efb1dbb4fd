package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/cmd/internal/advice"
	"github.com/steadq-go/steadq/cmd/internal/display"
)

// An output is a buffered stdout or stderr that any goroutine may write to. After one failure
// every later write fails in the same way, so a command need only check in order to stop early.
type output struct {
	file *os.File

	mu     sync.Mutex
	buffer *bufio.Writer // made at the first write
}

func newOutput(file *os.File) *output { return &output{file: file} }

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.buffer == nil {
		o.buffer = bufio.NewWriter(surviveClosedPipe(o.file))
	}
	return o.buffer.Write(p)
}

// Flush writes out what is buffered. It happens anyway before a remark and at exit.
func (o *output) Flush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.buffer == nil {
		return nil
	}
	return o.buffer.Flush()
}

func (o *output) isTerminal() bool { return isTerminal(o.file) }

// surviveClosedPipe returns a copy of file. Package os kills the program when descriptor 1 or 2
// meets a closed pipe, which could be between two commits. Ignoring SIGPIPE would stop that too,
// but a worker's children would inherit it.
func surviveClosedPipe(file *os.File) *os.File {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return file // out of descriptors, and that needs saying
	}
	return os.NewFile(uintptr(fd), file.Name())
}

func isClosedPipe(err error) bool { return errors.Is(err, unix.EPIPE) }

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

// printf prints a line of the result on stdout. Users' text must go through display.Escape. A command
// that prints many lines returns the error, and then exits 0 if the reader has merely gone.
func (c *call) printf(format string, args ...any) error {
	_, err := fmt.Fprintf(c.stdout, format+"\n", args...)
	return err
}

// printJSON prints value on one line of stdout.
func (c *call) printJSON(value any) error {
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// result prints value under --json, and otherwise the line, on stdout.
func (c *call) result(value any, format string, args ...any) error {
	if c.json {
		return c.printJSON(value)
	}
	return c.printf(format, args...)
}

// report prints value on stdout under --json, and otherwise the line on stderr.
func (c *call) report(value any, format string, args ...any) error {
	if c.json {
		return c.printJSON(value)
	}
	c.remarkf(format, args...)
	return nil
}

// remarkf prints a line on stderr at once, with control characters other than newline escaped.
func (c *call) remarkf(format string, args ...any) {
	_ = c.stdout.Flush() // keeps the two in order; finish reports a failure
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = display.Escape(line)
	}
	fmt.Fprintln(c.stderr, strings.Join(lines, "\n"))
	_ = c.stderr.Flush() // there is nowhere else to report it
}

// warn prints an error on stderr.
func (c *call) warn(err error) {
	name := "steadq"
	if c.command != nil {
		name += " " + c.command.name
	}
	c.remarkf("%s: %s", name, advice.Message(err))
	if errors.As(err, new(usageError)) {
		c.remarkf("usage: %s\nRun '%s --help' for more.", synopsis(c.command), name)
	}
}
