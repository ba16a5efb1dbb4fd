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

func (kernel) Boottime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for a bad clock id or pointer
	return time.Duration(now.Nano())
}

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
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)); i < n; i = int(taken.Add(1)) {
			do(i)
		}
	}
	var helpers sync.WaitGroup
	var panicked atomic.Pointer[error]
	for range min(n, maxParallel) - 1 {
		helpers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.Store(new(fmt.Errorf("%v\n%s", cause, debug.Stack())))
				}
			}()
			work()
		})
	}
	defer func() {
		if helpers.Wait(); panicked.Load() != nil {
			panic(*panicked.Load())
		}
	}()
	do(0)
	work()
}
