package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// TailSize is how much of the end of a job's stderr is kept.
const TailSize = 4096

// pipeFloor is the least that a pipe holds, by pipe(7).
const pipeFloor = 4096

const readEnd, writeEnd = 0, 1

var longAgo = time.Unix(1, 0)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// childEnds gathers the child's standard descriptors.
type childEnds struct {
	files []uintptr
	owned []int
}

func (c *childEnds) adopt(fd int) {
	c.files, c.owned = append(c.files, uintptr(fd)), append(c.owned, fd)
}

func (c *childEnds) close() {
	for _, fd := range c.owned {
		_ = unix.Close(fd)
	}
}

// pipe gives the child one end of a new pipe and returns the other. Only ours is non-blocking.
func (c *childEnds) pipe(childs int) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	c.adopt(ends[childs])
	ours := uintptr(ends[1-childs])
	if _, err := unix.FcntlInt(ours, unix.F_SETFL, unix.O_NONBLOCK); err != nil {
		_ = unix.Close(int(ours))
		return nil, err
	}
	return os.NewFile(ours, "pipe"), nil
}

// filled gives the child a pipe that already holds all of a small payload.
func (c *childEnds) filled(payload *io.SectionReader) error {
	data := make([]byte, payload.Size())
	if _, err := io.ReadFull(payload, data); err != nil {
		return &StartError{Fault: Passing, reason: "cannot read the payload: " + err.Error()}
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	defer func() { _ = unix.Close(ends[writeEnd]) }()
	c.adopt(ends[readEnd])
	_, err := unix.Write(ends[writeEnd], data)
	return err
}

func (p *Process) connect(spec *Spec, ends *childEnds) error {
	payload := io.NewSectionReader(spec.Stdin, 0, spec.Stdin.Size())
	if payload.Size() <= pipeFloor {
		if err := ends.filled(payload); err != nil {
			return err
		}
	} else {
		pipe, err := ends.pipe(readEnd)
		if err != nil {
			return err
		}
		p.input = &input{pipe: pipe, payload: payload}
	}
	if file, ok := spec.Stdout.(*os.File); ok {
		ends.files = append(ends.files, file.Fd())
	} else if err := p.addOutput(ends, spec.Stdout, io.Discard); err != nil {
		return err
	}
	return p.addOutput(ends, spec.Stderr, &p.tail)
}

func (p *Process) addOutput(ends *childEnds, to, keep io.Writer) error {
	pipe, err := ends.pipe(writeEnd)
	if err == nil {
		p.outputs = append(p.outputs, &output{pipe: pipe, to: to, keep: keep})
	}
	return err
}

func (p *Process) disconnect() {
	if p.input != nil {
		p.input.pipe.Close()
	}
	for _, out := range p.outputs {
		out.pipe.Close()
	}
}

// input feeds a payload to a process that need not read it.
type input struct {
	pipe    *os.File
	payload *io.SectionReader
	err     error
}

func (in *input) feed(kill func()) {
	defer in.pipe.Close()
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	for left := in.payload.Size(); left > 0; {
		n, err := io.ReadFull(in.payload, buf[:min(left, int64(len(buf)))])
		if err != nil {
			in.err = err
			kill() // before the pipe ends, or half a payload would pass for a whole one
			return
		}
		if _, err := in.pipe.Write(buf[:n]); err != nil {
			return // the job wants no more
		}
		left -= int64(n)
	}
}

// output passes on what a process writes to a pipe.
type output struct {
	pipe     *os.File
	to, keep io.Writer
	err      error
}

// Write never fails, so that a job is not blocked when its output has nowhere to go.
func (out *output) Write(p []byte) (int, error) {
	if _, err := out.to.Write(p); err != nil {
		out.err = err
	}
	return out.keep.Write(p)
}

// drain copies until the pipe ends, or until its deadline and then what it holds at that moment.
func (out *output) drain() {
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	_, err := io.CopyBuffer(out, struct{ io.Reader }{out.pipe}, buf[:]) // hides WriteTo, which allocates
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	_ = out.pipe.SetReadDeadline(time.Time{})
	held, _ := unix.IoctlGetInt(int(out.pipe.Fd()), unix.TIOCINQ) // FIONREAD, which cannot fail on a pipe
	_, _ = io.CopyBuffer(out, io.LimitReader(out.pipe, int64(held)), buf[:])
}

// tail keeps the last TailSize bytes written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	fresh := p[max(0, len(p)-TailSize):]
	old := (*t)[max(0, len(*t)+len(fresh)-TailSize):]
	*t = append(append((*t)[:0], old...), fresh...)
	return len(p), nil
}
