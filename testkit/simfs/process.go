package simfs

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/fslinux"
)

// ErrKilled is what every call of a dead process returns.
const ErrKilled = syscall.ESRCH

const (
	userID  = 1000
	firstFD = 3
)

// Process is one process's view of a machine: its descriptors, locks and watchers.
type Process struct {
	fslinux.System // nil, for the seal

	machine   *Machine
	operation operation
	random    *rand.Rand
	files     []*file // by descriptor, less firstFD
	dead      bool
}

// file is an open file description.
type file struct {
	node     *node
	writable bool
	lastRead string // the directory entry to go on from
	atEnd    bool
}

// Start returns a new process.
func (m *Machine) Start() *Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.started++
	p := &Process{machine: m, operation: operation{process: m.started},
		random: rand.New(rand.NewPCG(m.config.Seed, m.started))}
	m.processes = append(m.processes, p)
	return p
}

// Kill is SIGKILL: descriptors and locks are released, and what was written stays in the cache.
func (p *Process) Kill() {
	p.machine.mu.Lock()
	defer p.machine.mu.Unlock()
	p.kill()
}

func (p *Process) kill() {
	m := p.machine
	for _, f := range p.files {
		if f != nil {
			m.release(f)
		}
	}
	for _, w := range slices.Clone(m.watchers) {
		if w.process == p {
			w.close()
		}
	}
	p.files, p.dead = nil, true
	m.processes = slices.DeleteFunc(m.processes, func(other *Process) bool { return other == p })
}

// SetOperation says which of the process's operations makes the calls that follow. Until it is
// called they all count as one. Only the weak profiles care: see [Weak].
func (p *Process) SetOperation(id int) {
	p.machine.mu.Lock()
	defer p.machine.mu.Unlock()
	p.operation.id = id
}

// FailSync is an fsync that meets an I/O error, which it returns. What was dirty is now clean but
// not durable, and stays so until those bytes are written, or that entry renamed, again.
func (p *Process) FailSync(fd fslinux.FD) error {
	return p.withFile(fd, func(f *file) error {
		p.machine.drop(f.node)
		return syscall.EIO
	})
}

// Descriptors counts what the process holds open, watchers included.
func (p *Process) Descriptors() int {
	p.machine.mu.Lock()
	defer p.machine.mu.Unlock()
	return p.descriptors()
}

func (p *Process) descriptors() (count int) {
	for _, f := range p.files {
		if f != nil {
			count++
		}
	}
	for _, w := range p.machine.watchers {
		if w.process == p {
			count++
		}
	}
	return count
}

// call runs one system call, which is atomic.
func (p *Process) call(do func() error) error {
	p.machine.mu.Lock()
	defer p.machine.mu.Unlock()
	if p.dead {
		return ErrKilled
	}
	return do()
}

func (p *Process) file(fd fslinux.FD) (*file, error) {
	if i := int(fd) - firstFD; i >= 0 && i < len(p.files) && p.files[i] != nil {
		return p.files[i], nil
	}
	return nil, syscall.EBADF
}

func (p *Process) withFile(fd fslinux.FD, do func(*file) error) error {
	return p.call(func() error {
		f, err := p.file(fd)
		if err != nil {
			return err
		}
		return do(f)
	})
}

// opening gives the node that find returns the lowest free descriptor, so that a use after close
// goes as wrong as it does on Linux.
func (p *Process) opening(writable bool, find func() (*node, error)) (fslinux.FD, error) {
	fd := fslinux.FD(-1)
	err := p.call(func() error {
		if p.descriptors() >= p.FileLimit() {
			return syscall.EMFILE
		}
		n, err := find()
		if err != nil {
			return err
		}
		free := slices.Index(p.files, nil)
		if free < 0 {
			free, p.files = len(p.files), append(p.files, nil)
		}
		n.opens++
		p.files[free], fd = &file{node: n, writable: writable}, fslinux.FD(free+firstFD)
		return nil
	})
	return fd, err
}

func (p *Process) Close(fd fslinux.FD) error {
	return p.withFile(fd, func(f *file) error {
		p.files[fd-firstFD] = nil
		p.machine.release(f)
		return nil
	})
}

func (m *Machine) release(f *file) {
	f.node.locks = slices.DeleteFunc(f.node.locks, func(l lock) bool { return l.owner == f })
	f.node.opens--
	m.unwatchIfGone(f.node)
}

func (p *Process) Now() time.Time          { return p.machine.Now() }
func (p *Process) Boottime() time.Duration { return p.machine.Boottime() }
func (p *Process) UID() int                { return userID }
func (p *Process) FileLimit() int          { return p.machine.config.FileLimit }

func (p *Process) BootID() (id string, err error) {
	err = p.call(func() error {
		id = p.machine.bootID()
		return nil
	})
	return id, err
}

func (p *Process) Random(out []byte) {
	p.machine.mu.Lock()
	defer p.machine.mu.Unlock()
	var word [8]byte
	for len(out) > 0 {
		binary.LittleEndian.PutUint64(word[:], p.random.Uint64())
		out = out[copy(out, word[:]):]
	}
}

// Parallel makes the calls one at a time, in an order drawn from the seed.
func (p *Process) Parallel(n int, do func(i int)) {
	p.machine.mu.Lock()
	order := p.random.Perm(n)
	p.machine.mu.Unlock()
	for _, i := range order {
		do(i)
	}
}
