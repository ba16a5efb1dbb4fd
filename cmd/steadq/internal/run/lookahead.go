package run

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
)

// maxLookahead is how much of an input is copied in order to count it. One that is longer may have no end.
const maxLookahead = 256 << 20

// Lookahead reads an input as fast as it comes, into a file, so that its items can be counted long before the run
// has room for them. Reading from it gives the whole input.
type Lookahead struct {
	input io.Reader
	file  *os.File
	read  int64

	mu      sync.Mutex
	grown   sync.Cond
	written int64
	stopped bool // the file has stopped growing, and input has what follows it
	total   int
}

// NewLookahead starts to copy input to an empty file.
func NewLookahead(input io.Reader, split Splitter, file *os.File) *Lookahead {
	l := &Lookahead{input: input, file: file, total: -1}
	l.grown.L = &l.mu
	go l.count(split)
	return l
}

func (l *Lookahead) count(split Splitter) {
	total := 0
	for _, err := range split(readerFunc(l.copy)) {
		if err != nil {
			l.stop(-1)
			return
		}
		total++
	}
	l.stop(total)
}

var errEnough = errors.New("the input is too long to count")

// copy is the input's Read, and keeps what that gives.
func (l *Lookahead) copy(p []byte) (int, error) {
	if l.written >= maxLookahead {
		return 0, errEnough
	}
	n, err := l.input.Read(p)
	if err != nil {
		l.input = readerFunc(func([]byte) (int, error) { return 0, err })
	}
	if _, full := l.file.Write(p[:n]); full != nil {
		l.input = io.MultiReader(bytes.NewReader(bytes.Clone(p[:n])), l.input)
		return 0, full
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written += int64(n)
	l.grown.Signal()
	return n, err
}

func (l *Lookahead) stop(total int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped, l.total = true, total
	l.grown.Signal()
}

// Total returns the number of items, or -1 while that is not known.
func (l *Lookahead) Total() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

func (l *Lookahead) Read(p []byte) (int, error) {
	l.mu.Lock()
	for l.read == l.written && !l.stopped {
		l.grown.Wait()
	}
	waiting := l.written - l.read
	l.mu.Unlock()
	if waiting == 0 {
		return l.input.Read(p)
	}
	n, err := l.file.ReadAt(p[:min(int64(len(p)), waiting)], l.read)
	l.read += int64(n)
	return n, err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
