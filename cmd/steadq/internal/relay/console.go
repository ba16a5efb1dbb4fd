package relay

import (
	"bytes"
	"io"
	"sync"

	"github.com/steadq-go/steadq/cmd/internal/display"
)

const eraseLine = "\r\x1b[K"

// Console keeps a worker's own lines, its jobs' output and the progress bar apart in one file.
type Console struct {
	to   io.Writer
	turn sync.Mutex // held by a job that is writing both of its outputs

	mu      sync.Mutex
	bar     string // the last line of the terminal, unless midLine
	midLine bool   // a job's output did not end its line
}

// NewConsole returns a console that writes to a stream.
func NewConsole(to io.Writer) *Console { return &Console{to: to} }

// Println prints one line of the worker's own, with users' text in it made harmless.
func (c *Console) Println(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	line = display.Escape(line) + "\n"
	if c.midLine {
		line = "\n" + line
	}
	_ = c.write([]byte(line)) // there is nowhere else to report it
}

// SetBar replaces the progress bar; "" removes it.
func (c *Console) SetBar(bar string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.midLine && bar != c.bar {
		_, _ = io.WriteString(c.to, eraseLine+bar) // as in Println
	}
	c.bar = bar
}

// Write passes on a job's output, unaltered and in one piece.
func (c *Console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Copy is Write for a piece of any size.
func (c *Console) Copy(piece io.Reader) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := io.Copy(lockedConsole{c}, piece)
	return err
}

type lockedConsole struct{ *Console }

func (c lockedConsole) Write(p []byte) (int, error) { return len(p), c.write(p) }

func (c *Console) write(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	barShown := c.bar != "" && !c.midLine
	c.midLine = !bytes.HasSuffix(p, newline)
	if barShown {
		p = append([]byte(eraseLine), p...)
	}
	if c.bar != "" && !c.midLine {
		p = append(p[:len(p):len(p)], c.bar...)
	}
	_, err := c.to.Write(p)
	return err
}
