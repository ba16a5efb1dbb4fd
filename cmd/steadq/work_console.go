package main

import (
	"fmt"
	"sync"

	"github.com/steadq-go/steadq/cmd/internal/display"
)

// A console keeps a worker's own lines, its jobs' output and the progress bar from running into
// each other.
type console struct {
	stderr *output

	mu      sync.Mutex
	bar     string // the last line of the terminal, unless midLine
	midLine bool   // a job's output did not end its line
}

const eraseLine = "\r\x1b[K"

// println prints one line of the worker's own, with users' text in it made harmless.
func (c *console) println(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if line = display.Escape(line) + "\n"; c.midLine {
		line = "\n" + line
	}
	_ = c.write(c.stderr, []byte(line)) // there is nowhere else to report it
}

// setBar replaces the progress bar; "" removes it.
func (c *console) setBar(bar string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.midLine && bar != c.bar {
		fmt.Fprint(c.stderr, eraseLine+bar)
		_ = c.stderr.Flush()
	}
	c.bar = bar
}

func (c *console) write(to *output, p []byte) error {
	if c.bar != "" && !c.midLine {
		fmt.Fprint(c.stderr, eraseLine)
		if to != c.stderr {
			_ = c.stderr.Flush()
		}
	}
	_, _ = to.Write(p) // Flush repeats its error
	err := to.Flush()
	if c.midLine = p[len(p)-1] != '\n'; c.bar != "" && !c.midLine {
		fmt.Fprint(c.stderr, c.bar)
		_ = c.stderr.Flush()
	}
	return err
}

// consoleWriter passes a job's output, unaltered, through a console.
type consoleWriter struct {
	console *console
	to      *output
}

func (w consoleWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	w.console.mu.Lock()
	defer w.console.mu.Unlock()
	return len(p), w.console.write(w.to, p)
}
