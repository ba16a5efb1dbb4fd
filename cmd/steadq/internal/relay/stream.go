// Package relay passes jobs' output on to the worker's own stdout and stderr. A [Stream] is one of those
// two, a [Console] keeps its many writers from running into each other, and a [Holder] keeps a job's
// output back until a line of it, or all of it, is whole.
package relay

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
)

// stallLimit is how long a worker that is stopping waits for a reader to take one chunk.
const stallLimit, chunkSize = 2 * time.Second, 32 << 10

var errStalled = errors.New("its reader has stalled, and the worker is stopping")

// Stream is a file whose reader cannot keep the worker from stopping. A write waits for as long as it
// takes, until the worker is in a hurry; if it stalls after that, it and all later ones fail.
type Stream struct {
	file  *os.File
	hurry <-chan struct{}

	mu      sync.Mutex
	chunk   []byte // a copy, since a write that is given up may still read it
	stalled bool
}

// NewStream takes a file that is not descriptor 1 or 2, on which package os dies of a closed pipe.
func NewStream(file *os.File, hurry <-chan struct{}) *Stream {
	return &Stream{file: file, hurry: hurry}
}

// Fd makes the stream a [proc.File].
func (s *Stream) Fd() uintptr { return s.file.Fd() }

// Write fails with [proc.ErrNoReader] if the reader has gone.
func (s *Stream) Write(p []byte) (written int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for chunk := range slices.Chunk(p, chunkSize) {
		err := s.writeChunk(chunk)
		if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
			return written, fmt.Errorf("%w: %w", proc.ErrNoReader, err)
		} else if err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

func (s *Stream) writeChunk(chunk []byte) error {
	if s.stalled {
		return errStalled
	}
	s.chunk = append(s.chunk[:0], chunk...)
	done := make(chan error, 1)
	go func() {
		_, err := s.file.Write(s.chunk)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-s.hurry:
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stallLimit):
		s.stalled = true
		return errStalled
	}
}

// HasNoReader reports whether the stream is a pipe or a socket whose other end is closed.
func (s *Stream) HasNoReader() bool {
	polled := []unix.PollFd{{Fd: int32(s.Fd())}}
	_, err := unix.Poll(polled, 0)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Poll(polled, 0)
	}
	return err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}

// SameFile reports whether two streams end in one place, as on a terminal or after 2>&1.
func (s *Stream) SameFile(other *Stream) bool {
	a, errA := s.file.Stat()
	b, errB := other.file.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}
