package proc

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrNoReader, from a writer of a job's output, closes the job's pipe too, so that it gets the SIGPIPE
// which it would have had without the worker between. After any other error its output is dropped.
var ErrNoReader = errors.New("nothing reads it any more")

// Pump passes on what a process writes to a pipe.
type Pump struct {
	pipe *os.File
	to   io.Writer
	err  error
	done chan struct{}
}

// StartPump copies from a non-blocking pipe until Stop.
func StartPump(pipe *os.File, to io.Writer) *Pump {
	p := &Pump{pipe: pipe, to: to, done: make(chan struct{})}
	go p.run()
	return p
}

// Stop passes on what the pipe holds at this moment, and returns the writer's last error.
func (p *Pump) Stop() error {
	_ = p.pipe.SetReadDeadline(time.Unix(1, 0)) // it fails if the pipe is closed
	<-p.done
	_ = p.pipe.SetReadDeadline(time.Time{})
	return p.err
}

func (p *Pump) run() {
	defer close(p.done)
	if err := p.copyFrom(p.pipe); errors.Is(err, os.ErrDeadlineExceeded) {
		_ = p.pipe.SetReadDeadline(time.Time{})
		_ = p.copyFrom(io.LimitReader(p.pipe, int64(Unread(p.pipe))))
	}
}

func (p *Pump) copyFrom(from io.Reader) error {
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	for {
		n, err := from.Read(buf[:])
		if n == 0 {
			return err
		}
		if _, err := p.to.Write(buf[:n]); err != nil {
			p.err = err
		}
		if errors.Is(p.err, ErrNoReader) {
			return p.pipe.Close()
		}
	}
}

// Unread returns how many bytes a pipe holds. It takes either end.
func Unread(pipe *os.File) (held int) {
	// Fd would make the pipe blocking. None of this fails on a pipe that is open.
	conn, _ := pipe.SyscallConn()
	_ = conn.Control(func(fd uintptr) { held, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return held
}
