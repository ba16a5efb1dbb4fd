package fslinux

import (
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// maxParallel bounds the threads that one Parallel call keeps in the kernel.
const maxParallel = 32

// Now drops the monotonic reading, so that comparisons follow the clock when it is set.
func (kernel) Now() time.Time { return time.Now().Round(0) }

func (k kernel) BootID() (string, error) { return k.readLine("/proc/sys/kernel/random/boot_id") }

// readLine reads a short value of procfs or sysfs. os.ReadFile would start the runtime's poller, which
// a command that runs for a millisecond can feel.
func (k kernel) readLine(path string) (string, error) {
	fd, err := k.Open(CWD, path, ReadOnly)
	if err != nil {
		return "", err
	}
	defer func() { _ = k.Close(fd) }()
	var text [64]byte
	n, err := k.ReadAt(fd, text[:], 0)
	return strings.TrimSpace(string(text[:n])), err
}

// Random tries getrandom first, because crypto/rand sets a timer at its first use. That starts the runtime's
// poller, which a short process otherwise does without.
func (kernel) Random(p []byte) {
	if n, err := unix.Getrandom(p, 0); err != nil || n < len(p) {
		rand.Read(p)
	}
}

func (kernel) UID() int { return os.Geteuid() }

func (kernel) FileLimit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for a bad resource or pointer
	return int(min(limit.Cur, math.MaxInt32))
}

// Parallel runs do(0) in the caller. A panic in another call is raised there too, so that a C host's
// library can recover from it.
func (kernel) Parallel(n int, do func(i int)) {
	if n <= 1 {
		if n == 1 {
			do(0)
		}
		return
	}
	p := &parallel{n: n, do: do}
	for range min(n, maxParallel) - 1 {
		p.helpers.Add(1)
		go p.help()
	}
	defer p.wait()
	do(0)
	p.work()
}

type parallel struct {
	n        int
	do       func(i int)
	taken    atomic.Int64
	helpers  sync.WaitGroup
	panicked atomic.Pointer[error]
}

func (p *parallel) work() {
	for i := int(p.taken.Add(1)); i < p.n; i = int(p.taken.Add(1)) {
		p.do(i)
	}
}

func (p *parallel) help() {
	defer p.helpers.Done()
	defer func() {
		if cause := recover(); cause != nil {
			p.panicked.Store(new(fmt.Errorf("%v\n%s", cause, debug.Stack())))
		}
	}()
	p.work()
}

func (p *parallel) wait() {
	p.helpers.Wait()
	if cause := p.panicked.Load(); cause != nil {
		panic(*cause)
	}
}
