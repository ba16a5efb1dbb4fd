package relay

import (
	"bytes"
	"cmp"
	"io"
	"os"

	"github.com/steadq-go/steadq/cmd/internal/display"
)

// memoryLimit is how much of its output a holder keeps in memory. The rest waits in a temporary file.
const memoryLimit = 64 << 10

var newline = []byte{'\n'}

// Unit is how much of a job's output is written in one piece.
type Unit string

// The units.
const (
	Lines Unit = "lines"
	Job   Unit = "job"
)

// Holder takes one of a job's outputs, and gives a console whole units of it. If the temporary folder
// has no room, it gives up on wholeness rather than lose anything.
type Holder struct {
	to   *Console
	unit Unit
	tag  []byte

	midLine bool
	spill   *os.File // the older part of what is held
	spilled int64
	held    []byte
	err     error // the first one, after which all is dropped
}

// NewHolder returns a holder, which must be closed. A label that is not "" comes before each line, with a tab.
func NewHolder(to *Console, unit Unit, label string) *Holder {
	h := &Holder{to: to, unit: unit}
	if label != "" {
		h.tag = []byte(display.Escape(label) + "\t")
	}
	return h
}

func (h *Holder) Write(p []byte) (int, error) {
	whole := 0
	if h.unit == Lines {
		whole = bytes.LastIndexByte(p, '\n') + 1
	}
	if whole > 0 {
		h.hold(p[:whole])
		h.flush()
	}
	h.hold(p[whole:])
	return len(p), h.err
}

// Close writes what is still held. Output that is handled as lines gets its last line ended, or the next
// job's would be joined to it.
func (h *Holder) Close() error {
	if h.midLine && (h.unit == Lines || h.tag != nil) {
		h.hold(newline)
	}
	h.flush()
	return h.err
}

// CloseTogether closes a job's two holders so that no other job's output comes between theirs.
func CloseTogether(stdout, stderr *Holder) (stdoutErr, stderrErr error) {
	if stdout.to == stderr.to {
		stdout.to.turn.Lock()
		defer stdout.to.turn.Unlock()
	}
	return stdout.Close(), stderr.Close()
}

func (h *Holder) hold(p []byte) {
	for line := range bytes.Lines(p) {
		if !h.midLine {
			h.held = append(h.held, h.tag...)
		}
		h.held = append(h.held, line...)
		h.midLine = !bytes.HasSuffix(line, newline)
		if len(h.held) > memoryLimit && h.spillOver() != nil {
			h.flush()
		}
	}
}

func (h *Holder) spillOver() (err error) {
	if h.spill == nil {
		if h.spill, err = TempFile(); err != nil {
			return err
		}
	}
	if _, err := h.spill.WriteAt(h.held, h.spilled); err != nil {
		return err
	}
	h.spilled += int64(len(h.held))
	h.held = h.held[:0]
	return nil
}

func (h *Holder) flush() {
	var err error
	switch {
	case h.err != nil:
	case h.spill != nil:
		err = h.to.Copy(io.MultiReader(io.NewSectionReader(h.spill, 0, h.spilled), bytes.NewReader(h.held)))
	case len(h.held) > 0:
		_, err = h.to.Write(h.held)
	}
	h.spill.Close()
	h.spill, h.spilled, h.held, h.err = nil, 0, h.held[:0], cmp.Or(h.err, err)
}

// TempFile returns a file in the temporary folder that has no name, so that a kill leaves nothing behind.
func TempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "steadq-")
	if err == nil {
		_ = os.Remove(file.Name()) // the file is of use either way
	}
	return file, err
}
