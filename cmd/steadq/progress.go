package main

import (
	"fmt"
	"time"
)

const progressInterval = 250 * time.Millisecond

// A progressLine is a line on a terminal's stderr that a long command writes over and over. A short
// command never shows it.
type progressLine struct {
	c        *call
	terminal bool
	last     time.Time
	shown    bool
}

func newProgressLine(c *call) *progressLine {
	return &progressLine{c: c, terminal: c.stderr.isTerminal(), last: time.Now()}
}

func (p *progressLine) update(text func() string) {
	if p.terminal && time.Since(p.last) >= progressInterval {
		p.last, p.shown = time.Now(), true
		p.write(text())
	}
}

// clear must come before any other output.
func (p *progressLine) clear() {
	if p.shown {
		p.shown = false
		p.write("")
	}
}

func (p *progressLine) write(text string) {
	_ = p.c.stdout.Flush() // keeps the two in order; finish reports a failure
	fmt.Fprint(p.c.stderr, "\r\x1b[K", text)
	_ = p.c.stderr.Flush()
}
