package proc

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// pipeFloor is the least that a pipe holds, by pipe(7).
const pipeFloor = 4096

const readEnd, writeEnd = 0, 1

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

// output gives the child a descriptor for a writer. The pump is nil if the writer is inherited.
func (c *childEnds) output(to io.Writer) (pump *Pump, err error) {
	if file, inherited := to.(File); inherited {
		c.files = append(c.files, file.Fd())
		return pump, nil
	}
	pipe, err := c.pipe(writeEnd)
	if err == nil {
		pump = StartPump(pipe, to)
	}
	return pump, err
}

func (p *Process) connect(spec *Spec, ends *childEnds) (err error) {
	if err := p.connectInput(spec, ends); err != nil {
		return err
	}
	if p.stdout, err = ends.output(spec.Stdout); err != nil {
		return err
	}
	if spec.Stderr == spec.Stdout {
		ends.files = append(ends.files, ends.files[1])
		return nil
	}
	p.stderr, err = ends.output(spec.Stderr)
	return err
}

func (p *Process) connectInput(spec *Spec, ends *childEnds) error {
	if spec.StdinFile != nil {
		ends.files = append(ends.files, spec.StdinFile.Fd())
		return nil
	}
	payload := new(io.SectionReader)
	if spec.Stdin != nil {
		payload = io.NewSectionReader(spec.Stdin, 0, spec.Stdin.Size())
	}
	if payload.Size() <= pipeFloor {
		return ends.filled(payload)
	}
	pipe, err := ends.pipe(readEnd)
	if err == nil {
		p.input = &input{pipe: pipe, payload: payload}
	}
	return err
}

// disconnect does not wait for the pipes to end, since a process that left the session may hold them.
func (p *Process) disconnect() (result Result) {
	if p.input != nil {
		p.input.pipe.Close()
		p.feeding.Wait()
		result.InputErr = p.input.err
	}
	if p.stdout != nil {
		result.StdoutErr = p.stdout.Stop()
		p.stdout.pipe.Close()
	}
	if p.stderr != nil {
		result.StderrErr = p.stderr.Stop()
		p.stderr.pipe.Close()
	}
	return result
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
