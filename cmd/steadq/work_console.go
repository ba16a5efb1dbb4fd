package main

import (
	"fmt"
	"strings"
	"sync"
	"time"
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
	if line = escape(line) + "\n"; c.midLine {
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

// progress is how far a worker has come through a backlog.
type progress struct {
	acked, dead int
	left        int // negative when it is not known
	elapsed     time.Duration
}

const barWidth = 24

// render draws p in fewer than columns characters, since a line that wraps cannot be erased.
func (p progress) render(columns int) string {
	done := p.acked + p.dead
	rate := float64(done) / max(p.elapsed, time.Millisecond).Seconds()
	line := fmt.Sprintf("%d done", done)
	if total := done + p.left; p.left >= 0 && total > 0 {
		filled := barWidth * done / total
		line = fmt.Sprintf("[%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), done, total)
	}
	if done > 0 {
		line += "  " + formatRate(rate)
		if p.left > 0 {
			line += "  " + shortDuration(seconds(uint64(float64(p.left)/rate+1))) + " left"
		}
	}
	if p.dead > 0 {
		line += fmt.Sprintf("  %d dead", p.dead)
	}
	return line[:min(len(line), max(columns-1, 0))]
}

func formatRate(perSecond float64) string {
	switch {
	case perSecond >= 100:
		return fmt.Sprintf("%.0f/s", perSecond)
	case perSecond >= 1:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perSecond >= 1.0/60:
		return fmt.Sprintf("%.1f/min", perSecond*60)
	}
	return fmt.Sprintf("%.1f/h", perSecond*3600)
}
